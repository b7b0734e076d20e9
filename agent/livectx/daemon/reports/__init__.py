"""What the daemon tells about itself: status, sessions, health and metrics. Asking for these changes nothing."""
