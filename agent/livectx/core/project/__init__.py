"""The owner of a project's current rule set, which push and pull both read."""
