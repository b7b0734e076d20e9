"""Drive Qwen Code, whose streaming JSON is close to Claude Code's."""

from __future__ import annotations

import json

from base_session import DUMMY_KEY
from claude_session import ClaudeSession
from model_wire import ToolCall
from netns import MODEL_URL


class QwenSession(ClaudeSession):
    """A Qwen Code conversation."""

    needs_node_22 = True

    def compact(self) -> None:
        self._turn("/compress")

    def shell(self, command: str = "true") -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})

    def write(self, name: str, text: str) -> ToolCall:
        return ToolCall("write_file", {"file_path": str(self.project / name), "content": text})

    def delegate(self, prompt: str) -> ToolCall:
        given = {"description": "Help", "prompt": prompt, "subagent_type": "general-purpose"}
        return ToolCall("agent", given | {"run_in_background": False})

    def _prepare_home(self) -> None:
        super()._prepare_home()
        # It keeps a summary only if the request for it was reported to be large.
        self.model.side_tokens = 1_000_000
        # The agent that writes its memories in the background would take steps from the script.
        memory = {"enableManagedAutoMemory": False, "enableManagedAutoDream": False}
        # On a pseudo-terminal, a command that closes its output before it exits may get SIGHUP, and so fail.
        tools = {"shell": {"enableInteractiveShell": False}}
        (self.scratch / "qwen-defaults.json").write_text(json.dumps({"memory": memory, "tools": tools}))

    def _arguments(self) -> list[str]:
        return [
            "--input-format=stream-json",
            "--output-format=stream-json",
            "--approval-mode=yolo",
            "--auth-type=openai",
            *(["--resume", self.session_id] if self.session_id else []),
        ]

    def _client_env(self) -> dict[str, str]:
        return {
            "OPENAI_API_KEY": DUMMY_KEY,
            "OPENAI_BASE_URL": f"{MODEL_URL}/v1",
            "OPENAI_MODEL": "mock",
            # It starts itself a second time otherwise, which takes seconds.
            "QWEN_CODE_NO_RELAUNCH": "true",
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(self.scratch / "qwen-defaults.json"),
        }
