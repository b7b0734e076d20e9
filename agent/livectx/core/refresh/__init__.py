"""Push: noticing changes, throttling them, and publishing each new rule set once."""
