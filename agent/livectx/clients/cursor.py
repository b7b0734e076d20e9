"""Cursor, as its documentation describes it. It has never been run against livectx."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from livectx.clients.actions import Action, Result, editing, running
from livectx.clients.calls import ToolCall, tool_calls
from livectx.clients.client import Client
from livectx.clients.conversation import Conversation
from livectx.clients.edits import file_edits
from livectx.clients.events import HookEvent, Moment, Reset, Response
from livectx.clients.installer import Installer, McpPlace
from livectx.clients.mentions import PathFinder
from livectx.clients.native_files import Files, Loader, NativeFile
from livectx.clients.values import Environment, Json, text_at, user_home
from livectx.rules.front_matter import FrontMatter, read_front_matter
from livectx.rules.model import Launch
from livectx.text.paths import folders_below

_MOMENTS = {
    "sessionStart": (Moment.START, Reset.DISK),
    "beforeSubmitPrompt": (Moment.NOTICE, None),
    "postToolUse": (Moment.STEP, None),
    "preCompact": (Moment.COMPACTED, Reset.BASELINE),
    "sessionEnd": (Moment.END, None),
}


class CursorConversation(Conversation):
    """Reads the payloads of Cursor, and shapes the replies to it."""

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        name = text_at(payload, "hook_event_name")
        session = text_at(payload, "conversation_id") or text_at(payload, "session_id")
        roots = payload.get("workspace_roots")
        folder = text_at({"root": roots[0]}, "root") if isinstance(roots, list) and roots else text_at(payload, "cwd")
        if name not in _MOMENTS or not session or not os.path.isabs(folder):
            return None
        cwd = os.path.normpath(os.path.join(folder, text_at(payload, "cwd")))
        return HookEvent(
            _MOMENTS[name][0],
            name,
            session,
            cwd,
            folder,
            reset=_MOMENTS[name][1],
            takes_text=name != "preCompact",
            prompt=text_at(payload, "prompt"),
            calls=tool_calls(payload),
        )

    def with_paths(self, event: HookEvent, finder: PathFinder) -> HookEvent:
        opened = finder.opened_by(event.calls, ("Read", "Write"))
        return replace(super().with_paths(event, finder), opened=opened)

    def actions_of(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> tuple[Action, ...]:
        if call.name == "Shell":
            return running(text_at(call.given, "command"), finder.real_cwd, Result.UNKNOWN)
        return editing(file_edits(call, finder), Result.UNKNOWN) if call.name == "Write" else ()

    def reply(self, event: HookEvent, response: Response) -> Json:
        return {"additional_context": response.text} if response.text else {}


class CursorLoader(Loader):
    """Finds the files that Cursor loads by itself."""

    markers = ("AGENTS.md",)

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        top = launch.folder
        yield from (NativeFile(os.path.join(top, name), top) for name in ("AGENTS.md", "CLAUDE.md"))
        for path in files.walk(os.path.join(top, ".cursor/rules"), lambda name: name.endswith(".mdc"), top):
            yield NativeFile(path, top, glob_base=top)
        for folder in folders_below(top, nested):
            yield NativeFile(os.path.join(folder, "AGENTS.md"), folder, folder)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        return read_front_matter(text) if file.glob_base else super().read(text, file)


class CursorInstaller(Installer):
    """Says how livectx is installed into Cursor."""

    program = "cursor"
    preamble = (("version", 1),)

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(Path(_settings_folder(environment), "mcp.json"), {"command": program, "args": ["mcp"]})

    def hook_file(self, environment: Environment) -> Path:
        return Path(_settings_folder(environment), "hooks.json")

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        return {event: {"command": command, "timeout": 5} for event in _MOMENTS}


def _settings_folder(environment: Environment) -> str:
    return os.path.join(user_home(environment), ".cursor")


CLIENT = Client("cursor", _settings_folder, CursorConversation(), CursorLoader(), CursorInstaller())
