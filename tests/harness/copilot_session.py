"""Drive Copilot CLI through the Agent Client Protocol."""

from __future__ import annotations

from base_session import DUMMY_KEY
from model_wire import ToolCall
from netns import MODEL_URL
from opencode_session import OpenCodeSession
from terminal_process import TerminalProcess


class CopilotSession(OpenCodeSession):
    """A Copilot CLI conversation. It speaks the same protocol as OpenCode."""

    def compact(self) -> None:
        self._turn("/compact")

    def write(self, name: str, text: str) -> ToolCall:
        return ToolCall("create", {"path": str(self.project / name), "file_text": text})

    def delegate(self, prompt: str, agent_type: str = "general-purpose") -> ToolCall:
        given = {"name": "helper", "description": "Help", "prompt": prompt, "agent_type": agent_type}
        return ToolCall("task", given | {"mode": "sync"})

    def _arguments(self) -> list[str]:
        return ["--acp", "--allow-all", "--no-auto-update"]

    def _client_env(self) -> dict[str, str]:
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{MODEL_URL}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_MODEL": "mock",
            "COPILOT_OFFLINE": "true",
        }


class CopilotTerminal(CopilotSession):
    """Its terminal UI, which runs one prompt as it starts, and takes no others."""

    _process_type = TerminalProcess

    def _arguments(self) -> list[str]:
        return ["--allow-all", "--no-auto-update", "--interactive", "Hello."]

    def _client_env(self) -> dict[str, str]:
        return super()._client_env() | {"TERM": "xterm-256color", "COPILOT_ALLOW_ALL": "true"}

    def _open(self) -> None:
        self.process.wait_for("Hello", 0)
