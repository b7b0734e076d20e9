"""What the user says once and wants kept: remembered rules, an assistant's proposals, and passing instructions."""
