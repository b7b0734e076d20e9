"""The MCP server, a process of its own for each client."""
