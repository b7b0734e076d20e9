"""What the readers of the clients' transcripts have in common."""

import glob
import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from operator import attrgetter
from typing import TypeVar

from livectx.audit.history import PastEvent, Skip, entries
from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.tools import SHELL, ToolKind
from livectx.core.clients.values import Json, text_at
from livectx.text.shell.results import OUTPUT_CHARACTERS

UNKNOWN_FORMAT = "is in a format that this livectx does not know"
_Entry = TypeVar("_Entry")
# How Gemini CLI, Qwen Code and Copilot CLI say that a file is new.
_CREATED = ("Successfully created", "Created file")
_SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


def files(folder: str, pattern: str, since: float = 0) -> Iterator[str]:
    """Yield those that match below the folder, are not empty, and were written to since that time."""
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), pattern))):
        try:
            found = os.stat(path)
        except OSError:
            continue
        if found.st_size and found.st_mtime >= since:
            yield path


def opening(path: str, skip: Skip, describe: Callable[[Json], tuple[str, str]]) -> tuple[str, str] | None:
    """The session's id and folder, which `describe` takes from the first entry. It raises if it does not know that."""
    reasons = list[str]()
    first = next(entries(path, lambda _, reason: reasons.append(reason)), {})
    with suppress(*_SHAPE_ERRORS):
        session, folder = describe(first)
        if session and os.path.isabs(folder):
            return session, folder
    skip(path, reasons[0] if reasons else UNKNOWN_FORMAT)
    return None


def converted(
    path: str, skip: Skip, found: Iterable[_Entry], convert: Callable[[_Entry], Iterable[PastEvent]]
) -> Iterator[PastEvent]:
    """Yield the events of each entry. One that does not have the shape which `convert` expects costs only itself."""
    for entry in found:
        try:
            yield from convert(entry)
        except _SHAPE_ERRORS:
            skip(path, "has an entry of an unknown shape")


def in_order(
    sources: Iterable[str], read: Callable[[str, Skip], Iterator[PastEvent]], skip: Skip
) -> Iterator[PastEvent]:
    """Merge a conversation and its subagents by time. There may be hundreds, so each is open only for its own time."""

    def announced(source: str) -> Iterator[PastEvent]:
        start = next((event.time for event in read(source, lambda *_: None)), 0)
        yield PastEvent(Moment.NOTICE, start, "")
        yield from read(source, skip)

    first, *others = sources
    if not others:
        return read(first, skip)
    merged = heapq.merge(read(first, skip), *map(announced, others), key=attrgetter("time"))
    return (event for event in merged if event.moment is not Moment.NOTICE)


def step(conversation: Conversation, call: ToolCall, time: float, cwd: str, key: str, *, has_run: bool) -> PastEvent:
    """The event for a call whose `response` has the shape in which the client's hook gets it."""
    if not isinstance(call.given, dict) or not call.name:
        raise TypeError("not a tool call")
    event = PastEvent(Moment.STEP, time, cwd, key, call=call._replace(response=None), result=Result.NOT_RUN_YET)
    if not has_run:
        return event
    result = conversation.result(call, conversation.tools.get(call.name), HookEvent(Moment.STEP, "", "", cwd, cwd))
    output = conversation.output(call)
    creates = conversation.tools.get(call.name, SHELL).kind is ToolKind.EDIT and output.lstrip().startswith(_CREATED)
    return event._replace(
        result=result, output=output[-OUTPUT_CHARACTERS:], job=conversation.job(call), creates=creates
    )


def time_of(entry: Json) -> float:
    return datetime.fromisoformat(entry["timestamp"]).timestamp()


def text_of(holder: Json, key: str) -> str:
    """The text at a key, where it is a string or a list of parts."""
    parts = holder.get(key)
    return "\n".join(text_at(part, "text") for part in parts) if isinstance(parts, list) else text_at(holder, key)
