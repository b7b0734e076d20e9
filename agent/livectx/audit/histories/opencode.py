"""OpenCode's past sessions, which are in one SQLite database. A subagent is a session that names its parent."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from livectx.audit.histories.reading import converted, files, in_order, step
from livectx.audit.history import MOST_LINE_BYTES, PastEvent, PastSession, Skip
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.clients.opencode.client import CLIENT
from livectx.core.clients.values import Json, text_at

_SESSIONS = "SELECT id, directory FROM session WHERE parent_id IS NULL AND time_updated >= ? ORDER BY time_created"
_SUBAGENTS = """
    WITH RECURSIVE family(id) AS (SELECT ?1 UNION SELECT session.id FROM session, family WHERE parent_id = family.id)
    SELECT id FROM family WHERE id != ?1
"""
# What is past the limit comes as NULL, which is an entry of an unknown shape.
_PARTS = """
    SELECT iif(length(message.data) < ?2, message.data, NULL), iif(length(part.data) < ?2, part.data, NULL)
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ?1 AND part.data NOT LIKE '{"type":"reasoning"%'
    ORDER BY message.time_created, message.id, part.id
"""


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for path in files(_data_folder(settings_folder), "opencode*.db"):
        for session, folder in _rows(path, skip, _SESSIONS, since * 1000):
            if isinstance(folder, str) and os.path.isabs(folder):
                yield PastSession(CLIENT.name, str(session), folder, (path,))
            else:
                skip(path, "has a session without a folder")


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    path = session.paths[0]

    def read(member: str, skip: Skip) -> Iterator[PastEvent]:
        rows = _rows(path, skip, _PARTS, member, MOST_LINE_BYTES)
        return converted(path, skip, rows, partial(_events_of, session.folder, member != session.id))

    return in_order([session.id, *(row[0] for row in _rows(path, skip, _SUBAGENTS, session.id))], read, skip)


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


def _events_of(folder: str, is_subagent: bool, row: tuple[Any, ...]) -> Iterator[PastEvent]:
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
