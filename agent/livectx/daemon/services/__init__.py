"""The services that only the daemon has. None of them imports the daemon: each is handed what it needs."""
