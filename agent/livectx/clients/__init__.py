"""The assistants that livectx serves, one module each."""

from livectx.clients import claude_code, codex, copilot, cursor, gemini_cli, opencode, pi, qwen_code
from livectx.clients.client import Client

CLIENTS: dict[str, Client] = {
    module.CLIENT.name: module.CLIENT
    for module in (claude_code, codex, gemini_cli, opencode, cursor, copilot, qwen_code, pi)
}

MARKERS = frozenset(marker for client in CLIENTS.values() for marker in client.loader.markers)
"""The names by which a folder may hold native files of any client."""

NATIVE_NAMES = MARKERS.union(*(client.loader.other_names for client in CLIENTS.values()))
"""Those, and the usual names of the files that a client loads only in the launch folder or above it."""
