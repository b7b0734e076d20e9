"""Where rules come from: files, git and Qdrant, and the watcher that notices changes."""
