"""Cursor, as its documentation describes it. It has never been run against livectx."""

import os
from collections.abc import Iterable, Iterator, Mapping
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
    folders_below,
    text_at,
    user_home,
)
from livectx.clients.mentions import file_paths, mentioned_paths, tool_paths
from livectx.rules.front_matter import FrontMatter, read_front_matter
from livectx.rules.model import Launch

_MOMENTS = {
    "sessionStart": (Moment.START, Reset.DISK),
    "beforeSubmitPrompt": (Moment.NOTICE, None),
    "postToolUse": (Moment.STEP, None),
    "preCompact": (Moment.COMPACTED, Reset.BASELINE),
    "sessionEnd": (Moment.END, None),
}


class Cursor(Client):
    name = "cursor"
    program = "cursor"
    markers = ("AGENTS.md",)
    preamble = (("version", 1),)

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        name = text_at(payload, "hook_event_name")
        session = text_at(payload, "conversation_id") or text_at(payload, "session_id")
        roots = payload.get("workspace_roots")
        folder = text_at({"root": roots[0]}, "root") if isinstance(roots, list) and roots else text_at(payload, "cwd")
        if name not in _MOMENTS or not session or not os.path.isabs(folder):
            return None
        cwd, given = os.path.join(folder, text_at(payload, "cwd")), payload.get("tool_input")
        return HookEvent(
            _MOMENTS[name][0],
            name,
            session,
            cwd,
            folder,
            reset=_MOMENTS[name][1],
            takes_text=name != "preCompact",
            opened=file_paths(given, cwd) if payload.get("tool_name") in ("Read", "Write") else (),
            named=(*mentioned_paths(text_at(payload, "prompt"), cwd), *tool_paths(given, cwd)),
        )

    def reply(self, event: HookEvent, text: str, receipt: str | None) -> Json:
        return {"additional_context": text} if text else {}

    def settings_folder(self, environment: Environment) -> str:
        return os.path.join(user_home(environment), ".cursor")

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        top = launch.folder
        yield from (NativeFile(os.path.join(top, name), top) for name in ("AGENTS.md", "CLAUDE.md"))
        for path in files.walk(os.path.join(top, ".cursor/rules"), lambda name: name.endswith(".mdc"), top):
            yield NativeFile(path, top, glob_base=top)
        for folder in folders_below(top, nested):
            yield NativeFile(os.path.join(folder, "AGENTS.md"), folder, folder)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        return read_front_matter(text) if file.glob_base else super().read(text, file)

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(Path(self.settings_folder(environment), "mcp.json"), {"command": program, "args": ["mcp"]})

    def hook_file(self, environment: Environment) -> Path:
        return Path(self.settings_folder(environment), "hooks.json")

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        return {event: {"command": command, "timeout": 5} for event in _MOMENTS}
