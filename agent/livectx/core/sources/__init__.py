"""Where rules come from: files, followed repositories and Qdrant."""
