"""What the daemon does for each feature beyond rules from files: the memory, chats, and a team."""
