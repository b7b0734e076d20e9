"""Installing livectx for a real client."""


def install_without_memory_tools(box, name):
    """Install the hooks alone. A client starts the MCP server each time it starts, which takes over a second."""
    box.run("install", name, "--no-service", "--mcp", "none")
