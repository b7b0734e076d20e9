"""Review: which changes to rules wait for the user, and what stays in force meanwhile."""
