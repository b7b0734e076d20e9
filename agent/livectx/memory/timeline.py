"""Threads, thoughts and context entries."""

import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from livectx.errors import LivectxError
from livectx.memory import conflicts
from livectx.memory.database import Memory
from livectx.memory.index import parsed
from livectx.memory.projects import ProjectRef, all_ids, ensure, ids_in_sql, nearby, project_named
from livectx.memory.rows import Writer, stamp
from livectx.memory.schema import AS_STAMP, CONTEXT, NOW, THOUGHTS, THREADS
from livectx.memory.versions import Row, encode
from livectx.text.measure import clip

UNEXPIRED = f"(expires_at IS NULL OR {AS_STAMP.format('expires_at')} > {NOW})"
_POSITION = "timeline_thread_position"
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Timeline:
    """The timeline reads and writes threads, thoughts and context entries for one author in one project."""

    memory: Memory
    here: ProjectRef
    author: str | None = None

    def start_thread(self, name: str, description: str | None, project: str | None, parent: int | None) -> Row:
        with self.memory.writing() as writer:
            if parent is not None:
                _one(writer.connection, THOUGHTS, parent, "memory_search finds thoughts")
            owner = ensure(writer, project_named(writer.connection, project, self.here))
            row = {"name": _filled(name, "name"), "description": description, "parent_thought_id": parent}
            thread = writer.put(THREADS, row | {"project_id": owner})
        return {"thread_id": thread["id"], "project_id": owner} | writer.outcome

    def log_thought(self, thread: int, content: str, kind: str, metadata: Mapping[str, object] | None) -> Row:
        with self.memory.writing() as writer:
            logged = self._log(writer, thread, _filled(content, "content"), kind, metadata)
        return logged | writer.outcome

    def handoff(self, thread: int, parts: Mapping[str, Sequence[str]], status: str | None) -> Row:
        lines = [f"{name.replace('_', ' ').capitalize()}: {'; '.join(own)}" for name, own in parts.items() if own]
        with self.memory.writing() as writer:
            logged = self._log(writer, thread, "\n".join(lines) or "Handed off.", "handoff", parts)
            if status:
                writer.connection.execute(f"UPDATE {THREADS} SET status = ? WHERE id = ?", (status, thread))
            status = _one(writer.connection, THREADS, thread, "")["status"]
        return logged | {"status": status} | writer.outcome

    def list_threads(self, status: str | None, project: int | None) -> Row:
        ids = self._own_ids() if project in (None, self.here.id) else f"{project:d}"
        scope = nearby(ids, "t.project_id") if project is None else f"t.project_id IN ({ids})"
        statement = f"""SELECT t.*, p.current_thought_id,
                (SELECT count(*) FROM {THOUGHTS} WHERE thread_id = t.id) AS thought_count,
                (SELECT count(*) FROM {THREADS} o CROSS JOIN {THOUGHTS} h ON h.id = o.parent_thought_id
                    WHERE o.parent_thought_id IS NOT NULL AND h.thread_id = t.id) AS tangent_count
            FROM {THREADS} t LEFT JOIN {_POSITION} p ON p.thread_id = t.id
            WHERE {scope} AND t.status = coalesce(?, t.status) ORDER BY coalesce(p.updated_at, t.updated_at) DESC"""
        threads = self.memory.query(statement, status)
        return {"threads": threads, "count": len(threads)}

    def whereami(self) -> Row:
        with self.memory.reading() as connection:
            ours = f"(project_id IN ({ids_in_sql(connection, self.here)}) OR project_id IS NULL)"
            statement = f"""SELECT t.id, t.name, t.description, t.status, h.id AS latest_thought_id,
                    h.content AS latest_thought, h.thought_type AS latest_thought_type, h.created_at AS latest_at
                FROM {THREADS} t LEFT JOIN {_POSITION} p ON p.thread_id = t.id
                LEFT JOIN {THOUGHTS} h ON h.id = p.current_thought_id
                WHERE {ours} AND t.status IN ('active', 'paused')
                ORDER BY coalesce(h.created_at, t.created_at) DESC LIMIT 100"""
            threads = [dict(row) for row in connection.execute(statement)]
            statement = f"""SELECT * FROM {CONTEXT} WHERE {ours} AND {UNEXPIRED}
                AND (pinned OR category = 'waiting' OR updated_at >= ?)
                ORDER BY pinned DESC, category = 'waiting' DESC, updated_at DESC LIMIT {_MOST_SHOWN}"""
            entries = [as_entry(dict(row)) for row in connection.execute(statement, (_days_ago(7),))]
            found = conflicts.open_conflicts(connection, all_ids(connection, self.here))
        for thread in threads:
            thread["latest_thought"] = thread["latest_thought"] and clip(str(thread["latest_thought"]), 4000)
        project = {"id": self.here.id, "name": self.here.name}
        return {"project": project, "active_threads": threads, "pinned_context": entries, "conflicts": found}

    def set_context(self, key: str, value: Mapping[str, object], **given: object) -> Row:
        """What is not given stays as it was."""
        with self.memory.writing() as writer:
            statement = f"SELECT project_id FROM {CONTEXT} WHERE key = ?"
            earlier = writer.connection.execute(statement, (key,)).fetchone()
            if earlier and earlier[0] not in (None, *all_ids(writer.connection, self.here)):
                prefix = f"project:{self.here.name}"
                writer.warnings.append(f"This replaced another project's entry; keys are global, so use `{prefix}:…`.")
                # Its label and its pin were the other project's too.
                writer.connection.execute(f"DELETE FROM {CONTEXT} WHERE key = ?", (key,))
            row = {"key": _filled(key, "key"), "value": encode(value), "project_id": ensure(writer, self.here)}
            named = {name: own for name, own in given.items() if own is not None}
            entry = writer.put(CONTEXT, row | named | {"author": self.author, "expires_at": None})
        return {"key": key, "category": entry["category"]} | writer.outcome

    def get_context(self, key: str | None, category: str | None, pinned_only: bool, days: float, limit: int) -> Row:
        if key is not None:
            for row in self.memory.query(f"SELECT * FROM {CONTEXT} WHERE key = ? AND {UNEXPIRED}", key):
                return as_entry(row)
            raise LivectxError(f"There is no entry {key!r}; leave `key` out to list them, or use memory_search.")
        scope = nearby(self._own_ids())
        statement = f"""SELECT * FROM {CONTEXT} WHERE {scope} AND {UNEXPIRED} AND category IS coalesce(?, category)
            AND (pinned OR (NOT ? AND updated_at >= ?)) ORDER BY pinned DESC, updated_at DESC LIMIT ?"""
        rows = self.memory.query(statement, category, pinned_only, _days_ago(days), limit)
        return {"entries": list(map(as_entry, rows)), "count": len(rows)}

    def _own_ids(self) -> str:
        with self.memory.reading() as connection:
            return ids_in_sql(connection, self.here)

    def _log(self, writer: Writer, thread: int, content: str, kind: str, metadata: Mapping[str, object] | None) -> Row:
        _one(writer.connection, THREADS, thread, "start one with memory_start_thread, or see memory_list_threads")
        statement = f"SELECT current_thought_id FROM {_POSITION} WHERE thread_id = ?"
        position = writer.connection.execute(statement, (thread,)).fetchone()
        row = {"thread_id": thread, "parent_thought_id": position and position[0], "content": content}
        details = {"thought_type": kind, "metadata": encode(metadata) if metadata else None, "author": self.author}
        thought = writer.put(THOUGHTS, row | details)["id"]
        writer.put(_POSITION, {"thread_id": thread, "current_thought_id": thought})
        return {"thought_id": thought, "thread_id": thread, "type": kind}


def forget(memory: Memory, name: str) -> str:
    """Remove a context entry by its key, or else a thought by its id. Returns what it was."""
    with memory.writing() as writer:
        # The words must linger neither in the file's free pages nor in the search index.
        writer.connection.execute("PRAGMA secure_delete = ON").fetchall()
        forgotten = _delete(writer.connection, name)
        writer.settle()
        writer.connection.execute("INSERT INTO _lx_text (_lx_text) VALUES ('optimize')")
    return forgotten


def _delete(connection: sqlite3.Connection, name: str) -> str:
    if connection.execute(f"DELETE FROM {CONTEXT} WHERE key = ?", (name,)).rowcount:
        return f"the entry {name!r}"
    statement = f"DELETE FROM {THOUGHTS} WHERE id = ? RETURNING id, parent_thought_id"
    for thought, parent in connection.execute(statement, (name,)).fetchall():
        for table, column in ((THOUGHTS, "parent"), (THREADS, "parent"), (_POSITION, "current")):
            link = f"{column}_thought_id"
            connection.execute(f"UPDATE {table} SET {link} = ? WHERE {link} = ?", (parent, thought))
        return f"thought {thought}"
    raise LivectxError(f"No context entry or thought is called {name!r}; `livectx recall` shows keys and ids.")


def as_entry(row: Row) -> Row:
    return row | {"value": parsed(row["value"]), "pinned": bool(row["pinned"])}


def _one(connection: sqlite3.Connection, table: str, number: int, advice: str) -> sqlite3.Row:
    found: sqlite3.Row | None = connection.execute(f"SELECT * FROM {table} WHERE id = ?", (number,)).fetchone()
    if found is None:
        raise LivectxError(f"There is no {table.removeprefix('timeline_')[:-1]} {number}; {advice}.")
    return found


def _filled(text: str, name: str) -> str:
    if not text.strip():
        raise LivectxError(f"`{name}` is empty; give it some text.")
    return text


def _days_ago(days: float) -> str:
    return stamp(datetime.now(UTC) - timedelta(days=min(days, 365_000)))
