"""Pure decisions about rules: what they are, where they apply, and what a session must be told."""
