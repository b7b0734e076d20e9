"""What the daemon tells about itself: status, health, alerts and metrics."""
