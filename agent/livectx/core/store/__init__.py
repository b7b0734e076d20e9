"""What survives a restart: `data/state.db`."""
