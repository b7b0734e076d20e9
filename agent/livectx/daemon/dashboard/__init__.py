"""The dashboard: a page in `static/`, and the loopback port that serves it and its data."""
