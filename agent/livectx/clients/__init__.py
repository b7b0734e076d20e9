"""The assistants that livectx serves, one module each."""

from livectx.clients.base import Client
from livectx.clients.claude_code import ClaudeCode
from livectx.clients.codex import Codex
from livectx.clients.copilot import Copilot
from livectx.clients.cursor import Cursor
from livectx.clients.gemini_cli import GeminiCli
from livectx.clients.opencode import OpenCode

CLIENTS: dict[str, Client] = {
    client.name: client for client in (ClaudeCode(), Codex(), GeminiCli(), OpenCode(), Cursor(), Copilot())
}

MARKERS = frozenset(marker for client in CLIENTS.values() for marker in client.markers)
"""The names by which a folder may hold native files of any client."""
