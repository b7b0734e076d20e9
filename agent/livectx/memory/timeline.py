"""Threads, thoughts and context entries."""

import sqlite3
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from livectx.memory import conflicts, project_notes
from livectx.memory.arrivals import arrivals
from livectx.memory.branches import Branch
from livectx.memory.database import Memory
from livectx.memory.excluded import outside
from livectx.memory.index import parsed
from livectx.memory.notes import handoff_text, shortened_handoff
from livectx.memory.projects import ProjectRef, all_ids, ensure, hidden_from, ids_in_sql, nearby, project_named
from livectx.memory.rows import Writer, now, stamp
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED, in_sql
from livectx.memory.versions import Row, encode
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import clip

_POSITION = "timeline_thread_position"
_MOST_SHOWN = 20


class Timeline(NamedTuple):
    memory: Memory
    here: ProjectRef
    author: str | None = None
    branch: Branch = Branch()

    def start_thread(self, name: str, description: str | None, project: str | None, parent: int | None) -> Row:
        with self.memory.writing() as writer:
            if parent is not None:
                self._one(writer.connection, THOUGHTS, parent, "memory_search finds thoughts")
            owner = ensure(writer, project_named(writer.connection, project, self.here))
            row = {"name": _filled(name, "name"), "description": description, "parent_thought_id": parent}
            thread = writer.put(THREADS, row | {"project_id": owner})
        return {"thread_id": thread["id"], "project_id": owner} | writer.outcome

    def log_thought(self, thread: int, content: str, kind: str, metadata: Mapping[str, object] | None) -> Row:
        """If the same decision still stands in the thread, that one is used again. Other thoughts may recur."""
        with self.memory.writing() as writer:
            self._one(
                writer.connection, THREADS, thread, "start one with memory_start_thread, or see memory_list_threads"
            )
            if kind == "decision" and (same := self._standing_note(writer.connection, [thread], content, kind)):
                earlier = parsed(same["metadata"])
                merged = {**(earlier if isinstance(earlier, dict) else {}), **(metadata or {})}
                # After "A", "B" and "A" again, "A" must be the latest.
                if self._has_later_decision(writer.connection, same):
                    same |= {"created_at": now()}
                thought = _write_again(writer, same | ({"metadata": encode(merged)} if metadata else {}))
                logged = {"thought_id": thought, "thread_id": thread, "type": kind}
            else:
                logged = self._log(writer, thread, _filled(content, "content"), kind, metadata)
        return logged | writer.outcome

    def note(self, text: str, kind: str, replaces: int | None) -> Row:
        """Record a note that has no thread. If the same note still stands, that one is used again."""
        text = _filled(text, "text").strip()
        with self.memory.writing() as writer:
            if replaces is not None:
                self._refuse_unless_ours(writer.connection, replaces)
            threads = project_notes.threads_of(writer.connection, self.here)
            same = self._standing_note(writer.connection, threads, text, kind)
            replaced = project_notes.replaced_ids(same) if same else []
            for old in [] if replaces is None else self._with_repeats(writer.connection, replaces):
                if old not in (*replaced, same and same["id"]):
                    replaced.append(old)
            metadata = {"replaces": replaced} if replaced else None
            if same:
                thought = _write_again(writer, same | ({"metadata": encode(metadata)} if metadata else {}))
            else:
                thread = project_notes.ensure_thread(writer, self.here)
                thought = self._log(writer, thread, text, kind, metadata)["thought_id"]
        return {"thought_id": thought, "type": kind} | writer.outcome

    def list_notes(self, kind: str | None, limit: int) -> list[Row]:
        """The project's thoughts, with or without a thread, newest first."""
        with self.memory.reading() as connection:
            statement = f"""SELECT h.* FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
                WHERE n.project_id IN ({ids_in_sql(connection, self.here)}) AND +n.tbl = '{THOUGHTS}'
                    AND n.kind IS coalesce(?, n.kind) ORDER BY n.time DESC, n.seq DESC LIMIT ?"""
            replaced_by = project_notes.replacements(connection, self.here)
            return [
                project_notes.as_thought(dict(row), replaced_by) for row in connection.execute(statement, (kind, limit))
            ]

    def handoff(self, thread: int | None, parts: Mapping[str, Sequence[str]], status: str | None) -> Row:
        """Without a thread, it belongs to the branch."""
        with self.memory.writing() as writer:
            # A search shows the id of the thread that holds the notes without one, so a model may pass it.
            if thread is None or thread in project_notes.threads_of(writer.connection, self.here):
                logged = self._hand_off_on_branch(writer, parts, status)
            else:
                logged = self._hand_off_in_thread(writer, thread, parts, status)
        return logged | writer.outcome

    def list_threads(self, status: str | None, project: int | None) -> Row:
        ids = self._own_ids() if project in (None, self.here.id) else f"{project:d}"
        scope = nearby(ids, "t.project_id") if project is None else f"t.project_id IN ({ids})"
        statement = f"""SELECT t.*, p.current_thought_id,
                (SELECT count(*) FROM {THOUGHTS} WHERE thread_id = t.id) AS thought_count,
                (SELECT count(*) FROM {THREADS} o CROSS JOIN {THOUGHTS} h ON h.id = o.parent_thought_id
                    WHERE o.parent_thought_id IS NOT NULL AND h.thread_id = t.id) AS tangent_count
            FROM {THREADS} t LEFT JOIN {_POSITION} p ON p.thread_id = t.id
            WHERE {scope} AND {self._not_hidden()} AND t.status = coalesce(?, t.status)
            ORDER BY coalesce(p.updated_at, t.updated_at) DESC"""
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
            found = conflicts.open_conflicts(
                connection, all_ids(connection, self.here), hidden_from(connection, self.here)
            )
            latest = arrivals(connection, self.here, self.branch, now(), push_notes=True)
            replaced_by = project_notes.replacements(connection, self.here)
        for thread in threads:
            if newer := replaced_by.get(thread["latest_thought_id"]):
                thread["latest_thought_replaced_by"] = newer
            thread["latest_thought"] = thread["latest_thought"] and clip(str(thread["latest_thought"]), 4000)
        project = {"id": self.here.id, "name": self.here.name}
        return {
            "project": project,
            "branch": self.branch.name,
            "handoff": latest.handoff and _in_brief(latest.handoff),
            "decisions": list(map(_in_brief, latest.earlier_decisions)),
            "active_threads": threads,
            "pinned_context": entries,
            "conflicts": found,
        }

    def set_context(self, key: str, value: Mapping[str, object], **given: object) -> Row:
        """What is not given stays as it was."""
        with self.memory.writing() as writer:
            self._take_key(writer, key)
            row = {"key": _filled(key, "key"), "value": encode(value), "project_id": ensure(writer, self.here)}
            named = {name: own for name, own in given.items() if own is not None}
            entry = writer.put(CONTEXT, row | named | {"author": self.author, "expires_at": None})
        return {"key": key, "category": entry["category"]} | writer.outcome

    def get_context(self, key: str | None, category: str | None, pinned_only: bool, days: float, limit: int) -> Row:
        if key is not None:
            statement = f"SELECT * FROM {CONTEXT} WHERE key = ? AND {UNEXPIRED} AND {self._not_hidden()}"
            for row in self.memory.query(statement, key):
                return as_entry(row)
            raise LivectxError(f"There is no entry {key!r}; leave `key` out to list them, or use memory_search.")
        scope = f"{nearby(self._own_ids())} AND {self._not_hidden()}"
        statement = f"""SELECT * FROM {CONTEXT} WHERE {scope} AND {UNEXPIRED} AND category IS coalesce(?, category)
            AND (pinned OR (NOT ? AND updated_at >= ?)) ORDER BY pinned DESC, updated_at DESC LIMIT ?"""
        rows = self.memory.query(statement, category, pinned_only, _days_ago(days), limit)
        return {"entries": list(map(as_entry, rows)), "count": len(rows)}

    def _take_key(self, writer: Writer, key: str) -> None:
        """Another project keeps its entry as `KEY@ITS_ID`, until it sets the key again."""
        own_ids = all_ids(writer.connection, self.here)
        earlier = writer.connection.execute(f"SELECT project_id FROM {CONTEXT} WHERE key = ?", (key,)).fetchone()
        if earlier and earlier[0] in (None, *own_ids):
            return
        if earlier:
            _rename_entry(writer, key, f"{key}@{earlier[0]}")
        for own in own_ids:
            _rename_entry(writer, f"{key}@{own}", key)
        # The caller is told of its own row alone.
        writer.klass, writer.warnings = None, []
        if earlier:
            writer.warnings.append(
                "This key was another project's, which keeps its entry under another key. "
                f"Keys are global, so use `project:{self.here.name}:…`."
            )

    def _own_ids(self) -> str:
        with self.memory.reading() as connection:
            return ids_in_sql(connection, self.here)

    def _not_hidden(self) -> str:
        with self.memory.reading() as connection:
            return outside(hidden_from(connection, self.here))

    def _one(self, connection: sqlite3.Connection, table: str, number: int, advice: str) -> sqlite3.Row:
        """A thread or a thought. That of an excluded project counts as not there."""
        owner = "project_id" if table == THREADS else f"(SELECT project_id FROM {THREADS} WHERE id = thread_id)"
        statement = f"SELECT * FROM {table} WHERE id = ? AND {outside(hidden_from(connection, self.here), owner)}"
        found: sqlite3.Row | None = connection.execute(statement, (number,)).fetchone()
        if found is None:
            raise LivectxError(f"There is no {table.removeprefix('timeline_')[:-1]} {number}; {advice}.")
        return found

    def _hand_off_in_thread(
        self, writer: Writer, thread: int, parts: Mapping[str, Sequence[str]], status: str | None
    ) -> Row:
        self._one(writer.connection, THREADS, thread, "leave `thread_id` out to hand off on this branch")
        logged = self._log(writer, thread, handoff_text(parts) or "Handed off.", "handoff", parts)
        if status:
            writer.connection.execute(f"UPDATE {THREADS} SET status = ? WHERE id = ?", (status, thread))
        return logged | {"status": self._one(writer.connection, THREADS, thread, "")["status"]}

    def _hand_off_on_branch(self, writer: Writer, parts: Mapping[str, Sequence[str]], status: str | None) -> Row:
        if not (text := handoff_text(parts)):
            raise LivectxError("The handoff is empty; fill in `done`, `next_steps`, `pending` or `blockers`.")
        if status:
            writer.warnings.append("`update_status` was not used, since this handoff has no thread.")
        thread, branch = project_notes.ensure_thread(writer, self.here), self.branch.name
        statement = f"""SELECT * FROM {THOUGHTS} h WHERE thread_id = ? AND thought_type = 'handoff'
            AND {project_notes.BRANCH} IS ? ORDER BY created_at DESC, rowid DESC LIMIT 1"""
        latest = writer.connection.execute(statement, (thread, branch)).fetchone()
        if latest and latest["content"] == text:
            thought = _write_again(writer, dict(latest))
        else:
            thought = self._log(writer, thread, text, "handoff", {**parts, "branch": branch})["thought_id"]
        return {"thought_id": thought, "thread_id": None, "type": "handoff", "status": None, "branch": branch}

    def _standing_note(self, connection: sqlite3.Connection, threads: list[int], text: str, kind: str) -> Row | None:
        statement = f"""SELECT * FROM {THOUGHTS} WHERE thread_id IN ({in_sql(threads)})
            AND thought_type = ? AND content = ?"""
        replaced_by = project_notes.replacements(connection, self.here)
        return next(
            (dict(row) for row in connection.execute(statement, (kind, text)) if row["id"] not in replaced_by), None
        )

    def _with_repeats(self, connection: sqlite3.Connection, thought: int) -> list[int]:
        """A session is given one of the decisions that have the same words, so replacing it must end them all."""
        statement = f"""SELECT h.id FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
            WHERE n.project_id IN ({ids_in_sql(connection, self.here)}) AND n.kind = 'decision' AND h.id != ?1
                AND h.content = (SELECT content FROM {THOUGHTS} WHERE id = ?1 AND thought_type = 'decision')"""
        return [*(number for (number,) in connection.execute(statement, (thought,))), thought]

    def _has_later_decision(self, connection: sqlite3.Connection, thought: Row) -> bool:
        statement = f"SELECT 1 FROM {THOUGHTS} WHERE thread_id = ? AND thought_type = 'decision' AND created_at > ?"
        return connection.execute(statement, (thought["thread_id"], thought["created_at"])).fetchone() is not None

    def _refuse_unless_ours(self, connection: sqlite3.Connection, thought: int) -> None:
        statement = f"""SELECT 1 FROM {THOUGHTS} h JOIN {THREADS} t ON t.id = h.thread_id
            WHERE h.id = ? AND t.project_id IN ({ids_in_sql(connection, self.here)})"""
        if connection.execute(statement, (thought,)).fetchone() is None:
            raise LivectxError(f"This project has no note {thought} to replace; search for the note to get its id.")

    def _log(self, writer: Writer, thread: int, content: str, kind: str, metadata: Mapping[str, object] | None) -> Row:
        statement = f"SELECT current_thought_id FROM {_POSITION} WHERE thread_id = ?"
        position = writer.connection.execute(statement, (thread,)).fetchone()
        row = {"thread_id": thread, "parent_thought_id": position and position[0], "content": content}
        details = {"thought_type": kind, "metadata": encode(metadata) if metadata else None, "author": self.author}
        thought = writer.put(THOUGHTS, row | details)["id"]
        writer.put(_POSITION, {"thread_id": thread, "current_thought_id": thought})
        return {"thought_id": thought, "thread_id": thread, "type": kind}


def as_entry(row: Row) -> Row:
    return row | {"value": parsed(row["value"]), "pinned": bool(row["pinned"])}


def _write_again(writer: Writer, thought: Row) -> object:
    """Returns its id. If another node wrote it, it now counts as written here too, and so arrives unasked."""
    return writer.put(THOUGHTS, thought | {"updated_at": now()})["id"]


def _in_brief(thought: Row) -> Row:
    content = clip(shortened_handoff(str(thought["content"]), 4000), 4000)
    return {"id": thought["id"], "content": content, "author": thought["author"], "created_at": thought["created_at"]}


def _filled(text: str, name: str) -> str:
    if not text.strip():
        raise LivectxError(f"`{name}` is empty; give it some text.")
    return text


def _days_ago(days: float) -> str:
    return stamp(datetime.now(UTC) - timedelta(days=min(days, 365_000)))


def _rename_entry(writer: Writer, old: str, new: str) -> None:
    writer.connection.execute(f"UPDATE OR REPLACE {CONTEXT} SET key = ? WHERE key = ?", (new, old))
    writer.settle(moving=True)
