"""The assistants that livectx serves, one module each."""

from livectx.clients.base import Client
from livectx.clients.claude_code import ClaudeCode

CLIENTS: dict[str, Client] = {client.name: client for client in (ClaudeCode(),)}

MARKERS = frozenset(marker for client in CLIENTS.values() for marker in client.markers)
"""The names by which a folder may hold native files of any client."""

NAMES = ("claude-code", "codex", "gemini-cli", "opencode", "cursor", "copilot")
