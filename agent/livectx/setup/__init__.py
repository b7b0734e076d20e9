"""Installing and removing the hooks and the login service."""
