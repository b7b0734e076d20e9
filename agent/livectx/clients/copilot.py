"""GitHub Copilot CLI, as its documentation describes it. It has never been run against livectx."""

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
from livectx.text.imports import find_imports
from livectx.text.paths import folders_below, folders_down_to

# Its payloads do not name their event, so each is known by a key of its own.
_EVENTS = {
    "toolName": ("postToolUse", Moment.STEP, None),
    "agentName": ("subagentStart", Moment.START, Reset.PARENT_BASELINE),
    "source": ("sessionStart", Moment.START, Reset.DISK),
    "prompt": ("userPromptSubmitted", Moment.NOTICE, None),
    "trigger": ("preCompact", Moment.COMPACTED, Reset.BASELINE),
    "reason": ("sessionEnd", Moment.END, None),
}
_PROJECT_FILES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
_SCOPED_SUFFIX = ".instructions.md"


class CopilotConversation(Conversation):
    """Reads the payloads of Copilot CLI, and shapes the replies to it."""

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        session, cwd = text_at(payload, "sessionId"), text_at(payload, "cwd")
        key = next((key for key in _EVENTS if key in payload), None)
        if key is None or "stopReason" in payload or not session or not os.path.isabs(cwd):
            return None
        name, moment, reset = _EVENTS[key]
        event = HookEvent(
            moment,
            name,
            session,
            cwd,
            cwd,
            reset=reset,
            takes_text=name != "preCompact",
            prompt=text_at(payload, "prompt"),
            calls=tool_calls(payload),
        )
        if name == "subagentStart":
            # It gives a subagent no id, so this is all that livectx ever hears of it.
            return replace(event, agent=os.urandom(8).hex(), agent_type=text_at(payload, key) or "subagent", last=True)
        if payload.get("source") == "resume":
            return replace(event, moment=Moment.RESUME, reset=Reset.DISK_ADDED)
        return event

    def with_paths(self, event: HookEvent, finder: PathFinder) -> HookEvent:
        opened = finder.opened_by(event.calls, ("view", "edit", "create"))
        return replace(super().with_paths(event, finder), opened=opened)

    def actions_of(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> tuple[Action, ...]:
        if call.name == "bash":
            return running(text_at(call.given, "command"), finder.real_cwd, Result.UNKNOWN)
        return editing(file_edits(call, finder), Result.UNKNOWN) if call.name in ("create", "edit") else ()

    def reply(self, event: HookEvent, response: Response) -> Json:
        return {"additionalContext": response.text} if response.text else {}


class CopilotLoader(Loader):
    """Finds the files that Copilot CLI loads by itself."""

    markers = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude")

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        yield NativeFile(os.path.join(launch.settings, "copilot-instructions.md"), None)
        for path in files.walk(os.path.join(launch.settings, "instructions"), _is_scoped_name, None):
            yield NativeFile(path, None, glob_base=root)
        for folder in folders_down_to(launch.folder, root):
            yield from (NativeFile(os.path.join(folder, name), folder) for name in _PROJECT_FILES)
        for folder in dict.fromkeys((root, launch.folder)):
            for path in files.walk(os.path.join(folder, ".github/instructions"), _is_scoped_name, folder):
                yield NativeFile(path, folder, glob_base=folder)
        for folder in folders_below(launch.folder, nested):
            yield from (NativeFile(os.path.join(folder, name), folder, folder) for name in _PROJECT_FILES)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        return read_front_matter(text) if file.glob_base else super().read(text, file)

    def imports(self, text: str) -> tuple[str, ...]:
        return tuple(target for target in find_imports(text) if not target.startswith(("/", "~")))

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        return not any(path.endswith(("/GEMINI.md", _SCOPED_SUFFIX)) for path in file.importers)


class CopilotInstaller(Installer):
    """Says how livectx is installed into Copilot CLI."""

    program = "copilot"
    preamble = (("version", 1),)

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(
            Path(_settings_folder(environment), "mcp-config.json"),
            {"type": "local", "command": program, "args": ["mcp"], "tools": ["*"]},
        )

    def hook_file(self, environment: Environment) -> Path:
        return Path(_settings_folder(environment), "hooks", "livectx.json")

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        return {name: {"type": "command", "bash": command, "timeoutSec": 5} for name, _, _ in _EVENTS.values()}


def _settings_folder(environment: Environment) -> str:
    return os.path.abspath(environment.get("COPILOT_HOME") or os.path.join(user_home(environment), ".copilot"))


CLIENT = Client("copilot", _settings_folder, CopilotConversation(), CopilotLoader(), CopilotInstaller())


def _is_scoped_name(name: str) -> bool:
    return name.endswith(_SCOPED_SUFFIX)
