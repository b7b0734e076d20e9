"""What livectx knows about a session, and how each thing that happens changes it. Nothing here does I/O."""
