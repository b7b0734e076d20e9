"""Qwen Code. Its payloads have Claude Code's shape, and its tools have nearly Gemini CLI's names.

After a compaction or `/clear` it keeps the old text of its files, so their changes are sent again.

Text that is given at `SessionStart` goes into the system prompt. So it is there for the request that follows an
automatic compaction, which waits for no hook that takes text.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Response
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.native_files import Files, Loader, NativeFile, configured_names, files_in, is_markdown_name
from livectx.core.clients.payloads import common_entries, common_event
from livectx.core.clients.tools import EDIT, READ, SHELL, Tool, loading, matcher
from livectx.core.clients.transcripts import Transcript
from livectx.core.clients.values import Environment, Json, count_at, folder_named_by, text_at
from livectx.core.rules.front_matter import FrontMatter, read_fields, split_at_dashes, usable_globs
from livectx.core.rules.model import SKILL_FILE, Launch
from livectx.text.imports import find_bare_imports
from livectx.text.paths import folders_down_to

_NAMES = ("QWEN.md", "AGENTS.md")
_MOMENTS = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PostToolBatch": Moment.STEP,
    "PostCompact": Moment.COMPACTED,
    "SubagentStop": Moment.END,
    "SessionEnd": Moment.END,
}
_TOOL_MOMENTS = {"PreToolUse": Moment.BEFORE_TOOL, "PostToolUse": Moment.STEP, "PostToolUseFailure": Moment.STEP}
_STARTS = {
    "startup": (Moment.START, Reset.DISK),
    "clear": (Moment.START, Reset.PREDECESSOR),
    # It does not save what the main agent was given after tools, so a resume loses deliveries as a compaction does.
    "resume": (Moment.COMPACTED, Reset.DISK),
    # `PostCompact` has come before, so all is sent again, and takes the place of the last such text.
    "compact": (Moment.START, None),
}
_SKILL = re.compile(r"Base directory for this skill: (?P<folder>/.*)\n.*\n\n(?P<text>(?s:.*))")
# It adds these lines after a command's output, so the last of them are its own.
_EXIT_CODE = re.compile(r"^Exit Code: (.*)\nSignal: .*\nProcess Group PGID: ", re.MULTILINE)
_ENDING_CHARACTERS = 4000
_COMPACTION = b'"subtype":"chat_compression"'
_TOOLS = {
    **dict.fromkeys(("run_shell_command", "monitor"), SHELL),
    "read_file": loading(READ),
    "grep_search": READ,
    **dict.fromkeys(("write_file", "edit", "notebook_edit"), loading(EDIT)),
}


class QwenCodeConversation(Conversation):
    tools = _TOOLS
    reloads_scoped = False
    reads_scoped_at_start = True
    # In print mode it reports each command of one reply as a batch of its own.
    marks_batches = False
    can_ask = True
    compaction_mark = _COMPACTION

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        moments = _MOMENTS | _TOOL_MOMENTS | {"Stop": Moment.TURN_END}
        if (event := common_event(payload, moments, environment.get("QWEN_PROJECT_DIR", ""))) is None:
            return None
        if event.agent and not event.agent_type:
            # Tool events leave out a subagent's type. Its id is the type, a hyphen, and the id of the call for it.
            event = replace(event, agent_type=event.agent.rpartition("-")[0] or event.agent)
        if event.name == "SessionStart":
            start = _STARTS.get(text_at(payload, "source"))
            return replace(event, moment=start[0], reset=start[1]) if start else None
        if event.name == "PostCompact":
            return replace(event, reset=Reset.BASELINE, takes_text=False)
        if event.name == "UserPromptSubmit":
            follows_tools = not event.prompt and "submitted_prompt" not in payload
            return replace(event, moment=Moment.STEP) if follows_tools else event
        if event.name == "PostToolBatch":
            # Text that is given here joins a tool's result, which Qwen Code may clear later to save room. So the
            # main agent waits for the `UserPromptSubmit` that follows. A subagent has none.
            calls = tuple(call for call in event.calls if _was_started(call))
            return replace(event, calls=calls, ends_batch=True, takes_text=bool(event.agent))
        return replace(event, takes_text=False, reported_tokens=count_at(payload, "input_tokens") or None)

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        if event.name == "PostToolUseFailure" or call.response_fields.get("error"):
            return Result.FAILED
        if tool is not SHELL:
            return Result.SUCCEEDED
        # It counts status 1 of `grep` and the like as a success, and a command in the background has no status yet.
        codes = _EXIT_CODE.findall(text_at(call.response_fields, "llmContent")[-_ENDING_CHARACTERS:])
        if not codes or call.given.get("is_background"):
            return Result.RUNNING
        return Result.SUCCEEDED if codes[-1] == "0" else Result.FAILED

    def reply(self, event: HookEvent, response: Response) -> Json:
        """It shows a hook's message only at the end of a turn."""
        return super().reply(event, response if event.moment is Moment.TURN_END else response._replace(receipt=None))

    def takes_reminders(self, event: HookEvent) -> bool:
        return event.can_be_answered or event.name in ("PostToolUse", "PostToolUseFailure")

    def context_tokens(self, event: HookEvent) -> int | None:
        if event.agent or event.reported_tokens:
            return None if event.agent else event.reported_tokens
        with Transcript(event.transcript) as file:
            for entry in file.recent_entries(b'"usageMetadata":{', _COMPACTION):
                if entry.get("subtype") == "chat_compression":
                    break
                if tokens := count_at(entry.get("usageMetadata") or {}, "promptTokenCount"):
                    return tokens
        return None

    def own_transcript(self, event: HookEvent) -> str:
        return "" if event.agent else event.transcript

    def subagent_reset(self, agent_type: str, launch: Launch) -> Reset:
        return Reset.PARENT_BASELINE

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        """The result of its tool has the skill's folder and text."""
        responses = (call.response_fields for call in event.calls if call.name == "skill")
        parts = (part for response in responses for part in response.get("response_parts", ()))
        results = (part.get("functionResponse", {}).get("response", {}) for part in parts)
        skills = filter(None, (_SKILL.match(text_at(result, "output")) for result in results))
        return {f"{skill['folder']}/{SKILL_FILE}": skill["text"] for skill in skills}, offset

    def recall(self, transcript: str) -> Past:
        with Transcript(transcript) as file:
            return Past(file.time_at(0), file.time_at(file.rfind(_COMPACTION)))
        return Past()


class QwenCodeLoader(Loader):
    markers = ()
    other_names = _NAMES

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        # `context.fileName` takes the place of the usual names.
        names = configured_names((f"{launch.folder}/.qwen", launch.settings), files) or _NAMES
        yield from (NativeFile(os.path.join(launch.settings, name), None) for name in names)
        in_repository = files.is_work_tree(root)
        # It looks one folder above a repository, and without one as far as the folder above the user's home.
        top = os.path.dirname(root if in_repository else os.path.expanduser("~"))
        yield from files_in((folder for folder in folders_down_to(launch.folder, top) if folder != "/"), names)
        base = root if in_repository else launch.folder
        if in_repository:
            yield NativeFile(os.path.join(root, ".qwen/QWEN.local.md"), root)
        for folder, owner in ((launch.settings, None), (os.path.join(base, ".qwen"), base)):
            for path in files.walk(os.path.join(folder, "rules"), is_markdown_name, owner):
                yield NativeFile(path, owner, glob_base=base)

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        fields, body = split_at_dashes(text) if file.glob_base else ([], text)
        globs, faults = usable_globs(read_fields(fields).get("paths", []))
        return FrontMatter(globs=globs, faults=tuple(faults)), body

    def imports(self, text: str) -> tuple[str, ...]:
        return find_bare_imports(text)

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        # It does not expand the imports of a file in a `rules` folder.
        rule_folders = (f"{launch.settings}/rules/", "/.qwen/rules/")
        return not any(folder in importer for importer in file.importers for folder in rule_folders)


class QwenCodeInstaller(Installer):
    program = "qwen"
    hook_file_name = "settings.json"
    allows_comments = True
    advice = "restart any running Qwen Code"
    command_suffix = " start=SessionStart start=PostCompact first=UserPromptSubmit env=QWEN_HOME env=QWEN_PROJECT_DIR"

    def settings_folder(self, environment: Environment) -> str:
        return folder_named_by(environment, "QWEN_HOME", "~/.qwen")

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(self.hook_file(environment), {"command": program, "args": ["mcp"]}, comments=True)

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        of_tools = {name: matcher(_TOOLS, "mcp__.*", with_reads=name == "PreToolUse") for name in _TOOL_MOMENTS}
        matchers = {"SessionStart": "|".join(_STARTS), **of_tools, "Stop": None}
        return common_entries(dict.fromkeys(_MOMENTS) | matchers, command, 5)


CLIENT = Client("qwen-code", "Qwen Code", QwenCodeConversation(), QwenCodeLoader(), QwenCodeInstaller())


def _was_started(call: ToolCall) -> bool:
    """A batch also lists the calls that were refused."""
    return call.response_fields.get("execution_status") != "not_started"
