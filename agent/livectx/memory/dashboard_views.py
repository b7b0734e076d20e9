"""The memory of all projects, a page at a time, as text for a person to read."""

import sqlite3
from datetime import UTC, datetime

from livectx.errors import LivectxError
from livectx.memory.conflicts import open_conflicts
from livectx.memory.database import Memory
from livectx.memory.projects import EVERY_PROJECT, ProjectRef
from livectx.memory.rows import stamp
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS
from livectx.memory.search import Filters, search
from livectx.memory.timeline import UNEXPIRED
from livectx.memory.versions import Row, encode
from livectx.text.measure import clip

PAGE = 50
_MOST_TEXT_BYTES = 8000
_THREAD = f"""SELECT t.id, t.name, t.description, t.status, o.name AS project,
        coalesce(p.updated_at, t.updated_at) AS time
    FROM {THREADS} t LEFT JOIN timeline_thread_position p ON p.thread_id = t.id
    LEFT JOIN timeline_projects o ON o.id = t.project_id"""


def overview(memory: Memory, page: int, pinned_page: int) -> Row:
    """The threads, most recently used first, and what is pinned or in conflict."""
    with memory.reading() as connection:
        threads = connection.execute(f"{_THREAD} ORDER BY time DESC, t.id LIMIT ? OFFSET ?", (PAGE, page * PAGE))
        pinned = f"""SELECT *, (SELECT name FROM timeline_projects WHERE id = project_id) AS project FROM {CONTEXT}
            WHERE pinned AND {UNEXPIRED} ORDER BY updated_at DESC, key LIMIT {PAGE} OFFSET ?"""
        conflicts = open_conflicts(connection)
        return {
            "counts": {
                name: _count(connection, table) for name, table in (("threads", THREADS), ("thoughts", THOUGHTS))
            }
            | {"pinned": _count(connection, f"{CONTEXT} WHERE pinned AND {UNEXPIRED}"), "conflicts": len(conflicts)},
            "threads": [_thread(connection, dict(row)) for row in threads.fetchall()],
            "pinned": [_entry(dict(row)) for row in connection.execute(pinned, (pinned_page * PAGE,))],
            "conflicts": list(map(_conflict, conflicts[:PAGE])),
        }


def thread(memory: Memory, number: str, page: int) -> Row:
    """A thread with its thoughts, newest first."""
    with memory.reading() as connection:
        if (found := connection.execute(f"{_THREAD} WHERE t.id = ?", (number,)).fetchone()) is None:
            raise LivectxError("That thread is no longer in the memory; choose another.")
        statement = f"""SELECT h.* FROM (
                SELECT key FROM _lx_notes WHERE thread_id = ? AND +tbl = ? ORDER BY time DESC, seq DESC LIMIT ? OFFSET ?
            ) n CROSS JOIN {THOUGHTS} h ON h.id = n.key"""
        rows = connection.execute(statement, (number, THOUGHTS, PAGE, page * PAGE))
        return _thread(connection, dict(found)) | {"thoughts": [_thought(dict(row)) for row in rows]}


def found(memory: Memory, question: str) -> Row:
    """By words alone, since the embedding model is never loaded into the daemon."""
    results = search(memory, None, ProjectRef(0, ""), question, Filters(project=EVERY_PROJECT), PAGE)
    return {
        "thoughts": list(map(_thought, results["thoughts"]["results"])),
        "context": list(map(_entry, results["context"]["results"])),
    }


def _count(connection: sqlite3.Connection, rows: str, *values: object) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0])


def _thread(connection: sqlite3.Connection, row: Row) -> Row:
    return (
        _texts(row, *row)
        | _time(row["time"])
        | {"count": _count(connection, f"{THOUGHTS} WHERE thread_id = ?", row["id"])}
    )


def _thought(row: Row) -> Row:
    return _texts(row, "id", "thread_id", "content", "thought_type", "author") | _time(row["created_at"])


def _entry(row: Row) -> Row:
    return _texts(row, "key", "label", "project", "value") | _time(row["updated_at"])


def _conflict(conflict: Row) -> Row:
    values = [
        _texts(value, "value", "time", "replica") | _texts(value["row"], "author") for value in conflict["values"]
    ]
    return {
        "key": str(conflict["key"]),
        "kind": "entry" if conflict["table"] == CONTEXT else "decision",
        "values": values,
    }


def _time(value: object) -> Row:
    """One without a zone is in UTC, as SQLite writes it."""
    try:
        moment = datetime.fromisoformat(str(value))
        return {"time": stamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))}
    except (ValueError, OverflowError):
        return {"time": None}


def _texts(row: Row, *names: str) -> Row:
    """SQL can put anything into a column, and a browser would round a large id."""
    values = ((name, row.get(name)) for name in names)
    return {n: None if v is None else clip(v if isinstance(v, str) else encode(v), _MOST_TEXT_BYTES) for n, v in values}
