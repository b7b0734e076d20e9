"""The pi coding agent's past sessions."""

import re
from collections.abc import Iterator
from functools import partial

from livectx.audit.histories.reading import converted, files, opening, step, text_of, time_of
from livectx.audit.history import PastEvent, PastSession, Skip, entries
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.clients.pi import CLIENT
from livectx.core.clients.values import Json, text_at

_VERSION = 3
_HEAD_BYTES = 200
_WANTED = re.compile(rb'"role": ?"(?:user|assistant|toolResult)"|"type": ?"compaction"')
_RAN_AND_FAILED = re.compile(r"^Command (?:exited with code|timed out|aborted|terminated)", re.MULTILINE)


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for path in files(settings_folder, "sessions/*/*.jsonl", since):
        if found := opening(path, skip, _describe):
            yield PastSession(CLIENT.name, *found, (path,))


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    path = session.paths[0]
    found = entries(path, skip, lambda line: _WANTED.search(line, 0, _HEAD_BYTES))
    return converted(path, skip, found, partial(_events_of, session.folder, {}))


def _describe(entry: Json) -> tuple[str, str]:
    if entry.get("version", 1) > _VERSION:
        raise ValueError("a newer version")
    return text_at(entry, "id"), text_at(entry, "cwd")


def _events_of(cwd: str, waiting: dict[str, ToolCall], entry: Json) -> Iterator[PastEvent]:
    """`waiting` has the calls whose result is still to come."""
    # An entry's id is short, and unique only in its file.
    time, key = time_of(entry), f"{entry['timestamp']}/{text_at(entry, 'id')}"
    if entry["type"] == "compaction":
        yield PastEvent(Moment.COMPACTED, time, cwd, key)
        return
    message = entry["message"]
    if message["role"] == "user":
        yield PastEvent(Moment.PROMPT, time, cwd, key, prompt=text_of(message, "content"))
    elif message["role"] == "assistant":
        for part in (part for part in message["content"] if part["type"] == "toolCall"):
            waiting[part["id"]] = ToolCall(text_at(part, "name"), part["arguments"], part["id"])
        if message.get("stopReason") == "stop":
            yield PastEvent(Moment.TURN_END, time, cwd, key)
    elif message["role"] == "toolResult" and (call := waiting.pop(message["toolCallId"], None)):
        for made, is_error, output in (
            *_scripted(message),
            (call, bool(message["isError"]), text_of(message, "content")),
        ):
            has_run = not is_error or bool(_RAN_AND_FAILED.search(output))
            answered = made._replace(response={"is_error": is_error, "output": output})
            yield step(CLIENT.conversation, answered, time, cwd, f"{key}/{made.id}", has_run=has_run)


def _scripted(message: Json) -> Iterator[tuple[ToolCall, bool, str]]:
    """The calls that a script has made, each with whether it failed, and its error. Long arguments are not kept."""
    for made in (message.get("nestedCalls") or {}).get("calls", ()):
        call = ToolCall(text_at(made, "name"), made.get("arguments") or {}, text_at(made, "id"))
        yield call, made["status"] != "ok", text_at(made, "error")
