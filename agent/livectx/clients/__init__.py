"""The assistants that livectx serves, one module each."""

from livectx.clients import claude_code, codex, copilot, cursor, gemini_cli, opencode
from livectx.clients.client import Client

CLIENTS: dict[str, Client] = {
    module.CLIENT.name: module.CLIENT for module in (claude_code, codex, gemini_cli, opencode, cursor, copilot)
}

MARKERS = frozenset(marker for client in CLIENTS.values() for marker in client.loader.markers)
"""The names by which a folder may hold native files of any client."""
