"""Installing livectx for a real client."""

from livectx.clients import CLIENTS
from livectx.setup.mcp_entries import remove_server


def install_without_memory_tools(box, name):
    """Install the hooks alone. A client starts the MCP server each time it starts, which takes over a second."""
    box.run("install", name, "--no-service")
    place = CLIENTS[name].installer.mcp_place(box.env, str(box.home / "bin/livectx"))
    place.path.write_text(remove_server(place.path.read_text(), place, keep_section=False))
