"""Guards: deciding what a rule's marks say about a tool call. Pure."""
