"""Rules kept in Qdrant, embedded or on a server."""
