"""Qwen Code's past sessions. Each subagent has a file of its own."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from livectx.audit.histories.reading import converted, files, in_order, opening, step, text_of, time_of
from livectx.audit.history import PastEvent, PastSession, Skip, entries
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.clients.qwen_code import CLIENT
from livectx.core.clients.values import Json, text_at

_HEAD_BYTES = 1000
_WANTED = re.compile(rb'"type": ?"(?:user|assistant|tool_result)"|"subtype": ?"chat_compression"')
_RAN_AND_FAILED = re.compile(r"^Exit Code: |^Command timed out", re.MULTILINE)


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for path in files(settings_folder, "projects/*/chats/*.jsonl", since):
        if found := opening(path, skip, lambda entry: (text_at(entry, "sessionId"), text_at(entry, "cwd"))):
            subagents = files(os.path.join(Path(path).parents[1], "subagents", Path(path).stem), "*.jsonl")
            yield PastSession(CLIENT.name, *found, (path, *subagents))


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    def read(path: str, skip: Skip) -> Iterator[PastEvent]:
        found = entries(path, skip, lambda line: _WANTED.search(line, 0, _HEAD_BYTES))
        return converted(path, skip, found, partial(_events_of, session.folder, {}))

    return in_order(session.paths, read, skip)


def _events_of(folder: str, waiting: dict[str, ToolCall], entry: Json) -> Iterator[PastEvent]:
    """`waiting` has the calls whose result is still to come."""
    kind, time, cwd, key = entry["type"], time_of(entry), text_at(entry, "cwd") or folder, text_at(entry, "uuid")
    message = entry.get("message") or {}
    parts = message.get("parts") or ()
    calls = [part["functionCall"] for part in parts if "functionCall" in part]
    for made in calls:
        waiting[made["id"]] = ToolCall(text_at(made, "name"), made.get("args") or {}, made["id"])
    for answer in (part["functionResponse"] for part in parts if "functionResponse" in part):
        if call := waiting.pop(answer["id"], None):
            error = text_at(answer["response"], "error")
            call = call._replace(
                response={"llmContent": error or text_at(answer["response"], "output"), "error": error}
            )
            # A subagent's entries do not say whether a call was started, so the error's text has to.
            has_run = not error or bool(_RAN_AND_FAILED.search(error))
            yield step(CLIENT.conversation, call, time, cwd, f"{key}/{call.id}", has_run=has_run)
    if entry.get("isSidechain"):
        return
    if entry.get("subtype") == "chat_compression":
        yield PastEvent(Moment.COMPACTED, time, cwd, key)
    elif kind == "user" and not entry.get("subtype"):
        prompt = text_at(entry.get("systemPayload") or {}, "displayText") or text_of(message, "parts")
        yield PastEvent(Moment.PROMPT, time, cwd, key, prompt=prompt)
    elif kind == "assistant" and not calls and any(part.get("text") and not part.get("thought") for part in parts):
        yield PastEvent(Moment.TURN_END, time, cwd, key)
