"""Threads, thoughts and context entries."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from livectx.memory.arrivals import arrivals
from livectx.memory.branches import Branch
from livectx.memory.conflicts import open_conflicts
from livectx.memory.database import Memory
from livectx.memory.excluded import outside
from livectx.memory.notes import handoff_text, shortened_handoff
from livectx.memory.project_notes import BRANCH, ProjectNotes, as_entry, as_thought, ensure_thread, replaced_ids
from livectx.memory.projects import ProjectRef, ensure, project_named
from livectx.memory.rows import Writer, count_rows
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED, in_sql, now, stamp
from livectx.memory.versions import Row, encode, parsed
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
        with self._writing() as (writer, notes):
            if parent is not None:
                _one(notes, THOUGHTS, parent, "memory_search finds thoughts")
            owner = ensure(writer, project_named(writer.connection, project, self.here))
            row = {"name": _filled(name, "name"), "description": description, "parent_thought_id": parent}
            thread = writer.put(THREADS, row | {"project_id": owner})
        return {"thread_id": thread["id"], "project_id": owner} | writer.outcome

    def log_thought(self, thread: int, content: str, kind: str, metadata: Mapping[str, object] | None) -> Row:
        """If the same decision still stands in the thread, that one is used again. Other thoughts may recur."""
        with self._writing() as (writer, notes):
            _one(notes, THREADS, thread, "start one with memory_start_thread, or see memory_list_threads")
            if kind == "decision" and (same := _standing_note(notes, [thread], content, kind)):
                earlier = parsed(same["metadata"])
                merged = {**(earlier if isinstance(earlier, dict) else {}), **(metadata or {})}
                # After "A", "B" and "A" again, "A" must be the latest.
                later = f"{THOUGHTS} WHERE thread_id = ? AND thought_type = 'decision' AND created_at > ?"
                if count_rows(writer.connection, later, thread, same["created_at"]):
                    same |= {"created_at": now()}
                thought = _write_again(writer, same, merged if metadata else None)
            else:
                thought = self._log(writer, thread, _filled(content, "content"), kind, metadata)
        return {"thought_id": thought, "thread_id": thread, "type": kind} | writer.outcome

    def note(self, text: str, kind: str, replaces: int | None) -> Row:
        """Record a note that has no thread. If the same note still stands, that one is used again."""
        text = _filled(text, "text").strip()
        with self._writing() as (writer, notes):
            same = _standing_note(notes, notes.threads, text, kind)
            replaced = replaced_ids(same) if same else []
            for old in [] if replaces is None else _with_repeats(notes, replaces):
                if old not in (*replaced, same and same["id"]):
                    replaced.append(old)
            metadata = {"replaces": replaced} if replaced else None
            if same:
                thought = _write_again(writer, same, metadata)
            else:
                thought = self._log(writer, ensure_thread(writer, self.here), text, kind, metadata)
        return {"thought_id": thought, "type": kind} | writer.outcome

    def list_notes(self, kind: str | None, limit: int) -> list[Row]:
        """The project's thoughts, with or without a thread, newest first."""
        with self._reading() as notes:
            statement = f"""SELECT h.* FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
                WHERE {notes.own("n.project_id")} AND +n.tbl = '{THOUGHTS}' AND n.kind IS coalesce(?, n.kind)
                ORDER BY n.time DESC, n.seq DESC LIMIT ?"""
            return [as_thought(row, notes.replaced_by) for row in notes.rows(statement, kind, limit)]

    def handoff(self, thread: int | None, parts: Mapping[str, Sequence[str]], status: str | None) -> Row:
        """Without a thread, it belongs to the branch."""
        with self._writing() as (writer, notes):
            # A search shows the id of the thread that holds the notes without one, so a model may pass it.
            if thread is None or thread in notes.threads:
                thought = self._hand_off_on_branch(writer, parts)
                place: Row = {"thread_id": None, "status": None, "branch": self.branch.name}
                if status:
                    writer.warnings.append("`update_status` was not used, since this handoff has no thread.")
            else:
                found = _one(notes, THREADS, thread, "leave `thread_id` out to hand off on this branch")
                thought = self._log(writer, thread, handoff_text(parts) or "Handed off.", "handoff", parts)
                place = {"thread_id": thread, "status": status or found["status"]}
                if status:
                    writer.connection.execute(f"UPDATE {THREADS} SET status = ? WHERE id = ?", (status, thread))
        return {"thought_id": thought, "type": "handoff"} | place | writer.outcome

    def list_threads(self, status: str | None, project: int | None) -> Row:
        with self._reading() as notes:
            if project is None:
                chosen = notes.nearby()
            else:
                chosen = notes.own() if project == self.here.id else f"project_id = {project:d}"
            statement = f"""SELECT t.*, p.current_thought_id,
                    (SELECT count(*) FROM {THOUGHTS} WHERE thread_id = t.id) AS thought_count,
                    (SELECT count(*) FROM {THREADS} o CROSS JOIN {THOUGHTS} h ON h.id = o.parent_thought_id
                        WHERE o.parent_thought_id IS NOT NULL AND h.thread_id = t.id) AS tangent_count
                FROM {THREADS} t LEFT JOIN {_POSITION} p ON p.thread_id = t.id
                WHERE {chosen} AND {outside(notes.hidden)} AND t.status = coalesce(?, t.status)
                ORDER BY coalesce(p.updated_at, t.updated_at) DESC"""
            threads = notes.rows(statement, status)
        return {"threads": threads, "count": len(threads)}

    def whereami(self) -> Row:
        with self._reading() as notes:
            ours = f"({notes.own()} OR project_id IS NULL)"
            statement = f"""SELECT t.id, t.name, t.description, t.status, h.id AS latest_thought_id,
                    h.content AS latest_thought, h.thought_type AS latest_thought_type, h.created_at AS latest_at
                FROM {THREADS} t LEFT JOIN {_POSITION} p ON p.thread_id = t.id
                LEFT JOIN {THOUGHTS} h ON h.id = p.current_thought_id
                WHERE {ours} AND t.status IN ('active', 'paused')
                ORDER BY coalesce(h.created_at, t.created_at) DESC LIMIT 100"""
            for thread in (threads := notes.rows(statement)):
                if newer := notes.replaced_by.get(thread["latest_thought_id"]):
                    thread["latest_thought_replaced_by"] = newer
                thread["latest_thought"] = thread["latest_thought"] and clip(str(thread["latest_thought"]), 4000)
            entries = f"""SELECT * FROM {CONTEXT} WHERE {ours} AND {UNEXPIRED}
                AND (pinned OR category = 'waiting' OR updated_at >= ?)
                ORDER BY pinned DESC, category = 'waiting' DESC, updated_at DESC LIMIT {_MOST_SHOWN}"""
            latest = arrivals(notes, self.branch, now(), push_notes=True)
            return {
                "project": {"id": self.here.id, "name": self.here.name},
                "branch": self.branch.name,
                "handoff": latest.handoff and _in_brief(latest.handoff),
                "decisions": list(map(_in_brief, latest.earlier_decisions)),
                "active_threads": threads,
                "pinned_context": list(map(as_entry, notes.rows(entries, _days_ago(7)))),
                "conflicts": open_conflicts(notes.connection, notes.ids, notes.hidden),
            }

    def set_context(self, key: str, value: Mapping[str, object], **given: object) -> Row:
        """What is not given stays as it was."""
        with self._writing() as (writer, notes):
            self._take_key(writer, key, notes.ids)
            row = {"key": _filled(key, "key"), "value": encode(value), "project_id": ensure(writer, self.here)}
            named = {name: own for name, own in given.items() if own is not None}
            entry = writer.put(CONTEXT, row | named | {"author": self.author, "expires_at": None})
        return {"key": key, "category": entry["category"]} | writer.outcome

    def get_context(self, key: str | None, category: str | None, pinned_only: bool, days: float, limit: int) -> Row:
        with self._reading() as notes:
            entries = f"SELECT * FROM {CONTEXT} WHERE {UNEXPIRED} AND {outside(notes.hidden)}"
            if key is not None:
                for row in notes.rows(f"{entries} AND key = ?", key):
                    return as_entry(row)
                raise LivectxError(f"There is no entry {key!r}; leave `key` out to list them, or use memory_search.")
            statement = f"""{entries} AND {notes.nearby()} AND category IS coalesce(?, category)
                AND (pinned OR (NOT ? AND updated_at >= ?)) ORDER BY pinned DESC, updated_at DESC LIMIT ?"""
            rows = notes.rows(statement, category, pinned_only, _days_ago(days), limit)
        return {"entries": list(map(as_entry, rows)), "count": len(rows)}

    @contextmanager
    def _reading(self) -> Iterator[ProjectNotes]:
        with self.memory.reading() as connection:
            yield ProjectNotes(connection, self.here)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Writer, ProjectNotes]]:
        with self.memory.writing() as writer:
            yield writer, ProjectNotes(writer.connection, self.here)

    def _take_key(self, writer: Writer, key: str, own_ids: Sequence[int]) -> None:
        """Another project keeps its entry as `KEY@ITS_ID`, until it sets the key again."""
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

    def _hand_off_on_branch(self, writer: Writer, parts: Mapping[str, Sequence[str]]) -> object:
        if not (text := handoff_text(parts)):
            raise LivectxError("The handoff is empty; fill in `done`, `next_steps`, `pending` or `blockers`.")
        thread = ensure_thread(writer, self.here)
        statement = f"""SELECT * FROM {THOUGHTS} h WHERE thread_id = ? AND thought_type = 'handoff'
            AND {BRANCH} IS ? ORDER BY created_at DESC, rowid DESC LIMIT 1"""
        latest = writer.connection.execute(statement, (thread, self.branch.name)).fetchone()
        if latest and latest["content"] == text:
            return _write_again(writer, dict(latest), None)
        return self._log(writer, thread, text, "handoff", {**parts, "branch": self.branch.name})

    def _log(self, writer: Writer, thread: int, text: str, kind: str, metadata: Mapping[str, object] | None) -> object:
        """Add a thought at the thread's position, and return its id."""
        statement = f"SELECT current_thought_id FROM {_POSITION} WHERE thread_id = ?"
        position = writer.connection.execute(statement, (thread,)).fetchone()
        row = {"thread_id": thread, "parent_thought_id": position and position[0], "content": text}
        details = {"thought_type": kind, "metadata": encode(metadata) if metadata else None, "author": self.author}
        thought = writer.put(THOUGHTS, row | details)["id"]
        writer.put(_POSITION, {"thread_id": thread, "current_thought_id": thought})
        return thought


def _one(notes: ProjectNotes, table: str, number: int, advice: str) -> Row:
    """A thread or a thought. That of an excluded project counts as not there."""
    owner = "project_id" if table == THREADS else f"(SELECT project_id FROM {THREADS} WHERE id = thread_id)"
    for found in notes.rows(f"SELECT * FROM {table} WHERE id = ? AND {outside(notes.hidden, owner)}", number):
        return found
    raise LivectxError(f"There is no {table.removeprefix('timeline_')[:-1]} {number}; {advice}.")


def _standing_note(notes: ProjectNotes, threads: list[int], text: str, kind: str) -> Row | None:
    statement = f"SELECT * FROM {THOUGHTS} WHERE thread_id IN ({in_sql(threads)}) AND thought_type = ? AND content = ?"
    return next((row for row in notes.rows(statement, kind, text) if row["id"] not in notes.replaced_by), None)


def _with_repeats(notes: ProjectNotes, thought: int) -> list[int]:
    """A session is given one of the decisions that have the same words, so replacing it must end them all."""
    statement = f"SELECT 1 FROM {THOUGHTS} h JOIN {THREADS} t ON t.id = h.thread_id WHERE h.id = ? AND {notes.own()}"
    if not notes.rows(statement, thought):
        raise LivectxError(f"This project has no note {thought} to replace; search for the note to get its id.")
    statement = f"""SELECT h.id FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
        WHERE {notes.own("n.project_id")} AND n.kind = 'decision' AND h.id != ?1
            AND h.content = (SELECT content FROM {THOUGHTS} WHERE id = ?1 AND thought_type = 'decision')"""
    return [*(row["id"] for row in notes.rows(statement, thought)), thought]


def _write_again(writer: Writer, thought: Row, metadata: Mapping[str, object] | None) -> object:
    """Returns its id. If another node wrote it, it now counts as written here too, and so arrives unasked."""
    changed = {"updated_at": now()} | ({"metadata": encode(metadata)} if metadata else {})
    return writer.put(THOUGHTS, thought | changed)["id"]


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
