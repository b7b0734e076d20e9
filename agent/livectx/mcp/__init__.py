"""The MCP server, in two halves.

Each session runs the light half, `livectx mcp`: `server` speaks the protocol, and `relay` passes on each call of a
tool. The heavy half, `host` with its `tools`, is one child of the daemon for all sessions.
"""
