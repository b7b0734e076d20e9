"""Gemini CLI.

No hook reports an automatic compaction, so the transcript must. After `/clear` it keeps the old text of the project's
files. A change that came at a tool step is repeated at the next prompt, since a subagent may have got it.

No hook reports a subagent's start either, so the call that starts one stands for that, and its prompt takes the rules.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Response, Sent
from livectx.core.clients.gemini_cli import transcript as gemini_cli_transcript
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.native_files import Files, Loader, NativeFile, configured_names
from livectx.core.clients.payloads import common_entries, common_event
from livectx.core.clients.tools import EDIT, READ, SHELL, Tool, loading, matcher, split_everywhere
from livectx.core.clients.transcripts import Transcript, consult, seconds
from livectx.core.clients.values import Environment, Json, text_at, user_home
from livectx.core.rules.model import SKILL_FILE, Launch
from livectx.text.imports import find_bare_imports
from livectx.text.measure import digest
from livectx.text.paths import folders_below, folders_down_to

_MOMENTS = {
    "SessionStart": Moment.START,
    "BeforeAgent": Moment.PROMPT,
    "AfterTool": Moment.STEP,
    "PreCompress": Moment.COMPACTED,
    "SessionEnd": Moment.END,
    "BeforeTool": Moment.BEFORE_TOOL,
    "AfterAgent": Moment.TURN_END,
}
_STARTS = {"clear": (Moment.START, Reset.PREDECESSOR), "resume": (Moment.RESUME, Reset.DISK_ADDED)}
# The lines that it adds after the output of a command that has ended. The first is there only after a failure.
_ENDING = re.compile(
    r"(?P<failure>\n(?:Exit Code|Signal): .*)?(?:\nBackground PIDs: .*)?\nProcess Group PGID: \d+(?:\n</\w+>)?\s*\Z"
)
_ENDING_CHARACTERS = 2000
# It searches 50 itself, but passes over those that git ignores.
_MOST_SEARCHED_FOLDERS = 500
_SUBAGENT_TOOL = "invoke_agent"
_BUILT_IN_SUBAGENTS = ("generalist", "codebase_investigator", "cli_help")
_SKILL = re.compile(
    r"<activated_skill .*\n *<instructions>\n *(?P<text>(?s:.*))\n *</instructions>\s*"
    r"<available_resources>\n.*\n\n(?P<folder>/.*)/\n"
)
_TOOLS = {
    "run_shell_command": SHELL,
    **dict.fromkeys(("read_file", "list_directory"), loading(READ)),
    "grep_search": READ,
    **dict.fromkeys(("write_file", "replace"), loading(EDIT)),
}


class GeminiCliConversation(Conversation):
    tools = _TOOLS
    reloads_scoped = False

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        event = common_event(payload, _MOMENTS)
        if event is None:
            return None
        if event.moment is Moment.START:
            moment, reset = _STARTS.get(text_at(payload, "source"), (Moment.START, Reset.DISK))
            # Text given at the start is often lost, so it waits for the first prompt.
            return replace(event, moment=moment, reset=reset, takes_text=False)
        if event.moment is Moment.COMPACTED:
            # With any other trigger this comes before every request, and means nothing.
            is_manual = payload.get("trigger") == "manual"
            return replace(event, reset=Reset.BASELINE, takes_text=False) if is_manual else None
        if event.moment is Moment.BEFORE_TOOL and event.calls and event.calls[0].name == _SUBAGENT_TOOL:
            return _as_start_of_subagent(event, text_at(payload, "timestamp"))
        if event.moment is Moment.BEFORE_TOOL:
            # It drops text that is given before a tool.
            return replace(event, takes_text=False)
        if event.moment is Moment.TURN_END:
            # It repeats the prompt with which the turn began.
            return replace(event, prompt="")
        # A subagent's tool events look just like its parent's.
        return replace(event, uncertain=event.moment is not Moment.PROMPT)

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        response = call.response_fields
        if response.get("error"):
            return Result.FAILED
        if tool is not SHELL:
            return Result.SUCCEEDED
        # A command that was cancelled, or sent to the background, has no such ending.
        ending = _ENDING.search(text_at(response, "llmContent")[-_ENDING_CHARACTERS:])
        if ending is None or call.given.get("is_background"):
            return Result.RUNNING
        return Result.FAILED if ending["failure"] else Result.SUCCEEDED

    def mcp_names(self, call: ToolCall) -> tuple[str, ...]:
        return split_everywhere(call.name.removeprefix("mcp_"), "_") if call.name.startswith("mcp_") else ()

    def paths_of(self, call: ToolCall, finder: PathFinder) -> Sequence[str]:
        """It ignores an `@` before a path that is not there, and `replace` then looks for a path with that ending."""
        paths, word = super().paths_of(call, finder), text_at(call.given, "file_path").removeprefix("@")
        if not (word and paths) or finder.is_file(paths[0]):
            return paths
        path = finder.absolute(word)
        if call.name == "replace" and call.given.get("old_string") and not finder.is_file(path):
            return [_only_file_ending_in(word, finder.root) or path]
        return [path]

    def context_tokens(self, event: HookEvent) -> int | None:
        return consult(event.transcript, gemini_cli_transcript.context_tokens, None)

    def reply(self, event: HookEvent, response: Response) -> Json:
        if event.agent and response.text:
            given = event.calls[0].given | {"prompt": f"{event.prompt}\n\n{response.text}"}
            with_rules = {"hookSpecificOutput": {"hookEventName": event.name, "tool_input": given}}
            return super().reply(event, response._replace(text="")) | with_rules
        refusal = {"decision": "deny", "reason": response.refusal} if response.refusal else {}
        return super().reply(event, response._replace(refusal=None)) | refusal

    def subagent_reset(self, agent_type: str, launch: Launch) -> Reset:
        return Reset.PARENT_BASELINE

    def may_be_remote(self, agent_type: str, launch: Launch) -> bool:
        """A remote one has an `agent_card_url` or `agent_card_json`. So may one of an extension, which is not read."""
        naming = re.compile(rf"""\bname["']?:\s*["']?{re.escape(agent_type)}(?![\w-])""")
        definitions = list(filter(naming.search, _subagent_definitions(launch)))
        if not definitions:
            return agent_type not in _BUILT_IN_SUBAGENTS
        return any("agent_card_" in text for text in definitions)

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        """The result of its tool has the skill's text and folder."""
        results = (self.output(call) for call in event.calls if call.name == "activate_skill")
        skills = filter(None, map(_SKILL.search, results))
        return {f"{skill['folder']}/{SKILL_FILE}": skill["text"] for skill in skills}, offset

    def recall(self, transcript: str) -> Past:
        return consult(transcript, lambda found: Past(seconds(text_at(found.entry_at(0), "startTime"))), Past())

    def read_on(self, transcript: str, offset: int | None) -> tuple[bool, int | None]:
        def read(found: Transcript) -> tuple[bool, int]:
            end = found.end
            start = end if offset is None else found.resumed_at(offset)
            return gemini_cli_transcript.has_compaction(found, start, end), end

        return consult(transcript, read, (False, offset or 0))

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        own = [one for one in sent if one.transcript == event.transcript]
        return consult(event.transcript, gemini_cli_transcript.dropped, (list[Sent](), 0), own, start)


class GeminiCliLoader(Loader):
    markers = ("GEMINI.md",)

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        names = _file_names(launch, files)
        for name in names:
            yield NativeFile(os.path.join(launch.settings, name), None)
        for folder in folders_down_to(launch.folder, root):
            yield from (NativeFile(os.path.join(folder, name), folder) for name in names)
        for folder in folders_below(launch.folder, nested):
            yield from (NativeFile(os.path.join(folder, name), folder, folder) for name in names)

    def imports(self, text: str) -> tuple[str, ...]:
        return find_bare_imports(text)


class GeminiCliInstaller(Installer):
    program = "gemini"
    hook_file_name = "settings.json"
    allows_comments = True
    advice = "restart any running Gemini CLI; it runs hooks only in folders that you have trusted"

    def settings_folder(self, environment: Environment) -> str:
        return os.path.abspath(os.path.join(environment.get("GEMINI_CLI_HOME") or user_home(environment), ".gemini"))

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(self.hook_file(environment), {"command": program, "args": ["mcp"]}, comments=True)

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        matchers = {"PreCompress": "manual", "BeforeTool": matcher(_TOOLS, f"{_SUBAGENT_TOOL}|mcp_.*")}
        # Its timeout is in milliseconds.
        return common_entries(dict.fromkeys(_MOMENTS) | matchers, command, 5000)

    def disabling_setting(self, settings: Json) -> str | None:
        config = settings.get("hooksConfig")
        return "hooksConfig.enabled" if isinstance(config, dict) and config.get("enabled") is False else None


CLIENT = Client("gemini-cli", "Gemini CLI", GeminiCliConversation(), GeminiCliLoader(), GeminiCliInstaller())


def _as_start_of_subagent(event: HookEvent, called_at: str) -> HookEvent | None:
    """It is that session's only event, since the later ones look like its parent's."""
    kind, prompt = (text_at(event.calls[0].given, key) for key in ("agent_name", "prompt"))
    if not (kind and prompt):
        return None
    agent = digest(called_at, kind, prompt)
    # The transcript is the parent's, and what it tells did not happen to the subagent.
    return replace(event, moment=Moment.START, agent=agent, agent_type=kind, prompt=prompt, transcript="", last=True)


def _subagent_definitions(launch: Launch) -> Iterator[str]:
    for folder in (f"{launch.folder}/.gemini", launch.settings):
        for path in Path(folder, "agents").glob("[!_]*.md"):
            with suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    yield path.read_text(encoding="utf-8", errors="replace")


def _only_file_ending_in(ending: str, root: str) -> str | None:
    folders, found = [root], list[str]()
    for folder in islice(folders, _MOST_SEARCHED_FOLDERS):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name not in (".git", "node_modules"):
                    folders.append(entry.path)
                elif entry.name == os.path.basename(ending) and entry.path.endswith(ending):
                    found.append(entry.path)
    return found[0] if len(found) == 1 else None


def _file_names(launch: Launch, files: Files) -> list[str]:
    """`context.fileName`, from the project's settings or else the user's. It adds to `GEMINI.md`."""
    names = configured_names((f"{launch.folder}/.gemini", launch.settings), files)
    return list(dict.fromkeys([*names, "GEMINI.md"]))
