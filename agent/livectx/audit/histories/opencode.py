"""OpenCode's past sessions, which are in one SQLite database. A subagent is a session that names its parent.

Version 2 has tables of its own in the same file, into which it copies the sessions of version 1.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from livectx.audit.histories.reading import UNKNOWN_FORMAT, converted, files, in_order, step, text_of
from livectx.audit.history import MOST_LINE_BYTES, PastEvent, PastSession, Skip
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.clients.opencode import CLIENT
from livectx.core.clients.values import Json, text_at

_TABLES = "SELECT name FROM sqlite_master WHERE name IN ('session', 'session_v2') ORDER BY name"
_SESSIONS = "SELECT id, directory FROM {table} WHERE parent_id IS NULL AND time_updated >= ? ORDER BY time_created"
_UPDATED = "SELECT time_updated FROM {table} WHERE id = ?"
_SUBAGENTS = """
    WITH RECURSIVE family(id) AS (SELECT ?1 UNION SELECT one.id FROM {table} one, family WHERE parent_id = family.id)
    SELECT id FROM family WHERE id != ?1
"""
# What is past the limit comes as NULL, which is an entry of an unknown shape.
_PARTS = """
    SELECT iif(length(message.data) < ?2, message.data, NULL), iif(length(part.data) < ?2, part.data, NULL)
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ?1 AND part.data NOT LIKE '{"type":"reasoning"%'
    ORDER BY message.time_created, message.id, part.id
"""
_MESSAGES = """
    SELECT type, iif(length(data) < ?2, data, NULL) FROM session_message
    WHERE session_id = ?1 AND type IN ('user', 'assistant', 'compaction') ORDER BY seq
"""


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for path in files(_data_folder(settings_folder), "opencode*.db"):
        found = (_rows(path, skip, _SESSIONS.format(table=table), since * 1000) for table in _tables(path, skip))
        for session, folder in dict(chain.from_iterable(found)).items():
            if isinstance(folder, str) and os.path.isabs(folder):
                yield PastSession(CLIENT.name, str(session), folder, (path,))
            else:
                skip(path, "has a session without a folder")


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    path = session.paths[0]

    def updated(table: str) -> float:
        found = _rows(path, skip, _UPDATED.format(table=table), session.id)
        return max((time for (time,) in found if isinstance(time, int | float)), default=0)

    # A session that was copied may have gone on in either version.
    table = max(_tables(path, skip), key=updated, default="session")
    query, convert = (_PARTS, _events_of_part) if table == "session" else (_MESSAGES, _events_of_message)

    def read(member: str, skip: Skip) -> Iterator[PastEvent]:
        rows = _rows(path, skip, query, member, MOST_LINE_BYTES)
        return converted(path, skip, rows, partial(convert, session.folder, member != session.id))

    subagents = _rows(path, skip, _SUBAGENTS.format(table=table), session.id)
    return in_order([session.id, *(row[0] for row in subagents)], read, skip)


def _tables(path: str, skip: Skip) -> list[str]:
    """Those that list sessions."""
    reasons = list[str]()
    tables = [name for (name,) in _rows(path, lambda _, reason: reasons.append(reason), _TABLES)]
    if not tables:
        skip(path, reasons[0] if reasons else UNKNOWN_FORMAT)
    return tables


def _data_folder(settings_folder: str) -> str:
    home, is_usual, _ = settings_folder.rpartition("/.config/opencode")
    usual = os.path.join(home if is_usual else os.path.expanduser("~"), ".local/share")
    return os.path.abspath(os.path.join(os.environ.get("XDG_DATA_HOME") or usual, "opencode"))


def _rows(path: str, skip: Skip, query: str, *values: object) -> Iterator[tuple[Any, ...]]:
    # Even to read, SQLite would make the files of a write-ahead log. They are there while OpenCode runs.
    access = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?{access}", uri=True)) as database:
            database.text_factory = partial(str, encoding="utf-8", errors="replace")
            yield from database.execute(query, values)
    except sqlite3.Error as error:
        skip(path, f"cannot be read ({getattr(error, 'sqlite_errorname', 'SQLITE_ERROR')})")


def _events_of_part(folder: str, is_subagent: bool, row: tuple[Any, ...]) -> Iterator[PastEvent]:
    """For version 1."""
    message, part = map(json.loads, row)
    cwd, times = text_at(message.get("path") or {}, "cwd") or folder, message["time"]
    # A fork gives its copies new ids, and keeps their times.
    time, key = times.get("completed", times["created"]) / 1000, f"{times['created']}/{part['type']}"
    if part["type"] == "tool":
        if part["state"]["status"] in ("completed", "error"):
            yield _step(part, cwd, key)
    elif is_subagent:
        return
    elif part["type"] == "compaction":
        yield PastEvent(Moment.COMPACTED, time, cwd, key)
    elif part["type"] == "text" and message["role"] == "user" and not part.get("synthetic"):
        yield PastEvent(Moment.PROMPT, time, cwd, f"{key}/{len(part['text'])}", prompt=text_at(part, "text"))
    elif part["type"] == "step-finish" and part.get("reason") == "stop" and not message.get("summary"):
        yield PastEvent(Moment.TURN_END, time, cwd, f"{key}/{time}")


def _step(part: Json, cwd: str, message_key: str) -> PastEvent:
    state = part["state"]
    metadata = state.get("metadata") or {}
    response = {"exit": metadata.get("exit"), "output": text_at(state, "output")}
    call = ToolCall(text_at(part, "tool"), state["input"], text_at(part, "callID"), response)
    time = state["time"]["end"] / 1000
    # A command that fails is completed too.
    has_run = state["status"] == "completed"
    event = step(CLIENT.conversation, call, time, cwd, f"{message_key}/{time}/{call.id}", has_run=has_run)
    return event._replace(creates=metadata.get("exists") is False)


def _events_of_message(folder: str, is_subagent: bool, row: tuple[Any, ...]) -> Iterator[PastEvent]:
    """For version 2."""
    kind, message = row[0], json.loads(row[1])
    times = message["time"]
    time, key = times.get("completed", times["created"]) / 1000, f"{times['created']}/{kind}"
    for part in message["content"] if kind == "assistant" else ():
        if part["type"] == "tool" and part["state"]["status"] in ("completed", "error"):
            yield from _steps(part, part["time"].get("completed", time * 1000) / 1000, folder, key)
    if is_subagent:
        return
    if kind == "user":
        yield PastEvent(Moment.PROMPT, time, folder, f"{key}/{len(message['text'])}", prompt=text_at(message, "text"))
    elif kind == "compaction" and message["status"] == "completed":
        yield PastEvent(Moment.COMPACTED, time, folder, key)
    elif message.get("finish") == "stop":
        yield PastEvent(Moment.TURN_END, time, folder, f"{key}/{time}")


def _steps(part: Json, time: float, cwd: str, message_key: str) -> Iterator[PastEvent]:
    """The calls that a script has made, if it is one, and then the call itself."""
    state, key = part["state"], f"{message_key}/{time}/{part['id']}"
    metadata = state.get("metadata") or {}
    for at, made in enumerate(metadata.get("toolCalls", ())):
        call = ToolCall(made["tool"].replace(".", "_"), made.get("input") or {}, part["id"])
        yield step(CLIENT.conversation, call, time, cwd, f"{key}/{at}", has_run=made["status"] == "completed")
    response = {"exit": metadata.get("exit"), "status": metadata.get("status"), "output": text_of(state, "content")}
    call = ToolCall(text_at(part, "name"), state["input"], part["id"], response)
    yield step(CLIENT.conversation, call, time, cwd, key, has_run=state["status"] == "completed")
