"""Cursor, as its documentation and the source of its SDK describe it. It has never been run against livectx."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Reset, Response
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.native_files import Files, Loader, NativeFile
from livectx.core.clients.payloads import tool_calls
from livectx.core.clients.tools import DELETE, EDIT, READ, SHELL, Tool, loading, matcher
from livectx.core.clients.values import Environment, Json, count_at, text_at, user_home
from livectx.core.rules.front_matter import FrontMatter, read_front_matter
from livectx.core.rules.model import Launch
from livectx.text.paths import folders_below, folders_down_to

_MOMENTS = {
    "sessionStart": Moment.START,
    "beforeSubmitPrompt": Moment.PROMPT,
    "postToolUse": Moment.STEP,
    "preCompact": Moment.COMPACTED,
    "sessionEnd": Moment.END,
    "preToolUse": Moment.BEFORE_TOOL,
    "postToolUseFailure": Moment.STEP,
    "stop": Moment.TURN_END,
}
_RESETS = {"sessionStart": Reset.DISK, "preCompact": Reset.BASELINE}
_PLAIN_FILES = ("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md")
_TOOLS = {"Shell": SHELL, "Read": loading(READ), "Write": loading(EDIT), "Delete": DELETE}


class CursorConversation(Conversation):
    tools = _TOOLS

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        name = text_at(payload, "hook_event_name")
        session = text_at(payload, "conversation_id") or text_at(payload, "session_id")
        roots = payload.get("workspace_roots")
        folder = text_at({"root": roots[0]}, "root") if isinstance(roots, list) and roots else text_at(payload, "cwd")
        moment = _MOMENTS.get(name)
        # A turn that the user stopped, or that failed, is not asked to go on.
        was_cut_short = name == "stop" and payload.get("status") != "completed"
        if moment is None or was_cut_short or not session or not os.path.isabs(folder):
            return None
        calls = () if payload.get("failure_type") == "permission_denied" else tool_calls(payload)
        return HookEvent(
            moment,
            name,
            session,
            os.path.normpath(os.path.join(folder, text_at(payload, "cwd"))),
            folder,
            reset=_RESETS.get(name),
            takes_text=name not in ("preCompact", "preToolUse"),
            # One of its ways of sending a prompt discards the hook's text, so the next tool step repeats it.
            uncertain=moment is Moment.PROMPT,
            repeats_uncertain=moment is Moment.STEP,
            prompt=text_at(payload, "prompt"),
            calls=tuple(call._replace(response=text_at(payload, "tool_output")) for call in calls),
            is_continued=count_at(payload, "loop_count") > 0,
        )

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        if event.name == "postToolUseFailure":
            return Result.FAILED
        if tool is not SHELL:
            return Result.SUCCEEDED
        with suppress(ValueError, RecursionError, KeyError, TypeError):
            if isinstance(code := json.loads(call.response)["exitCode"], int):
                return Result.FAILED if code else Result.SUCCEEDED
        return Result.UNKNOWN

    def mcp_names(self, call: ToolCall) -> tuple[str, ...]:
        """It does not name the server."""
        return (f"/{call.name.removeprefix('MCP:')}",) if call.name.startswith("MCP:") else ()

    def start_folder(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> str:
        return finder.folder_of({"workdir": call.given.get("working_directory")})

    def reply(self, event: HookEvent, response: Response) -> Json:
        if response.refusal and event.moment is Moment.TURN_END:
            return {"followup_message": response.refusal}
        if response.refusal:
            shown = {"user_message": response.receipt} if response.receipt else {}
            return {"permission": "deny", "agent_message": response.refusal} | shown
        return {"additional_context": response.text} if response.text else {}


class CursorLoader(Loader):
    markers = (*_PLAIN_FILES, ".cursor")

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        for folder in folders_down_to(launch.folder):
            yield from _folder_files(folder, None, files)
        yield NativeFile(os.path.join(launch.folder, ".cursorrules"), launch.folder)
        for folder in folders_below(launch.folder, nested):
            yield from _folder_files(folder, folder, files)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        return read_front_matter(text) if file.glob_base else super().read(text, file)


class CursorInstaller(Installer):
    program = "cursor"
    hook_file_name = "hooks.json"
    preamble = (("version", 1),)

    def settings_folder(self, environment: Environment) -> str:
        return os.path.join(user_home(environment), ".cursor")

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        # It starts a server of the user's in the home folder, and not in the workspace.
        entry = {"command": program, "args": ["mcp", "--project", "${workspaceFolder}"]}
        return McpPlace(Path(self.settings_folder(environment), "mcp.json"), entry)

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        entries: dict[str, Json] = {event: {"command": command, "timeout": 5} for event in _MOMENTS}
        entries["preToolUse"]["matcher"] = matcher(_TOOLS, "MCP:.*")
        return entries


CLIENT = Client("cursor", "Cursor", CursorConversation(), CursorLoader(), CursorInstaller())


def _folder_files(folder: str, nested_in: str | None, files: Files) -> Iterator[NativeFile]:
    yield from (NativeFile(os.path.join(folder, name), folder, nested_in) for name in _PLAIN_FILES)
    for path in files.walk(os.path.join(folder, ".cursor/rules"), lambda name: name.endswith(".mdc"), folder):
        yield NativeFile(path, folder, nested_in, glob_base=folder)
