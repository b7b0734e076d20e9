"""Drive Claude Code's terminal UI, which loads its files at other moments than print mode does."""

from __future__ import annotations

import json
import re
import uuid

from base_session import DUMMY_KEY
from claude_session import ClaudeSession
from model_wire import Json
from terminal_process import TerminalProcess

# The window title tells whether a turn is running.
_BUSY = r"\x1b\]0;[^✳]"
_IDLE = r"\x1b\]0;✳"


class ClaudeTerminalSession(ClaudeSession):
    """A Claude Code conversation, as a person has it."""

    process: TerminalProcess
    _process_type = TerminalProcess

    def compact(self) -> None:
        self.process.submit("/compact", "compact", "Compacted")

    def clear(self) -> None:
        self.process.submit("/clear", "clear", r"/resume.*for\s*shortcuts")

    def take_back(self, prompt: str) -> Json:
        """Send a prompt and press Esc before any reply. Returns the request that went out."""
        with self.model.holding() as asked:
            self.process.submit(prompt, re.escape(prompt.split()[0]), _BUSY)
            assert asked.wait(30)
            since = self.process.press(b"\x1b", _IDLE)
        self.process.wait_for(re.escape(prompt.split()[0]), since)
        self._clear_input()
        return self.model.requests[-1]

    def rewind(self, prompt: str) -> None:
        """Go back to before the last prompt, with /rewind."""
        self.process.submit("/rewind", "rewind", r"\(current\)")
        self.process.press(b"\x1b[A", re.escape(prompt.split()[0]))
        self.process.press(b"\r", r"Restore\s*conversation")
        self.process.press(b"\r", "❯.?" + re.escape(prompt.split()[0]))
        self._clear_input()

    def _clear_input(self) -> None:
        """A prompt that is taken back returns to the input line."""
        self.process.press(b"\x15", r"deleted\s*text|for\s*shortcuts")

    def _prepare_home(self) -> None:
        """Answer the first-run questions."""
        super()._prepare_home()
        path = self.home / ".claude.json"
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        path.write_text(json.dumps(answers | (json.loads(path.read_text()) if path.exists() else {})))

    def _arguments(self) -> list[str]:
        option = "--resume" if self.session_id else "--session-id"
        self.session_id = self.session_id or str(uuid.uuid4())
        return [
            "--permission-mode=default",
            "--allowedTools=Bash,Read,EnterWorktree,ExitWorktree",
            option,
            self.session_id,
        ]

    def _client_env(self) -> dict[str, str]:
        return super()._client_env() | {"TERM": "xterm-256color"}

    def _open(self) -> None:
        self.process.wait_for(r"for\s*shortcuts", 0)

    def _turn(self, prompt: str) -> None:
        since = self.process.submit(prompt, re.escape(prompt.split()[0]), _BUSY)
        self.process.wait_for(f"{_BUSY}.*{_IDLE}", since)
