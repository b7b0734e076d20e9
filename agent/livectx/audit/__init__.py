"""The audit: what a project's rules cost, which are out of date, and which its past sessions kept."""
