"""Pure functions on text: Markdown blocks, imports and measures."""
