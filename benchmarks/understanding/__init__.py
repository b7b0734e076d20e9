"""Whether a model that reads a delta answers by the new rule. README.md here has the method."""
