"""Getting memory in and out."""
