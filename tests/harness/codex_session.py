"""Drive Codex through its app server."""

from __future__ import annotations

from base_session import DUMMY_KEY, Session
from client_process import ClientError, ClientProcess
from model_wire import Json, ToolCall
from netns import MODEL_URL

_PROVIDER = f'{{name="mock",base_url="{MODEL_URL}/v1",env_key="OPENAI_API_KEY"}}'


class CodexSession(Session):
    """A Codex thread."""

    process: ClientProcess
    _process_type = ClientProcess
    model_name = "mock"
    """Codex chooses its tools by this name. A change takes effect in the next thread."""

    def hooks(self) -> list[Json]:
        """The hooks Codex has found, each with its `trustStatus`."""
        listing = self.process.call("hooks/list", {"cwds": [str(self.project)]})
        return [hook for entry in listing["data"] for hook in entry["hooks"]]

    def trust_hooks(self) -> None:
        """Approve every hook found in this test's home, as a user does in /hooks."""
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self.hooks()}
        edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
        self.process.call("config/batchWrite", {"edits": [edit], "reloadUserConfig": True})

    def compact(self) -> None:
        self._run("thread/compact/start", {})

    def clear(self) -> None:
        """Start a new thread in the same process, as /clear does."""
        self._open_thread("thread/start", {"sessionStartSource": "clear"})

    def revert(self) -> None:
        """Take back the last turn."""
        last = [message for message in self.process.messages if self._ends_turn(message)][-1]
        self.process.call("thread/revert", {"threadId": self.session_id, "beforeTurnId": last["params"]["turn"]["id"]})

    def fork(self) -> None:
        self._open_thread("thread/fork", {"threadId": self.session_id})

    def shell(self, command: str = "true") -> ToolCall:
        return ToolCall("exec_command", {"cmd": command, "login": False})

    def write(self, name: str, text: str) -> ToolCall:
        """Only a `model_name` that Codex knows, such as gpt-5.5, has this tool."""
        added = "".join(f"+{line}\n" for line in text.splitlines())
        return ToolCall("apply_patch", f"*** Begin Patch\n*** Add File: {name}\n{added}*** End Patch\n")

    def delegate(self, prompt: str) -> ToolCall:
        """The subagent runs beside its parent, so its steps must be scripted with `MockModel.script_for`."""
        return ToolCall("spawn_agent", {"message": prompt}, "multi_agent_v1")

    def _arguments(self) -> list[str]:
        return [
            "app-server",
            "--config=model=mock",
            "--config=model_provider=mock",
            f"--config=model_providers.mock={_PROVIDER}",
        ]

    def _client_env(self) -> dict[str, str]:
        return {"OPENAI_API_KEY": DUMMY_KEY}

    def _open(self) -> None:
        self.process.call("initialize", {"clientInfo": {"name": "harness", "version": "1"}})
        self.process.write({"method": "initialized"})
        if self.session_id:
            self._open_thread("thread/resume", {"threadId": self.session_id})
        else:
            self._open_thread("thread/start", {})

    def _open_thread(self, method: str, params: Json) -> None:
        # The only commands that run are the ones the test itself scripts.
        access = {"approvalPolicy": "never", "sandbox": "danger-full-access"}
        opened = self.process.call(method, {"cwd": str(self.project), "model": self.model_name, **access, **params})
        self.session_id = opened["thread"]["id"]

    def _turn(self, prompt: str) -> None:
        self._run("turn/start", {"input": [{"type": "text", "text": prompt}]})

    def _run(self, method: str, params: Json) -> None:
        since = len(self.process.messages)
        self.process.call(method, {"threadId": self.session_id, **params})
        turn = self.process.wait_for(self._ends_turn, since)["params"]["turn"]
        if turn["status"] != "completed":
            raise ClientError(f"the turn failed: {turn}")

    def _ends_turn(self, message: Json) -> bool:
        return message.get("method") == "turn/completed" and message["params"]["threadId"] == self.session_id
