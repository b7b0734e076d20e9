"""The user's configuration, and the folders that it excludes."""
