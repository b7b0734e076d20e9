"""GitHub Copilot CLI. The tests in `real_clients` run it for the behaviour that is relied on here.

Of a scoped or nested file it gives the model only the name, so livectx sends the text. A `general-purpose` subagent
has its parent's files, and other kinds have none. Under `--acp` it reports the session's end after each turn.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Response, Sent
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.native_files import Files, Loader, NativeFile, files_in, is_markdown_name
from livectx.core.clients.payloads import refusal_fields, tool_calls
from livectx.core.clients.tools import EDIT, PATCH, READ, SHELL, Tool, loading, matcher
from livectx.core.clients.transcripts import Transcript, seconds
from livectx.core.clients.values import Environment, Json, count_at, text_at, user_home
from livectx.core.rules.front_matter import FrontMatter, read_front_matter
from livectx.core.rules.model import Launch
from livectx.text.imports import find_imports
from livectx.text.paths import folders_below, folders_down_to

# Its payloads do not name their event, so each is known by the first of these keys that it has.
_EVENTS = {
    "toolResult": ("postToolUse", Moment.STEP, None),
    "error": ("postToolUseFailure", Moment.STEP, None),
    "toolName": ("preToolUse", Moment.BEFORE_TOOL, None),
    "stopReason": ("agentStop", Moment.TURN_END, None),
    "agentName": ("subagentStart", Moment.START, None),
    "source": ("sessionStart", Moment.START, Reset.DISK),
    "prompt": ("userPromptSubmitted", Moment.PROMPT, None),
    "trigger": ("preCompact", Moment.COMPACTED, Reset.BASELINE),
    "reason": ("sessionEnd", Moment.END, None),
}
_SUBSCRIPTIONS = (
    "postToolUse",
    "subagentStart",
    "sessionStart",
    "userPromptSubmitted",
    "preCompact",
    "sessionEnd",
    "preToolUse",
    "postToolUseFailure",
    "agentStop",
)
# The prompt follows each start at once, and is the better place for text. What is given at `sessionStart` is lost by a
# resume. What is given at `subagentStart` becomes part of the prompt, where paths in rules would count as mentioned.
_TAKE_TEXT = ("userPromptSubmitted", "postToolUse", "postToolUseFailure")
_SHELL_ID = re.compile(r"shellId: ([\w.-]*\w)")
_EXIT_CODE = re.compile(r"<shellId: \S+ completed with exit code (-?\d+)>")
_PROJECT_FILES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")
_INSTRUCTIONS_SUFFIX = ".instructions.md"
# Its hook runs as a compaction starts, which may be long before that is complete.
_COMPACTION = b'"type":"session.compaction_start"'
_TOOLS = {
    "bash": SHELL,
    "view": loading(READ),
    "grep": READ,
    "create": loading(EDIT),
    "edit": loading(EDIT),
    "apply_patch": loading(PATCH),
}


class CopilotConversation(Conversation):
    tools = _TOOLS
    mcp_naming = "", "-"
    can_ask = True
    starts_beside_prompt = True
    repeats_invoked_skills = True
    compaction_mark = _COMPACTION

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        # In most of a subagent's events, `sessionId` is the subagent's own id.
        session, cwd = text_at(payload, "parentAgentId") or text_at(payload, "sessionId"), text_at(payload, "cwd")
        key = next((key for key in _EVENTS if key in payload), None)
        if key is None or not session or not os.path.isabs(cwd):
            return None
        name, moment, reset = _EVENTS[key]
        agent = text_at(payload, "agentId") if "parentAgentId" in payload else ""
        if name == "subagentStart" and not agent:
            return None
        usual_transcript = os.path.join(CLIENT.settings_folder(environment), "session-state", session, "events.jsonl")
        event = HookEvent(
            Moment.END if agent and moment is Moment.TURN_END else moment,
            name,
            session,
            cwd,
            cwd,
            agent=agent,
            agent_type=text_at(payload, "agentType"),
            transcript=text_at(payload, "transcriptPath") or usual_transcript,
            reset=reset,
            takes_text=name in _TAKE_TEXT,
            prompt=text_at(payload, "prompt"),
            calls=_calls(payload),
            is_continued=payload.get("stop_hook_active") is True,
        )
        if payload.get("source") == "resume":
            return replace(event, moment=Moment.RESUME, reset=Reset.DISK_ADDED)
        return event

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        response = call.response_fields
        if response.get("resultType") != "success":
            return Result.FAILED
        if tool is not SHELL and call.name != "read_bash":
            return Result.SUCCEEDED
        # A command that fails is a success too, and only the last line of its result has its status.
        found = _EXIT_CODE.fullmatch(text_at(response, "textResultForLlm").rpartition("\n")[2])
        return Result.RUNNING if found is None else Result.SUCCEEDED if found[1] == "0" else Result.FAILED

    def job(self, call: ToolCall) -> str:
        """It moves a long command to the background by itself, and the model then asks with `read_bash`."""
        if call.name not in ("bash", "read_bash"):
            return ""
        found = _SHELL_ID.search(self.output(call).rstrip().rpartition("\n")[2])
        return found[1] if found else ""

    def reply(self, event: HookEvent, response: Response) -> Json:
        receipt = {"systemMessage": response.receipt} if response.receipt else {}
        context = {"additionalContext": response.text} if response.text else {}
        return receipt | (refusal_fields(event, response) or context)

    def printed(self, reply: Json) -> str:
        """It ignores `systemMessage`, but shows the user a line of progress that comes before the reply."""
        progress = [{"type": "progress", "message": reply["systemMessage"]}] if "systemMessage" in reply else []
        return "\n".join(map(super().printed, (*progress, reply)))

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        """The tool calls of the model that writes a summary look like the conversation's, and may run beside them."""
        if at_steps := [one for one in sent if one.moment == "step"]:
            with Transcript(event.transcript) as file:
                # The conversation's own calls have another type of entry.
                calls = file.offsets_since(b'"type":"model.tool_execution"', max(start, at_steps[0].size))
                last = file.time_at(max((at for at in calls if b"livectx: " in file.line_at(at)), default=-1))
                return [one for one in at_steps if last and one.time <= last], file.end
        return [], start

    def context_tokens(self, event: HookEvent) -> int | None:
        with Transcript(event.transcript) as file:
            for entry in file.recent_entries(b'"type":"session.usage_record"', b'"type":"session.compaction_complete"'):
                if self.is_own_entry(entry, event):
                    return count_at(entry["data"].get("usage") or {}, "inputTokens") or None
        return None

    def subagent_reset(self, agent_type: str, launch: Launch) -> Reset:
        return Reset.PARENT_BASELINE if agent_type == "general-purpose" else Reset.EMPTY

    def sharing_files_with(self, event: HookEvent) -> Sequence[str]:
        """A process reads the files once, for the first prompt that it gets.

        Each session's folder has a lock that is named for its process, and a transcript once it has had a prompt.
        """
        own = Path(event.transcript).parent
        with suppress(OSError):
            for lock in own.glob("inuse.*.lock"):
                folders = (found.parent for found in own.parent.glob(f"*/{lock.name}") if found.parent != own)
                return sorted(folder.name for folder in folders if (folder / "events.jsonl").exists())
        return []

    def is_own_entry(self, entry: Json, event: HookEvent) -> bool:
        return text_at(entry, "agentId") == event.agent

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        with Transcript(event.transcript) as file:
            entries = map(file.entry_at, file.offsets_since(b'"type":"skill.invoked"', offset))
            own = (entry["data"] for entry in entries if self.is_own_entry(entry, event))
            skills = ((text_at(skill, "path"), text_at(skill, "content")) for skill in own)
            return {path: text for path, text in skills if path.startswith("/")}, file.end
        return {}, offset

    def recall(self, transcript: str) -> Past:
        with Transcript(transcript) as file:
            # A resume makes it read its files again, and a compaction does not.
            opened = max(file.rfind(mark) for mark in (b'"type":"session.start"', b'"type":"session.resume"'))
            compaction = next((entry for entry in file.recent_entries(_COMPACTION) if "agentId" not in entry), {})
            return Past(file.time_at(opened), seconds(text_at(compaction, "timestamp")))
        return Past()


class CopilotLoader(Loader):
    markers = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude")
    loads_scoped = False

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        yield NativeFile(os.path.join(launch.settings, "copilot-instructions.md"), None)
        for path in files.walk(os.path.join(launch.settings, "instructions"), _is_instructions_name, None):
            yield NativeFile(path, None, glob_base=root)
        yield from files_in(folders_down_to(launch.folder, root), _PROJECT_FILES)
        for folder in dict.fromkeys((root, launch.folder)):
            for name, wanted in ((".github/instructions", _is_instructions_name), (".claude/rules", is_markdown_name)):
                for path in files.walk(os.path.join(folder, name), wanted, folder):
                    yield NativeFile(path, folder, glob_base=folder)
        yield from files_in(folders_below(launch.folder, nested), _PROJECT_FILES, nested=True)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        if not file.glob_base:
            return super().read(text, file)
        settings, body = read_front_matter(text)
        # It loads every file that has no globs, whatever else the front matter says.
        return replace(settings, on_request=False), body

    def imports(self, text: str) -> tuple[str, ...]:
        return tuple(target for target in find_imports(text) if not target.startswith(("/", "~")))

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        return all(map(_expands_imports, file.importers))


class CopilotInstaller(Installer):
    program = "copilot"
    hook_file_name = "hooks/livectx.json"
    preamble = (("version", 1),)

    def settings_folder(self, environment: Environment) -> str:
        return os.path.abspath(environment.get("COPILOT_HOME") or os.path.join(user_home(environment), ".copilot"))

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(
            Path(self.settings_folder(environment), "mcp-config.json"),
            {"type": "local", "command": program, "args": ["mcp"], "tools": ["*"]},
        )

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        entry = {"type": "command", "bash": command, "timeoutSec": 5}
        # A `preToolUse` hook that fails denies the call. The command ends in `|| true`, so it cannot.
        # Before `task` starts a subagent, the transcript must be read for a skill that has just been loaded.
        return dict.fromkeys(_SUBSCRIPTIONS, entry) | {"preToolUse": entry | {"matcher": matcher(_TOOLS, "task|.+-.+")}}


CLIENT = Client("copilot", "Copilot CLI", CopilotConversation(), CopilotLoader(), CopilotInstaller())


def _calls(payload: Json) -> tuple[ToolCall, ...]:
    # The arguments of `apply_patch` are the patch itself.
    if payload.get("toolName") == "apply_patch" and (patch := text_at(payload, "toolArgs")):
        payload = payload | {"toolArgs": {"command": patch}}
    return tuple(call._replace(response=payload.get("toolResult")) for call in tool_calls(payload))


def _expands_imports(path: str) -> bool:
    return not (path.endswith(("/GEMINI.md", _INSTRUCTIONS_SUFFIX)) or "/.claude/rules/" in path)


def _is_instructions_name(name: str) -> bool:
    return name.endswith(_INSTRUCTIONS_SUFFIX)
