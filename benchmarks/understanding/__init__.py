"""Whether a model that reads a delta answers by the new rule. docs/understanding.md has the method."""
