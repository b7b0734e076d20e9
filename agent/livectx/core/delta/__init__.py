"""Telling a session how its rules have changed. Pure."""
