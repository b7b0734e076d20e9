"""The assistants that livectx serves, one module each."""

from livectx.core.clients import codex, copilot, cursor, gemini_cli, opencode, pi, qwen_code
from livectx.core.clients.claude_code import client as claude_code
from livectx.core.clients.client import Client
from livectx.plumbing.errors import ConfigError

CLIENTS: dict[str, Client] = {
    module.CLIENT.name: module.CLIENT
    for module in (claude_code, codex, gemini_cli, opencode, cursor, copilot, qwen_code, pi)
}

MARKERS = frozenset(marker for client in CLIENTS.values() for marker in client.loader.markers)
"""The names by which a folder may hold native files of any client."""

NATIVE_NAMES = MARKERS.union(*(client.loader.other_names for client in CLIENTS.values()))
"""Those, and the usual names of the files that a client loads only in the launch folder or above it."""

INNER_FILES = (".claude/CLAUDE.md", ".github/copilot-instructions.md")
"""The instruction files of a folder that lie in a subfolder of it."""


def client_name(given: str) -> str:
    """Return a client's name, given that or the command that starts it, such as `claude`."""
    names = {client.installer.program: name for name, client in CLIENTS.items()} | {name: name for name in CLIENTS}
    if given not in names:
        raise ConfigError(f"{given!r} is not a client that livectx knows; choose from {', '.join(CLIENTS)}.")
    return names[given]
