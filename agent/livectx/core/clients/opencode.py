"""OpenCode 1 and 2. It has no hooks, so a plugin runs the hook program before each model request, and around tools.

It keeps no added text, so each request gets all the managed rules, and without the daemon the plugin repeats its last
answer. Version 1 reads its top file for each request, and version 2 tells the model of an edit by itself, so livectx
sends changes to that file only in a pause or rollback. Both read a nested file once.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.events import HookEvent, Moment, Reset
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.native_files import Files, Loader, NativeFile, files_in
from livectx.core.clients.plugins import COMMON_MOMENTS, PluginConversation
from livectx.core.clients.tools import EDIT, PATCH, READ, SHELL, Tool, loading
from livectx.core.clients.values import Environment, Json, text_at, user_home
from livectx.core.rules.model import SKILL_FILE, Launch
from livectx.text.paths import folders_below, folders_down_to, is_within

_NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_MOMENTS = {**COMMON_MOMENTS, "compacted": (Moment.COMPACTED, Reset.DISK)}
_TOOLS = {
    **dict.fromkeys(("bash", "shell"), SHELL),
    **dict.fromkeys(("write", "edit"), EDIT),
    **dict.fromkeys(("apply_patch", "patch"), PATCH),
    "read": loading(READ),
    "grep": READ,
}
_VERSION_2 = "version 2"
_SKILL = re.compile(r"# Skill: .*\n\n(?P<text>(?s:.*))\n\nBase directory for this skill: (?P<folder>/.*)")


class OpenCodeConversation(PluginConversation):
    """Reads the payloads of livectx's plugin for OpenCode."""

    tools = _TOOLS
    mcp_naming = "", "_"
    rereads_some_files = True
    moments = _MOMENTS
    giving_context = ("start", "compacted", "request")

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        if (event := super().event(payload, environment)) is None:
            return None
        return replace(
            event,
            agent_type=text_at(payload, "agent_type"),
            loaded=text_at(payload, "system") or None,
            ends_batch=event.name in self.giving_context,
            top_session=text_at(payload, "top_session_id"),
            launch_extras=(_VERSION_2,) if payload.get("version") == 2 else (),
        )

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        if tool is not SHELL:
            # A file tool that fails has no event after it.
            return Result.SUCCEEDED
        if call.response_fields.get("status") == "running":
            return Result.RUNNING
        # A command that was stopped has no status.
        return Result.SUCCEEDED if call.response_fields.get("exit") == 0 else Result.FAILED

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        """The result of its tool has the skill's text and folder."""
        skills = filter(None, (_SKILL.search(self.output(call)) for call in event.calls if call.name == "skill"))
        return {f"{skill['folder']}/{SKILL_FILE}": skill["text"] for skill in skills}, offset


class OpenCodeLoader(Loader):
    markers = _NAMES

    def usual_extras(self) -> tuple[str, ...]:
        """Version 2 has a second name for its command, which is much quicker to look for than to ask it."""
        second = shutil.which("opencode2")
        return (_VERSION_2,) if second and os.path.samefile(second, shutil.which("opencode") or second) else ()

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        if _VERSION_2 in launch.extras:
            return self._of_version_2(launch, root, nested)
        return self._of_version_1(launch, root, nested, files)

    def _of_version_2(self, launch: Launch, root: str, nested: Iterable[str]) -> Iterator[NativeFile]:
        """It knows one name only, and goes on above a project that is in the home folder."""
        name, home = _NAMES[0], os.path.realpath(os.path.expanduser("~"))
        yield NativeFile(os.path.join(launch.settings, name), None, live=True)
        for folder in folders_down_to(launch.folder, home if is_within(launch.folder, home) else root):
            yield NativeFile(os.path.join(folder, name), folder, live=True)
        yield from files_in(folders_below(launch.folder, nested), [name], nested=True)

    def _of_version_1(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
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
    program = "opencode"
    hook_file_name = "plugins/livectx.js"
    plugin_name = "opencode.js"
    advice = "restart any running OpenCode"

    def settings_folder(self, environment: Environment) -> str:
        base = environment.get("XDG_CONFIG_HOME") or os.path.join(user_home(environment), ".config")
        return os.path.abspath(os.path.join(base, "opencode"))

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        paths = [Path(self.settings_folder(environment), name) for name in ("opencode.json", "opencode.jsonc")]
        path = next((path for path in paths if path.exists()), paths[0])
        return McpPlace(path, {"type": "local", "command": [program, "mcp"]}, "mcp", comments=True)


CLIENT = Client("opencode", "OpenCode", OpenCodeConversation(), OpenCodeLoader(), OpenCodeInstaller())
