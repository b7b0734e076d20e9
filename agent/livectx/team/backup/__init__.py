"""Backing up the public rows with Litestream."""
