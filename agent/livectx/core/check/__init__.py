"""`livectx check`: what is wrong in a project's rule files, and which rules have gone stale."""
