"""GitHub Copilot CLI, as its documentation describes it. It has never been run against livectx."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from livectx.clients.base import (
    Client,
    Environment,
    Files,
    HookEvent,
    Json,
    McpPlace,
    Moment,
    NativeFile,
    Reset,
    text_at,
    user_home,
)
from livectx.clients.mentions import file_paths, mentioned_paths, tool_paths
from livectx.rules.front_matter import FrontMatter, read_front_matter
from livectx.rules.model import Launch
from livectx.text.json_text import parse_settings

# Its payloads do not name their event, so each is known by a key of its own.
_EVENTS = {
    "toolName": ("postToolUse", Moment.STEP, None),
    "agentName": ("subagentStart", Moment.START, Reset.PARENT_BASELINE),
    "source": ("sessionStart", Moment.START, Reset.DISK),
    "prompt": ("userPromptSubmitted", Moment.NOTICE, None),
    "trigger": ("preCompact", Moment.COMPACTED, Reset.BASELINE),
    "reason": ("sessionEnd", Moment.END, None),
}
_PROJECT_FILES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")


class Copilot(Client):
    name = "copilot"
    program = "copilot"
    markers = ()
    preamble = (("version", 1),)

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        session, cwd = text_at(payload, "sessionId"), text_at(payload, "cwd")
        key = next((key for key in _EVENTS if key in payload), None)
        if key is None or "stopReason" in payload or not session or not os.path.isabs(cwd):
            return None
        name, moment, reset = _EVENTS[key]
        given = parse_settings(text_at(payload, "toolArgs")) or payload.get("toolArgs")
        event = HookEvent(
            moment,
            name,
            session,
            cwd,
            cwd,
            reset=reset,
            takes_text=name != "preCompact",
            opened=file_paths(given, cwd) if payload.get("toolName") in ("view", "edit", "create") else (),
            named=(*mentioned_paths(text_at(payload, "prompt"), cwd), *tool_paths(given, cwd)),
        )
        if name == "subagentStart":
            # It gives a subagent no id, so this is all that livectx ever hears of it.
            return replace(event, agent=os.urandom(8).hex(), agent_type=text_at(payload, key) or "subagent", last=True)
        if payload.get("source") == "resume":
            return replace(event, moment=Moment.RESUME, reset=Reset.DISK_ADDED)
        return event

    def reply(self, event: HookEvent, text: str, receipt: str | None) -> Json:
        return {"additionalContext": text} if text else {}

    def settings_folder(self, environment: Environment) -> str:
        return os.path.abspath(environment.get("COPILOT_HOME") or os.path.join(user_home(environment), ".copilot"))

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        yield NativeFile(os.path.join(launch.settings, "copilot-instructions.md"), None)
        for folder in dict.fromkeys((root, launch.folder)):
            yield from (NativeFile(os.path.join(folder, name), folder) for name in _PROJECT_FILES)
        scoped = os.path.join(root, ".github/instructions")
        for path in files.walk(scoped, lambda name: name.endswith(".instructions.md"), root):
            yield NativeFile(path, root, glob_base=root)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        return read_front_matter(text) if file.glob_base else super().read(text, file)

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(
            Path(self.settings_folder(environment), "mcp-config.json"),
            {"type": "local", "command": program, "args": ["mcp"], "tools": ["*"]},
        )

    def hook_file(self, environment: Environment) -> Path:
        return Path(self.settings_folder(environment), "hooks", "livectx.json")

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        return {name: {"type": "command", "bash": command, "timeoutSec": 5} for name, _, _ in _EVENTS.values()}
