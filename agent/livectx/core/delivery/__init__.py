"""Pull: what each session should hold, what it does hold, and sending it the difference."""
