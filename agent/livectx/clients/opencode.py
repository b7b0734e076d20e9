"""OpenCode. It has no hooks, so a plugin runs the hook program before each model request, and around tools."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from livectx.clients.actions import Action, Result, editing, running
from livectx.clients.calls import ToolCall, tool_calls
from livectx.clients.client import Client
from livectx.clients.conversation import Conversation
from livectx.clients.edits import file_edits, patch_edits
from livectx.clients.events import HookEvent, Moment, Reset, Response
from livectx.clients.installer import Installer, McpPlace, PluginHandlers, plugin_text
from livectx.clients.mentions import PathFinder
from livectx.clients.native_files import Files, Loader, NativeFile
from livectx.clients.values import Environment, Json, count_at, text_at, user_home
from livectx.rules.model import Launch
from livectx.text.paths import folders_below, folders_down_to

_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_MOMENTS = {
    "start": (Moment.START, Reset.DISK),
    "compacted": (Moment.COMPACTED, Reset.DISK),
    "request": (Moment.STEP, None),
    "before_tool": (Moment.BEFORE_TOOL, None),
    "after_tool": (Moment.STEP, None),
    "turn_end": (Moment.TURN_END, None),
    "end": (Moment.END, None),
}
# The plugin sends one of these before each request to the model, and puts the answer into that request.
_REQUESTS = ("start", "compacted", "request")


class OpenCodeConversation(Conversation):
    """Reads the payloads of OpenCode, and shapes the replies to it."""

    cap = 100_000
    persists = False
    rereads_some_files = True
    marks_batches = True

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        name, session, cwd = (text_at(payload, key) for key in ("event", "session_id", "cwd"))
        if name not in _MOMENTS or not session or not os.path.isabs(cwd):
            return None
        return HookEvent(
            _MOMENTS[name][0],
            name,
            session,
            cwd,
            folder=cwd,
            agent_type=text_at(payload, "agent_type"),
            reset=_MOMENTS[name][1],
            loaded=text_at(payload, "system") or None,
            prompt=text_at(payload, "prompt"),
            calls=tool_calls(payload),
            takes_text=name in _REQUESTS,
            ends_batch=name in _REQUESTS,
            top_session=text_at(payload, "top_session_id"),
            is_continued=payload.get("is_continued") is True,
            reported_tokens=count_at(payload, "context_tokens") or None,
        )

    def with_paths(self, event: HookEvent, finder: PathFinder) -> HookEvent:
        opened = finder.opened_by(event.calls, ("read",))
        return replace(super().with_paths(event, finder), opened=opened)

    def actions_of(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> tuple[Action, ...]:
        result = _result(call, event)
        if call.name == "bash":
            return running(text_at(call.given, "command"), finder.folder_of(call.given), result)
        if call.name == "apply_patch":
            return editing(patch_edits(text_at(call.given, "patchText"), finder), result)
        return editing(file_edits(call, finder), result) if call.name in ("write", "edit") else ()

    def takes_reminders(self, event: HookEvent) -> bool:
        # The plugin adds them to the output of the call, which stays in the conversation.
        return event.moment is Moment.BEFORE_TOOL

    def reply(self, event: HookEvent, response: Response) -> Json:
        receipt = {"systemMessage": response.receipt} if response.receipt else {}
        if event.name in _REQUESTS:
            return {"context": response.text} | receipt
        parts = {"reminder": response.text, "refusal": response.refusal}
        return {key: text for key, text in parts.items() if text} | receipt


class OpenCodeLoader(Loader):
    """Finds the files that OpenCode loads by itself."""

    markers = _NAMES

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        own = files.first_of(launch.settings, ["AGENTS.md"]) or [os.path.expanduser("~/.claude/CLAUDE.md")]
        yield NativeFile(own[0], None, live=True)
        above = folders_down_to(launch.folder, root)
        present = (name for name in _NAMES if any(files.exists(os.path.join(folder, name)) for folder in above))
        name = next(present, _NAMES[0])
        for folder in above:
            yield NativeFile(os.path.join(folder, name), folder, live=True)
        if name == _NAMES[0] and files.holds_only_mirrors(os.path.join(root, name), root):
            hidden = next(present, _NAMES[1])
            yield from (NativeFile(os.path.join(folder, hidden), folder, displaced=True) for folder in above)
        for folder in folders_below(launch.folder, nested):
            yield from (NativeFile(path, folder, folder) for path in files.first_of(folder, _NAMES))


class OpenCodeInstaller(Installer):
    """Says how livectx is installed into OpenCode."""

    program = "opencode"
    reminds_without_guard_entries = False
    advice = "restart any running OpenCode"
    plugin_handlers = PluginHandlers('"experimental.chat.system.transform"', '"tool.execute.before"')

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        paths = [Path(_settings_folder(environment), name) for name in ("opencode.json", "opencode.jsonc")]
        path = next((path for path in paths if path.exists()), paths[0])
        return McpPlace(path, {"type": "local", "command": [program, "mcp"]}, "mcp", comments=True)

    def hook_file(self, environment: Environment) -> Path:
        return Path(_settings_folder(environment), "plugins", "livectx.js")

    def plugin(self, command: str) -> str:
        return plugin_text("opencode.js", command)


def _result(call: ToolCall, event: HookEvent) -> Result:
    if event.moment is Moment.BEFORE_TOOL:
        return Result.NOT_RUN_YET
    if call.name != "bash":
        # A file tool that fails has no event after it.
        return Result.SUCCEEDED
    code = call.response.get("exit") if isinstance(call.response, dict) else None
    return Result.UNKNOWN if code is None else Result.SUCCEEDED if code == 0 else Result.FAILED


def _settings_folder(environment: Environment) -> str:
    base = environment.get("XDG_CONFIG_HOME") or os.path.join(user_home(environment), ".config")
    return os.path.abspath(os.path.join(base, "opencode"))


CLIENT = Client("opencode", _settings_folder, OpenCodeConversation(), OpenCodeLoader(), OpenCodeInstaller())
