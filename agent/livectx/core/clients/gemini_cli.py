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
from livectx.core.clients.installer import Installer, McpPlace
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.native_files import Files, Loader, NativeFile, configured_names, files_in
from livectx.core.clients.payloads import common_entries, common_event
from livectx.core.clients.tools import EDIT, READ, SHELL, Tool, loading, matcher
from livectx.core.clients.transcripts import Transcript, seconds
from livectx.core.clients.values import Environment, Json, count_at, text_at, user_home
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
_MESSAGE = re.compile(
    rb'^\{"id":"([^"]+)","timestamp":"[^"]*","type":"(\w+)"(,"content":\[\{"text":"<session_context>)?', re.MULTILINE
)
_REMOVAL = b'"removeIds"'
_TOOLS = {
    "run_shell_command": SHELL,
    **dict.fromkeys(("read_file", "list_directory"), loading(READ)),
    "grep_search": READ,
    **dict.fromkeys(("write_file", "replace"), loading(EDIT)),
}


class GeminiCliConversation(Conversation):
    tools = _TOOLS
    mcp_naming = "mcp_", "_"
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
        with Transcript(event.transcript) as file:
            for entry in file.recent_entries(b'"tokens":{', _REMOVAL):
                if "removeIds" in entry.get("$patch", {}):
                    break
                if tokens := count_at(entry.get("tokens") or {}, "input"):
                    return tokens
        return None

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
        with Transcript(transcript) as file:
            return Past(seconds(text_at(file.entry_at(0), "startTime")))
        return Past()

    def read_on(self, transcript: str, offset: int | None) -> tuple[bool, int | None]:
        """Esc and a rewind remove messages too, but only the last ones, and the client's own notices."""
        with Transcript(transcript) as file:
            removals = () if offset is None else file.offsets_since(_REMOVAL, offset)
            return any(_start_of_removed_end(file, at) is None for at in removals), file.end
        return False, offset or 0

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        own, found = [one for one in sent if one.transcript == event.transcript], list[Sent]()
        with Transcript(event.transcript) as file:
            for first, at in _cuts(file, start):
                # A prompt's text is given before the prompt is written down, so all since the reply before it counts.
                last_kept = file.rfind(b'"type":"gemini"', 0, first)
                found += [one for one in own if last_kept < one.size <= at]
            for at in file.offsets_since(b'"content":"Agent execution blocked', start):
                refused = (one for one in own if one.moment == "prompt" and one.size <= at)
                found += [one for one in refused if file.find(b"<hook_context>", one.size, at) < 0]
            return found, file.end
        return [], 0


class GeminiCliLoader(Loader):
    markers = ("GEMINI.md",)

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        # `context.fileName` adds to `GEMINI.md`.
        configured = configured_names((f"{launch.folder}/.gemini", launch.settings), files)
        names = list(dict.fromkeys([*configured, "GEMINI.md"]))
        yield from (NativeFile(os.path.join(launch.settings, name), None) for name in names)
        yield from files_in(folders_down_to(launch.folder, root), names)
        yield from files_in(folders_below(launch.folder, nested), names, nested=True)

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


def _cuts(file: Transcript, start: int) -> Iterator[tuple[int, int]]:
    """Each time that the last messages were taken back: where the first of them stands, and where that is noted."""
    for at in file.offsets_since(b'{"$rewindTo"', start):
        message = text_at(file.entry_at(at), "$rewindTo")
        yield max(0, file.find(b'"id":"%b"' % message.encode())), at
    for at in file.offsets_since(_REMOVAL, start):
        if (first := _start_of_removed_end(file, at)) is not None and first < at:
            yield first, at


def _start_of_removed_end(file: Transcript, at: int) -> int | None:
    """Where the prompts and replies begin that a removal takes, if they are the last ones. With none, it is `at`."""
    removed = {str(one).encode() for one in file.entry_at(at)["$patch"]["removeIds"]}
    first, seen = at, set[bytes]()
    for offset, message in file.matches(_MESSAGE, at):
        seen.add(message[1])
        if message[2] not in (b"user", b"gemini") or message[3]:
            continue
        if message[1] in removed:
            first = min(first, offset)
        elif first < at:
            return None
    return first if removed and removed <= seen else None
