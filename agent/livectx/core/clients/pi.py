"""The pi coding agent. It has no hooks, so an extension runs the hook program before each request, and around tools.

It reads its files at a start, a resume, `/new` and `/reload`. The rules go in one message that pi does not store, so
no compaction drops them. pi refuses a call when an extension fails, so the extension catches every error.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.events import HookEvent, Moment, Reset
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.native_files import Files, Loader, NativeFile
from livectx.core.clients.plugins import COMMON_MOMENTS, PluginConversation
from livectx.core.clients.tools import EDIT, POWERSHELL, READ, SHELL, Tool
from livectx.core.clients.values import Environment, Json, folder_named_by, text_at
from livectx.core.rules.model import Launch
from livectx.text.paths import folders_down_to, is_within

_NAMES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")
_MOMENTS = {
    **COMMON_MOMENTS,
    # On a resume or `/reload` the conversation goes on, and the files as they are now replace those that it had.
    "reloaded": (Moment.COMPACTED, Reset.DISK),
    "compacted": (Moment.COMPACTED, Reset.BASELINE),
}
_TOOLS = {"bash": SHELL, "powershell": POWERSHELL, "read": READ, "grep": READ, "write": EDIT, "edit": EDIT}


class PiConversation(PluginConversation):
    """Reads the payloads of livectx's extension for pi."""

    tools = _TOOLS
    moments = _MOMENTS
    giving_context = ("start", "reloaded", "request")

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        if (event := super().event(payload, environment)) is None:
            return None
        return replace(event, ends_batch=event.name == "request")

    def paths_of(self, call: ToolCall, finder: PathFinder) -> Sequence[str]:
        """It takes a `file://` URL. Before 1.11 it ignored an `@` before a path, so both readings count."""
        word = text_at(call.given, "path")
        is_url = word.startswith("file://")
        words = (unquote(word.removeprefix("file://")),) if is_url else (word.removeprefix("@"), word)
        return list(filter(None, map(finder.absolute, dict.fromkeys(words))))

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        failed = call.response_fields.get("is_error")
        return Result.UNKNOWN if failed is None else Result.FAILED if failed else Result.SUCCEEDED


class PiLoader(Loader):
    markers = ()
    other_names = _NAMES

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        yield from (NativeFile(path, None) for path in files.first_of(launch.settings, _NAMES))
        main = files.main_work_tree(root)
        # A worktree that is kept inside its repository has its own copy of the repository's file.
        copies = files.first_of(root, _NAMES) if main and is_within(root, main) else []
        originals = [os.path.join(main or root, os.path.basename(copy)) for copy in copies]
        for folder in folders_down_to(launch.folder):
            for path in files.first_of(folder, _NAMES):
                if path not in originals:
                    yield NativeFile(path, folder)
                if folder == root and files.holds_only_mirrors(path, root):
                    later = _NAMES[_NAMES.index(os.path.basename(path)) + 1 :]
                    yield from (NativeFile(hidden, root, displaced=True) for hidden in files.first_of(root, later))


class PiInstaller(Installer):
    program = "pi"
    hook_file_name = "extensions/livectx.js"
    plugin_name = "pi.js"
    advice = "run `/reload` in any running pi"
    command_suffix = " start=start start=reloaded env=PI_CODING_AGENT_DIR"

    def settings_folder(self, environment: Environment) -> str:
        return folder_named_by(environment, "PI_CODING_AGENT_DIR", "~/.pi/agent")

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        # Otherwise the model sees the tools only once it searches for them.
        entry = {"command": program, "args": ["mcp"], "exposure": "direct"}
        return McpPlace(Path(self.settings_folder(environment), "mcp.json"), entry)


CLIENT = Client("pi", "pi", PiConversation(), PiLoader(), PiInstaller())
