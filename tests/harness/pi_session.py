"""Drive the pi coding agent in its RPC mode."""

from __future__ import annotations

import json
from pathlib import Path

from base_session import DUMMY_KEY, Session
from client_process import ClientError, ClientProcess
from model_wire import Json, ToolCall
from netns import MODEL_URL


class PiSession(Session):
    """A pi conversation."""

    process: ClientProcess
    _process_type = ClientProcess
    needs_node_22 = True

    def compact(self) -> None:
        self._command("compact")

    def clear(self) -> None:
        """Start over in the same process, as /new does."""
        self._command("new_session")
        self._open()

    def shell(self, command: str = "true") -> ToolCall:
        return ToolCall("bash", {"command": command})

    def write(self, name: str, text: str) -> ToolCall:
        return ToolCall("write", {"path": name, "content": text})

    def delegate(self, prompt: str) -> ToolCall:
        raise ClientError("pi has no subagents")

    def _prepare_home(self) -> None:
        super()._prepare_home()
        folder = Path(self._extra_env.get("PI_CODING_AGENT_DIR") or self.home / ".pi/agent")
        folder.mkdir(parents=True, exist_ok=True)
        provider = {"baseUrl": f"{MODEL_URL}/v1", "api": "openai-completions", "apiKey": DUMMY_KEY}
        (folder / "models.json").write_text(
            json.dumps({"providers": {"mock": provider | {"models": [{"id": "mock"}]}}})
        )
        # It keeps the last 20,000 tokens otherwise, and so finds nothing to compact.
        settings = {"compaction": {"keepRecentTokens": 1}, "defaultTools": ["+powershell"]}
        (folder / "settings.json").write_text(json.dumps(settings))

    def _arguments(self) -> list[str]:
        resuming = ["--session", self.session_id] if self.session_id else []
        return ["--mode", "rpc", "--provider", "mock", "--model", "mock", *resuming]

    def _client_env(self) -> dict[str, str]:
        return {"PI_OFFLINE": "1"}

    def _open(self) -> None:
        self.session_id = self._command("get_state")["sessionId"]

    def _turn(self, prompt: str) -> None:
        since = len(self.process.messages)
        self.process.write({"type": "prompt", "message": prompt})
        self.process.wait_for(lambda m: m.get("type") == "agent_settled", since)

    def _command(self, name: str) -> Json:
        since = len(self.process.messages)
        self.process.write({"type": name})
        reply = self.process.wait_for(lambda m: m.get("command") == name, since)
        if not reply["success"]:
            raise ClientError(f"{name} failed: {reply}")
        return dict(reply.get("data") or {})
