"""Claude Code's transcripts: one for each conversation in `projects/FOLDER/`, and one for each of its subagents."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from livectx.audit.histories.reading import UNKNOWN_FORMAT, converted, files, in_order, text_of, time_of
from livectx.audit.history import PastEvent, PastSession, Skip, entries, entry_in, lines
from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.claude_code.client import CLIENT, NOTIFICATION
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.tools import POWERSHELL, SHELL
from livectx.core.clients.values import text_at
from livectx.text.json_text import Json
from livectx.text.shell.results import OUTPUT_CHARACTERS

_MOST_OPENING_LINES = 200
# An entry's long text comes after its role, so the start of a line tells whether it is worth parsing.
_HEAD_BYTES = 600
_OF_NO_INTEREST = re.compile(rb'"type":"(?:api-request|call-started|progress|file-history|text"|thinking")')
_ANSWERED_CALL = re.compile(rb'"tool_use_id":"([\w-]+)"')
# The replay holds on to some results that it has not read yet.
_LONGEST_UNREAD_RESULT = 256 * 1024
_BOOKKEEPING = ("summary", "file-history-snapshot")
_HAS_RUN = re.compile(r"(?:Error: )?Exit code|Command (?:timed out|was aborted|failed)")
_WAS_STOPPED = re.compile(
    r"(?s).{0,200}(?:doesn't want to|was rejected|requested permissions|[Pp]ermission.{0,200}denied|requires approval"
    r"|hook error|[Hh]ook.{0,80}(?:denied|blocked)|was blocked|livectx: this call|<tool_use_error>|Cancelled)"
)
_JOB = re.compile(r"Command running in background with ID: ([\w-]+)")
_AFTER_A_CALL = HookEvent(Moment.STEP, "PostToolUse", "", "", "")


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for folder in sorted(glob.glob(f"{glob.escape(settings_folder)}/projects/*/")):
        openings = {path: _opening(path) for path in files(folder, "*.jsonl", since)}
        usual_cwd = next(filter(None, (text_at(one, "cwd") for one in openings.values())), "")
        # Older versions keep a subagent's transcript beside its parent's.
        beside = {
            path: text_at(one, "sessionId") for path, one in openings.items() if "/agent-" in path[len(folder) - 1 :]
        }
        for path in (path for path in openings if path not in beside):
            name = os.path.basename(path).removesuffix(".jsonl")
            own = files(f"{folder}{name}/subagents", "*.jsonl")
            subagents = (*own, *(one for one in beside if beside[one] == name))
            if cwd := text_at(openings[path], "cwd") or usual_cwd:
                yield PastSession(CLIENT.name, name, cwd, (path, *subagents))
            elif any(entry.get("type") not in _BOOKKEEPING for entry in _first_entries(path, skip)):
                skip(path, "does not say in which folder it ran")


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    return in_order(session.paths, _events, skip)


def _first_entries(path: str, skip: Skip) -> Iterator[Json]:
    return islice(entries(path, skip), _MOST_OPENING_LINES)


def _opening(path: str) -> Json:
    return next((entry for entry in _first_entries(path, lambda *_: None) if text_at(entry, "cwd")), {})


def _is_wanted(line: bytes) -> bool:
    head = line[:_HEAD_BYTES]
    if b'"role":"user"' in head or b'"queued_command"' in head:
        return not head.startswith(b'{"type":"api-request')
    # Older versions put a reply's text and its calls into one entry.
    return b'"tool_use"' in line or not _OF_NO_INTEREST.search(head)


def _events(path: str, skip: Skip) -> Iterator[PastEvent]:
    transcript = _Transcript(path, skip)
    yield from converted(path, skip, lines(path, skip, _is_wanted), transcript.events_in)
    yield from transcript.last_events()


class _Transcript:
    """Follows one file. The end of a turn is not written down, so it comes before the next prompt, or at the end."""

    def __init__(self, path: str, skip: Skip) -> None:
        self._path, self._skip = path, skip
        self._waiting: dict[str, tuple[ToolCall, Json]] = {}
        """The calls whose result is still to come, each with its entry."""
        self._last_step: PastEvent | None = None
        self._kinds: set[object] = set()

    def events_in(self, line: bytes) -> list[PastEvent]:
        if self._waiting and (call_id := self._only_call_answered(line)):
            return [self._answered(call_id, partial(self._with_result_in, line))]
        if (entry := entry_in(line, self._path, self._skip)) is None:
            return []
        self._kinds.add(kind := entry.get("type"))
        if kind == "attachment":
            return self._events_of_text(text_at(entry["attachment"], "prompt"), entry)
        found = list[PastEvent]()
        for block in _blocks(entry) if kind in ("user", "assistant") else ():
            if block["type"] == "tool_use":
                self._waiting[block["id"]] = ToolCall(str(block["name"]), dict(block["input"]), block["id"]), entry
            elif block["type"] == "tool_result" and block["tool_use_id"] in self._waiting:
                found.append(_with_result(self._answered(block["tool_use_id"], None), block, entry))
            elif block["type"] == "text" and kind == "user":
                found += self._events_of_text(block["text"], entry)
        return found

    def last_events(self) -> list[PastEvent]:
        if self._kinds.difference(_BOOKKEEPING) and self._kinds.isdisjoint(("user", "assistant", "attachment")):
            self._skip(self._path, UNKNOWN_FORMAT)
        return [] if self._waiting else self._turn_end()

    def _only_call_answered(self, line: bytes) -> str | None:
        """Tell, without parsing it, whether a line holds the result of just one call."""
        found = len(line) <= _LONGEST_UNREAD_RESULT and line.endswith(b"}\n") and _ANSWERED_CALL.search(line)
        if not found or (call_id := found[1].decode()) not in self._waiting:
            return None
        return None if len(self._waiting) > 1 and b'"tool_use_id"' in line[found.end() :] else call_id

    def _answered(self, call_id: str, read_result: Callable[[PastEvent], PastEvent] | None) -> PastEvent:
        call, entry = self._waiting.pop(call_id)
        key, cwd, branch = f"{call_id} {entry['timestamp']}", text_at(entry, "cwd"), text_at(entry, "gitBranch")
        event = PastEvent(Moment.STEP, time_of(entry), cwd, key, branch, call=call, read_result=read_result)
        self._last_step = None if entry.get("isSidechain") else event
        return event

    def _with_result_in(self, line: bytes, event: PastEvent) -> PastEvent:
        event = event._replace(result=Result.NOT_RUN_YET, read_result=None)

        def read(entry: Json) -> list[PastEvent]:
            return [_with_result(event, block, entry) for block in _blocks(entry) if block["type"] == "tool_result"]

        found = filter(None, [entry_in(line, self._path, self._skip)])
        return next(converted(self._path, self._skip, found, read), event)

    def _events_of_text(self, text: str, entry: Json) -> list[PastEvent]:
        event = PastEvent(Moment.PROMPT, time_of(entry), text_at(entry, "cwd"), branch=text_at(entry, "gitBranch"))
        if text.startswith("<task-notification>"):
            ended = [_end_of_job(event, one["job"], one["status"]) for one in NOTIFICATION.finditer(text)]
            self._last_step = ended[-1] if ended and not entry.get("isSidechain") else self._last_step
            return ended
        if entry["type"] == "attachment" or any(map(entry.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            return []
        before, self._last_step = [] if text.startswith("[Request interrupted") else self._turn_end(), None
        return [*before, event._replace(prompt=text[:100])]

    def _turn_end(self) -> list[PastEvent]:
        last = self._last_step
        return [PastEvent(Moment.TURN_END, last.time, last.cwd, f"{last.key} end", last.branch)] if last else []


def _blocks(entry: Json) -> list[Json]:
    content = entry["message"]["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _end_of_job(event: PastEvent, job: str, status: str) -> PastEvent:
    result = Result.SUCCEEDED if status == "completed" else Result.FAILED
    return event._replace(moment=Moment.STEP, key=job, result=result, job=job)


def _with_result(asked: PastEvent, block: Json, entry: Json) -> PastEvent:
    assert asked.call
    text = text_of(block, "content")
    conversation, output = CLIENT.conversation, text[-OUTPUT_CHARACTERS:]
    if block.get("is_error"):
        was_stopped = entry.get("toolDenialKind") or (not _HAS_RUN.match(text) and _WAS_STOPPED.match(text))
        return asked._replace(result=Result.NOT_RUN_YET if was_stopped else Result.FAILED, output=output)
    if (tool := conversation.tools.get(asked.call.name)) not in (SHELL, POWERSHELL):
        return asked._replace(result=Result.SUCCEEDED, creates=text.startswith("File created"))
    # A subagent's transcript has only the text.
    job, response = _JOB.match(text), entry.get("toolUseResult")
    call = asked.call._replace(
        response=response if isinstance(response, dict) else {"stdout": "", "taskId": job and job[1]}
    )
    return asked._replace(
        result=conversation.result(call, tool, _AFTER_A_CALL), output=output, job=conversation.job(call)
    )
