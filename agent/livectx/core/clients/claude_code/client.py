"""Claude Code. The tests in `real_clients` run it for the behaviour that is relied on here.

What a session is taken to hold:
- After a start, `/clear` or a compaction: the native files on disk. A summary may keep old rules, so recent
  withdrawals and rewordings are repeated.
- After a resume or `--fork-session`: what it had, and the native files on disk.
- A subagent: the native files as its parent loaded them. `Explore`, `Plan` and one with `omitClaudeMd` hold nothing,
  and a `fork` holds all that its parent does.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from livectx.core.clients.actions import Action, Result, ToolCall
from livectx.core.clients.claude_code import files as claude_code_files
from livectx.core.clients.claude_code import skills as claude_code_skills
from livectx.core.clients.claude_code import transcript as claude_code_transcript
from livectx.core.clients.claude_code.files import ClaudeCodeLoader, beginning_of, settings_folders
from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Sent
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.mentions import MOST_CHARACTERS, PathFinder
from livectx.core.clients.payloads import common_entries, common_event
from livectx.core.clients.tools import EDIT, POWERSHELL, READ, SHELL, Tool, loading, matcher
from livectx.core.clients.transcripts import Transcript
from livectx.core.clients.values import Environment, Json, text_at, user_home
from livectx.core.rules.model import Launch
from livectx.text.shell.results import OUTPUT_CHARACTERS

_MOMENTS = {
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "PostToolUse": Moment.STEP,
    "PostToolUseFailure": Moment.STEP,
    "PostToolBatch": Moment.STEP,
    "Stop": Moment.TURN_END,
    "SessionStart": Moment.START,
    "SubagentStart": Moment.START,
    "InstructionsLoaded": Moment.NOTICE,
    "PreCompact": Moment.NOTICE,
    "SessionEnd": Moment.END,
    "SubagentStop": Moment.END,
}
_SUBAGENT_RESETS = {"Explore": Reset.EMPTY, "Plan": Reset.EMPTY, "fork": Reset.PARENT_LEDGER}
_OMITS = re.compile(r"""^omitClaudeMd:\s*["']?true\b""", re.MULTILINE)
_MOST_AGENT_FILES = 500
_REFUSED = re.compile(r"PreToolUse:\w+ hook error: ")
# It tells the model in a prompt that a command in the background has ended.
NOTIFICATION = re.compile(
    r"<task-id>(?P<job>[\w-]+)</task-id>\n(?:<tool-use-id>.*\n)?(?:<output-file>(?P<file>.*)</output-file>\n)?<status>(?P<status>\w+)"
)
_AT_MENTION = re.compile(r"(?<!\S)@\S+")
_TOOLS = {
    "Bash": SHELL,
    "Monitor": SHELL,
    "PowerShell": POWERSHELL,
    "Read": loading(READ),
    "Grep": READ,
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), loading(EDIT)),
}
_SUBSCRIPTIONS = {
    "SessionStart": None,
    "UserPromptSubmit": None,
    "PostToolBatch": None,
    "SubagentStart": None,
    "SubagentStop": None,
    "PreCompact": "manual",
    # Without a matcher, each start would run the hook once for every rule file.
    "InstructionsLoaded": "nested_traversal|path_glob_match",
    "SessionEnd": None,
    "PreToolUse": matcher(_TOOLS, "mcp__.*"),
    "PostToolUse": matcher(_TOOLS, "mcp__.*", with_reads=False),
    "PostToolUseFailure": "Bash|PowerShell",
    "Stop": None,
}


class ClaudeCodeConversation(Conversation):
    tools = _TOOLS
    marks_batches = True
    can_ask = True
    names_invoked_skills = True
    repeats_invoked_skills = True
    forgets_skills_at_resume = True
    compaction_mark = claude_code_transcript.COMPACTION

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        # Cursor and Copilot may run Claude Code's hooks too, and have their own.
        foreign = "cursor_version" in payload or (
            "timestamp" in payload and ("COPILOT_CLI" in environment or "CLAUDE_CODE_ENTRYPOINT" not in environment)
        )
        if foreign or (event := common_event(payload, _MOMENTS, environment.get("CLAUDE_PROJECT_DIR", ""))) is None:
            return None
        name = event.name
        if name == "SessionStart":
            # Print mode reads its files at the first prompt, and the terminal UI at once.
            late = environment.get("CLAUDE_CODE_ENTRYPOINT", "sdk").startswith("sdk")
            return _started(event, payload, late=late)
        if name == "PreCompact":
            return replace(event, rereads=True) if payload.get("trigger") == "manual" else None
        if name == "InstructionsLoaded":
            trigger = text_at(payload, "trigger_file_path")
            return replace(event, opened=(trigger,)) if trigger else None
        if name == "PreToolUse":
            # Text that is given here is lost if the user then declines the call.
            return replace(event, takes_text=False)
        if name == "PostToolBatch":
            return replace(event, ends_batch=True, calls=tuple(call for call in event.calls if not _was_refused(call)))
        return event

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        if event.name == "PostToolUseFailure":
            return Result.FAILED
        if tool not in (SHELL, POWERSHELL):
            return Result.SUCCEEDED
        response = call.response_fields
        # These explain a status other than 0 that the client does not count as a failure, such as that of `grep`.
        if response.get("interrupted") or response.get("exitMeaning") or response.get("returnCodeInterpretation"):
            return Result.FAILED
        if call.given.get("run_in_background") or self.job(call):
            return Result.RUNNING
        return Result.SUCCEEDED if "stdout" in response else Result.UNKNOWN

    def job(self, call: ToolCall) -> str:
        return text_at(call.response_fields, "backgroundTaskId") or text_at(call.response_fields, "taskId")

    def start_folder(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> str:
        is_coming = event.moment is Moment.BEFORE_TOOL
        return finder.real_cwd if is_coming else finder.folder_before(text_at(call.given, "command"))

    def with_actions(self, event: HookEvent, finder: PathFinder) -> HookEvent:
        """It also loads the scoped files for a path that is attached to a prompt, and says when it has loaded one."""
        attached = finder.in_prose(" ".join(_AT_MENTION.findall(event.prompt, 0, MOST_CHARACTERS)))
        opened = (*filter(finder.is_file, attached), *filter(None, map(finder.absolute, event.opened)))
        event = super().with_actions(event, finder)
        if event.prompt.startswith("<task-notification>"):
            event = replace(event, actions=tuple(map(_ended_job, NOTIFICATION.finditer(event.prompt))))
        return replace(event, opened=opened) if opened else event

    def context_tokens(self, event: HookEvent) -> int | None:
        return claude_code_transcript.context_tokens(self.own_transcript(event))

    def own_transcript(self, event: HookEvent) -> str:
        if not event.agent:
            return event.transcript
        return f"{event.transcript.removesuffix('.jsonl')}/subagents/agent-{event.agent}.jsonl"

    def subagent_reset(self, agent_type: str, launch: Launch) -> Reset:
        if (omits := _omits_native_files(agent_type, launch)) is not None:
            return Reset.EMPTY if omits else Reset.PARENT_BASELINE
        return _SUBAGENT_RESETS.get(agent_type, Reset.PARENT_BASELINE)

    def forked_from(self, event: HookEvent, now: float) -> str | None:
        age = event.seconds_since_reply
        return None if age is None else claude_code_transcript.forked_from(event.transcript, now - age)

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        return claude_code_transcript.dropped(event, sent, start, launch.settings)

    def loaded_files(self, transcript: str, offset: int) -> tuple[Mapping[str, str], int]:
        return claude_code_transcript.loaded_files(transcript, offset)

    def skills_named(self, event: HookEvent, launch: Launch) -> Sequence[str]:
        return list(claude_code_skills.named(event, launch))

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        return claude_code_skills.invoked(self.own_transcript(event), offset)

    def recall(self, transcript: str) -> Past:
        return claude_code_transcript.read_past(transcript)


class ClaudeCodeInstaller(Installer):
    program = "claude"
    hook_file_name = "settings.json"

    def settings_folder(self, environment: Environment) -> str:
        return os.path.abspath(environment.get("CLAUDE_CONFIG_DIR") or os.path.join(user_home(environment), ".claude"))

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        path = Path(environment.get("CLAUDE_CONFIG_DIR") or user_home(environment), ".claude.json")
        return McpPlace(path, {"type": "stdio", "command": program, "args": ["mcp"]})

    def permission_to_grant(self, settings: Json) -> str | None:
        permissions = settings.get("permissions")
        allowed = permissions.get("allow") if isinstance(permissions, dict) else None
        if isinstance(allowed, list) and any(str(rule).startswith("mcp__livectx") for rule in allowed):
            return None
        return "add `mcp__livectx` to `permissions.allow`"

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        return common_entries(_SUBSCRIPTIONS, command, 5)

    def other_blocking_settings(self, projects: Iterable[str]) -> Mapping[Path, Sequence[str]]:
        managed = Path(claude_code_files.MANAGED_FOLDER)
        of_organisation = (managed / "managed-settings.json", *sorted(managed.glob("managed-settings.d/*.json")))
        of_projects = (Path(root, f".claude/settings{kind}.json") for root in projects for kind in ("", ".local"))
        found = dict.fromkeys(of_projects, ("disableAllHooks",))
        return {**found, **dict.fromkeys(of_organisation, ("allowManagedHooksOnly", "disableAllHooks"))}


CLIENT = Client("claude-code", "Claude Code", ClaudeCodeConversation(), ClaudeCodeLoader(), ClaudeCodeInstaller())


def _omits_native_files(agent_type: str, launch: Launch) -> bool | None:
    """What the subagent's own definition says, or None where the project and the user have none of that name."""
    folders = [*settings_folders(launch), launch.settings]
    paths = (path for folder in folders for path in sorted(Path(folder, "agents").rglob("*.md")))
    for path in islice(paths, _MOST_AGENT_FILES):
        front = beginning_of(path).partition("\n---")[0]
        if re.search(rf"""(?m)^name:\s*["']?{re.escape(agent_type)}["']?\s*$""", front):
            return bool(_OMITS.search(front))
    return None


def _started(event: HookEvent, payload: Json, *, late: bool) -> HookEvent:
    source, age = text_at(payload, "source"), payload.get("seconds_since_last_response")
    if source == "fork":
        event = replace(event, is_fork=True, seconds_since_reply=age if isinstance(age, int | float) else None)
    if source == "compact":
        return replace(event, moment=Moment.COMPACTED, reset=Reset.BASELINE if event.agent else Reset.DISK)
    if source in ("resume", "fork"):
        return replace(event, moment=Moment.RESUME, reset=Reset.DISK_ADDED, rereads=late)
    return replace(event, reset=Reset.DISK, rereads=late)


def _ended_job(notification: re.Match[str]) -> Action:
    result = Result.SUCCEEDED if notification["status"] == "completed" else Result.FAILED
    ending = b""
    with Transcript(notification["file"] or "") as file:
        ending = file.tail(OUTPUT_CHARACTERS)
    return Action("", result, output=ending.decode(errors="replace"), job=notification["job"])


def _was_refused(call: ToolCall) -> bool:
    """Whether a hook kept a call from running, which its batch lists all the same."""
    return isinstance(call.response, str) and bool(_REFUSED.match(call.response))
