"""The part of a client that concerns a running conversation."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from livectx.core.clients.actions import Action, Result, ToolCall
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Response, Sent
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.payloads import refusal_fields
from livectx.core.clients.tools import (
    POWERSHELL,
    SHELL,
    Tool,
    as_shell_script,
    with_file_tool,
    with_mcp_tool,
    with_script,
)
from livectx.core.clients.transcripts import Transcript
from livectx.core.clients.values import Environment, Json, text_at
from livectx.core.delta.answer import ANSWER_BYTES
from livectx.core.rules.model import Launch
from livectx.text.shell.results import OUTPUT_CHARACTERS

_MOST_SPLITS = 8
_OUTPUT_KEYS = ("stdout", "stderr", "llmContent", "textResultForLlm", "output")


class Conversation(ABC):
    """Turns a client's payloads into events and responses into its replies, and reads its transcripts."""

    tools: ClassVar[Mapping[str, Tool]]
    mcp_naming: ClassVar[tuple[str, str]] = "mcp__", "__"
    """What stands before the server's name in the name of an MCP tool, and what stands after it."""
    cap: ClassVar[int] = ANSWER_BYTES
    persists: ClassVar[bool] = True
    """Whether injected text stays in the conversation. If not, the whole view is sent each time."""
    rereads_some_files: ClassVar[bool] = False
    """Whether it keeps some native files fresh by itself, which its loader marks as `live`."""
    reloads_scoped: ClassVar[bool] = True
    """Whether, after a compaction, it loads a scoped file again at the next touch."""
    reads_scoped_at_start: ClassVar[bool] = False
    """Whether a touch gives the model a scoped file as it was when the client started."""
    names_invoked_skills: ClassVar[bool] = False
    """Whether it has `skills_named`, so that its transcript tells of the same invocation a second time."""
    repeats_invoked_skills: ClassVar[bool] = False
    """Whether, after a compaction, it gives the model each skill again as that was last invoked."""
    forgets_skills_at_resume: ClassVar[bool] = False
    """Whether a resume leaves it, of those, only the ones that it has already repeated."""
    marks_batches: ClassVar[bool] = False
    """Whether it has an event that `ends_batch`."""
    starts_beside_prompt: ClassVar[bool] = False
    """Whether it runs the hooks of a start and of the first prompt at once, so that either may come first."""
    can_ask: ClassVar[bool] = False
    """Whether a hook can have it ask the user about a call. Where nobody can answer, it must then refuse the call."""
    compaction_mark: ClassVar[bytes] = b""
    """What its transcript has in the entry for a compaction, if there is also a hook for that."""

    @abstractmethod
    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        """Return None for an event of no interest, or one that is not this client's. It must not use the disk."""

    def with_actions(self, event: HookEvent, finder: PathFinder) -> HookEvent:
        """Add what the event's calls do, and the paths that it opens and names. This uses the disk."""
        actions, opened, named = list[Action](), list[str](), [*finder.in_prose(event.prompt)]
        for call in event.calls:
            actions.append(action := self.action(call, event, finder))
            named += finder.in_tool_input(call.given)
            if (tool := self.tools.get(call.name)) and tool.loads_rules and event.moment is Moment.STEP:
                opened += (use.path for use in (*action.reads, *action.changes))
        if not (actions or named):
            return event
        return replace(event, actions=tuple(actions), opened=tuple(opened), named=tuple(named))

    def action(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> Action:
        tool, action = self.tools.get(call.name), Action(call.name, Result.NOT_RUN_YET, call_id=call.id)
        if event.moment is not Moment.BEFORE_TOOL:
            output = self.output(call)[-OUTPUT_CHARACTERS:]
            action = action._replace(result=self.result(call, tool, event), output=output, job=self.job(call))
        if tool is None:
            names = self.mcp_names(call)
            return with_mcp_tool(action._replace(mcp_names=names), call, finder) if names else action
        if tool in (SHELL, POWERSHELL):
            text = text_at(call.given, "command")
            text = text if tool is SHELL else as_shell_script(text)
            return with_script(action, text, finder, self.start_folder(call, event, finder))
        return with_file_tool(action, call, tool, self.paths_of(call, finder), finder)

    def output(self, call: ToolCall) -> str:
        """What a finished command has printed."""
        if isinstance(response := call.response, dict):
            return "\n".join(text_at(response, key) for key in _OUTPUT_KEYS)
        return response if isinstance(response, str) else ""

    def job(self, call: ToolCall) -> str:
        """The id of the command in the background that a finished call has started or asked about."""
        return ""

    def mcp_names(self, call: ToolCall) -> tuple[str, ...]:
        """Each `SERVER/NAME` that the client may have joined to the name of an MCP tool; nothing for another tool."""
        prefix, separator = self.mcp_naming
        parts = call.name.removeprefix(prefix).split(separator, _MOST_SPLITS) if call.name.startswith(prefix) else []
        return tuple(f"{separator.join(parts[:at])}/{separator.join(parts[at:])}" for at in range(1, len(parts)))

    def paths_of(self, call: ToolCall, finder: PathFinder) -> Sequence[str]:
        """The path that the client takes a file tool's argument for; several if that is not certain."""
        return finder.in_path_arguments(call.given)[:1]

    @abstractmethod
    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        """What has come of a call that the event reports as finished."""

    def start_folder(self, call: ToolCall, event: HookEvent, finder: PathFinder) -> str:
        """The real path of the folder in which the call's command starts."""
        return finder.folder_of(call.given)

    def reply(self, event: HookEvent, response: Response) -> Json:
        """Return the object that the hook prints, by default in the shape that Claude Code began."""
        output: Json = {"systemMessage": response.receipt} if response.receipt else {}
        hidden = response.refusal if event.may_hide_refusal else None
        text = "\n\n".join(filter(None, (response.text, hidden)))
        # At the end of a turn, text would make Claude Code go on, and Codex would fail the hook.
        specific = {"additionalContext": text} if text and event.moment is not Moment.TURN_END else {}
        if event.moment is Moment.TURN_END:
            output |= refusal_fields(event, response)
        else:
            specific |= refusal_fields(event, response)
        return ({"hookSpecificOutput": {"hookEventName": event.name, **specific}} if specific else {}) | output

    def printed(self, reply: Json) -> str:
        return json.dumps(reply, ensure_ascii=False)

    def takes_reminders(self, event: HookEvent) -> bool:
        """Whether text that is given in reply stays at this point of the conversation."""
        return event.can_be_answered and self.persists

    def context_tokens(self, event: HookEvent) -> int | None:
        """The size of the latest request to the model, if that is known and no compaction has followed it."""
        return event.reported_tokens

    def subagent_reset(self, agent_type: str, launch: Launch) -> Reset:
        return Reset.DISK

    def may_be_remote(self, agent_type: str, launch: Launch) -> bool:
        """Whether such a subagent may be somebody else's service, which must get no rules. This uses the disk."""
        return False

    def forked_from(self, event: HookEvent, now: float) -> str | None:
        """The id of the session that a fork is a copy of, if that can be told."""
        return None

    def sharing_files_with(self, event: HookEvent) -> Sequence[str]:
        """At a start: the ids of the sessions whose copy of the native files it gets, if their launch is the same."""
        return ()

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        """The deliveries that have left the conversation with their turn, and the `start` for the next call.

        `start` is how far the transcript has been read for this, and 0 at first.
        """
        return [], start

    def loaded_files(self, transcript: str, offset: int) -> tuple[Mapping[str, str], int]:
        """The files that the client says, after that offset, it always loads, with their texts; and the next offset."""
        return {}, offset

    def skills_named(self, event: HookEvent, launch: Launch) -> Sequence[str]:
        """The files of the skills that the event itself invokes. This uses the disk."""
        return ()

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        """The files of the skills in the transcript after that offset, with their latest texts; and the next offset."""
        return {}, offset

    def recall(self, transcript: str) -> Past:
        return Past()

    def last_compaction(self, event: HookEvent, offset: int) -> tuple[float | None, int]:
        """The time of the session's latest compaction after that offset of its transcript, and the next offset."""
        if self.compaction_mark:
            with Transcript(self.own_transcript(event)) as file:
                marks = file.offsets_since(self.compaction_mark, offset)
                own = [at for at in marks if self.is_own_entry(file.entry_at(at), event)]
                return file.time_at(max(own, default=-1)), file.end
        return None, offset

    def own_transcript(self, event: HookEvent) -> str:
        """That of the event's session, where a subagent's payloads name its parent's."""
        return event.transcript

    def is_own_entry(self, entry: Json, event: HookEvent) -> bool:
        """For a client whose subagents write into their parent's transcript."""
        return True

    def read_on(self, transcript: str, offset: int | None) -> tuple[bool, int | None]:
        """Whether the transcript shows a compaction after the offset (None for its end), and the next offset."""
        return False, offset

    def loaded_otherwise(self, transcript: str, texts: Sequence[str]) -> bool:
        """Whether the transcript shows that the project's files were not these texts when the client read them."""
        return False
