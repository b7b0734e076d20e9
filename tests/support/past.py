"""Transcripts in Claude Code's form, for the audit."""

import json
import time
import uuid
from datetime import UTC, datetime


class PastSession:
    def __init__(self, box, cwd=None, days_ago=1):
        self.box, self.id, self.time = box, str(uuid.uuid4()), time.time() - days_ago * 86_400
        self.cwd, self.branch = str(cwd or box.project), "main"
        self.path = box.write(box.user / f".claude/projects/shop/{self.id}.jsonl", "")
        self.prompt()

    def prompt(self, text="Go on."):
        return self._add("user", text)

    def call(self, tool="Bash", output="", *, is_error=False, **given):
        name = uuid.uuid4().hex
        self._add("assistant", [{"type": "tool_use", "id": name, "name": tool, "input": given}])
        return self._add(
            "user", [{"type": "tool_result", "tool_use_id": name, "content": output, "is_error": is_error}]
        )

    def run(self, *commands):
        for command in commands:
            self.call(command=command)
        return self

    def _add(self, role, content):
        self.time += 1
        entry = {"type": role, "message": {"role": role, "content": content}, "sessionId": self.id, "cwd": self.cwd}
        with self.path.open("a") as file:
            stamp = datetime.fromtimestamp(self.time, UTC).isoformat()
            file.write(json.dumps(entry | {"gitBranch": self.branch, "timestamp": stamp}, separators=(",", ":")) + "\n")
        return self
