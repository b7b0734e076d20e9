"""The memory of one project or of all, a page at a time, as text for a person to read."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence

from livectx.memory import dashboard_rows as shown
from livectx.memory import notes
from livectx.memory.arrivals import arrivals, branch_handoffs, why_withheld
from livectx.memory.branches import Branch
from livectx.memory.conflicts import open_conflicts
from livectx.memory.database import Memory
from livectx.memory.excluded import Exclusions, outside
from livectx.memory.project_notes import ProjectNotes, as_entry, as_thought, replacements
from livectx.memory.projects import EVERY_PROJECT, ProjectRef, all_ids
from livectx.memory.rows import count_rows, read_meta
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED, in_sql, now
from livectx.memory.search import Filters, completed, search
from livectx.memory.versions import Row, encode

PAGE = 50
_MAIN_BRANCHES = ("main", "master", "trunk", "develop")
_ID = re.compile(r"\s*\[?(?:note\s+)?(-?[0-9]{1,18})]?\s*")
_THREAD = f"""SELECT t.id, t.name, t.description, t.status, o.name AS project, t.project_id,
        coalesce(p.updated_at, t.updated_at) AS time
    FROM {THREADS} t LEFT JOIN timeline_thread_position p ON p.thread_id = t.id
    LEFT JOIN timeline_projects o ON o.id = t.project_id"""
_NEWEST_FIRST = "ORDER BY time DESC, seq DESC"


class MemoryViews:
    """The answers to one request, about a project or else about all. Every method blocks."""

    def __init__(self, memory: Memory, project: ProjectRef | None, exclusions: Exclusions, push_notes: bool) -> None:
        self._memory, self._push_notes, self._is_of_all = memory, push_notes, project is None
        self._project = (project or ProjectRef(0, ""))._replace(exclusions=exclusions)
        with memory.reading() as connection:
            self._hidden, self._ids = exclusions.project_ids(connection), all_ids(connection, self._project)

    def projects(self, in_use: Iterable[ProjectRef]) -> list[Row]:
        """Every project once, with all its `ids`. Earlier ids are known only for the projects that are `in_use`."""
        with self._memory.reading() as connection:
            current = {number: project.id for project in in_use for number in all_ids(connection, project)}
        statement = f"""SELECT * FROM timeline_projects WHERE typeof(id) = 'integer'
            AND {outside(self._hidden, "id")} ORDER BY name, location, id"""
        found: dict[int, Row] = {}
        for row in self._memory.query(statement):
            number: int = current.get(row["id"]) or row["id"]
            ids = [*found.get(number, {}).get("ids", ()), str(row["id"])]
            if number == row["id"] or number not in found:
                found[number] = shown.texts(row | {"id": number}, "id", "name", "location", "repo_id")
            found[number]["ids"] = ids
        return list(found.values())

    def overview(self, page: int, pinned_page: int) -> Row:
        """The threads, most recently used first, and what is pinned."""
        ours = outside(self._hidden) + ("" if self._is_of_all else f" AND project_id IN ({in_sql(self._ids)})")
        threads = f"{_THREAD} WHERE {ours} ORDER BY time DESC, t.id LIMIT {PAGE} OFFSET ?"
        pinned = f"{CONTEXT} WHERE {ours} AND pinned AND {UNEXPIRED}"
        entries = f"""SELECT *, (SELECT name FROM timeline_projects WHERE id = project_id) AS project
            FROM {pinned} ORDER BY updated_at DESC, key LIMIT {PAGE} OFFSET ?"""
        counted = {"threads": f"{THREADS} WHERE {ours}", "thoughts": THOUGHTS, "pinned": pinned}
        if self._hidden or not self._is_of_all:
            counted["thoughts"] += f" WHERE thread_id IN (SELECT id FROM {THREADS} WHERE {ours})"
        with self._memory.reading() as connection:
            counts = {name: count_rows(connection, rows) for name, rows in counted.items()}
            thread_rows = connection.execute(threads, (_offset(page, counts["threads"]),))
            entry_rows = connection.execute(entries, (_offset(pinned_page, counts["pinned"]),))
            return {
                "counts": counts,
                "threads": [_thread(connection, dict(row)) for row in thread_rows],
                "pinned": [self._entry(connection, as_entry(dict(row))) for row in entry_rows],
            }

    def for_new_session(self, page: int) -> Row:
        """What a new session would get: a page of the branches' handoffs, the decisions and the pinned entries.

        The handoff without a `branch` is for every branch that has none of its own. `ids` covers all pages.
        """
        if self._project.id in self._hidden:
            return {"handoffs": [], "handoff_count": 0, "decisions": [], "pinned": [], "ids": []}
        with self._memory.reading() as connection:
            handoffs = branch_handoffs(own := ProjectNotes(connection, self._project), self._push_notes)
            # No branch has the empty name, so that stands for all the others.
            given = arrivals(own, Branch(""), now(), self._push_notes)
        handoffs.sort(key=lambda row: row["branch"] not in _MAIN_BRANCHES)
        handoffs += [given.handoff | {"branch": None}] if given.handoff else []
        return {
            "handoffs": [
                shown.thought(row) | shown.sent(notes.handoff_item(row, row["branch"]))
                for row in handoffs[_offset(page, len(handoffs)) :][:PAGE]
            ],
            "handoff_count": len(handoffs),
            "decisions": [
                shown.thought(row) | shown.sent(notes.decision_item(row, notes.SHORT_QUOTE_BYTES))
                for row in reversed(given.earlier_decisions)
            ],
            "pinned": [shown.texts(row, "key") | shown.sent(notes.pinned_item(row)) for row in given.pinned],
            "ids": [str(row["id"]) for row in (*handoffs, *given.earlier_decisions)],
        }

    def conflicts(self, resolved: Sequence[Row], node: str, teammates: Mapping[str, str]) -> tuple[int, list[Row]]:
        """Return how many conflicts are open, and the first of them together with those that were just `resolved`.

        A resolved one keeps its place, so that no other moves under the pointer. `teammates` has node names by replica.
        """
        with self._memory.reading() as connection:
            machines = {**teammates, read_meta(connection).get("replica", ""): node}
            waiting = list(self._concerning(connection, open_conflicts(connection, hidden=self._hidden)))
            listed = [*waiting[:PAGE], *self._concerning(connection, resolved)]
        listed.sort(key=lambda one: (one["table"], encode([one["key"]])))
        return len(waiting), [shown.conflict(one, machines) for one in listed]

    def thread(self, number: str, page: int) -> Row | None:
        """A thread with its thoughts, newest first. None if it is no longer there."""
        with self._memory.reading() as connection:
            found = connection.execute(f"{_THREAD} WHERE t.id = ? AND {outside(self._hidden)}", (number,)).fetchone()
            if found is None:
                return None
            about, replaced_by = _thread(connection, dict(found)), replacements(connection)
            statement = f"""SELECT h.* FROM (
                    SELECT key FROM _lx_notes WHERE thread_id = ? AND +tbl = ? {_NEWEST_FIRST} LIMIT ? OFFSET ?
                ) n CROSS JOIN {THOUGHTS} h ON h.id = n.key"""
            rows = connection.execute(statement, (number, THOUGHTS, PAGE, _offset(page, about["count"])))
            return about | {"thoughts": [self._thought(connection, as_thought(dict(row), replaced_by)) for row in rows]}

    def found(self, question: str) -> Row:
        """By an id, or by words and their beginnings. The embedding model is never loaded into the daemon.

        Thoughts and entries are in one index, so their scores can be compared.
        """
        if self._project.id in self._hidden:
            return {"thoughts": [], "context": []}
        filters = Filters(project=EVERY_PROJECT if self._is_of_all else str(self._project.id))
        results = search(self._memory, None, self._project, completed(self._memory, question), filters, PAGE)
        thoughts, entries = results["thoughts"]["results"], results["context"]["results"]
        with self._memory.reading() as connection:
            if (number := _ID.fullmatch(question)) and (named := self._with_id(connection, int(number[1]))):
                best = max((row["score"] for row in (*thoughts, *entries)), default=0)
                thoughts = [named | {"score": best + 1}, *(row for row in thoughts if row["id"] != named["id"])]
            return {
                "thoughts": [self._thought(connection, row) | {"score": row["score"]} for row in thoughts],
                "context": [self._entry(connection, row) | {"score": row["score"]} for row in entries],
            }

    def _concerning(self, connection: sqlite3.Connection, conflicts: Iterable[Row]) -> Iterator[Row]:
        """Keys are global, so the sides of one conflict can belong to different projects. Each is given its own."""
        for conflict in conflicts:
            values = [value | {"project_id": _project_of(connection, value["row"])} for value in conflict["values"]]
            owners = {value["project_id"] for value in values}
            if owners.isdisjoint(self._hidden) and (self._is_of_all or not owners.isdisjoint(self._ids)):
                yield conflict | {"values": values}

    def _with_id(self, connection: sqlite3.Connection, number: int) -> Row | None:
        """An id names one thought, so it is found whichever project is chosen."""
        row = connection.execute(f"SELECT * FROM {THOUGHTS} WHERE id = ?", (number,)).fetchone()
        if row is None or _project_of(connection, dict(row)) in self._hidden:
            return None
        return as_thought(dict(row), replacements(connection))

    def _thought(self, connection: sqlite3.Connection, row: Row) -> Row:
        withheld = why_withheld(connection, THOUGHTS, row["id"], self._push_notes)
        return shown.thought(row | {"project_id": _project_of(connection, row), "withheld": withheld})

    def _entry(self, connection: sqlite3.Connection, row: Row) -> Row:
        withheld = why_withheld(connection, CONTEXT, row["key"], self._push_notes)
        return shown.entry(row | {"withheld": withheld}) | {"pinned": row["pinned"]}


def page_of_thought(memory: Memory, thread_id: str, thought_id: str) -> int:
    """The page of a thread that has this thought, or the first if none has."""
    statement = f"""SELECT (position - 1) / {PAGE} AS page FROM (
            SELECT key, row_number() OVER ({_NEWEST_FIRST}) AS position FROM _lx_notes WHERE thread_id = ? AND +tbl = ?
        ) WHERE CAST(key AS TEXT) = ?"""
    return next((int(row["page"]) for row in memory.query(statement, thread_id, THOUGHTS, thought_id)), 0)


def _offset(page: int, count: int) -> int:
    """A page past the end is the last one."""
    return min(page, max(count - 1, 0) // PAGE) * PAGE


def _thread(connection: sqlite3.Connection, row: Row) -> Row:
    count = count_rows(connection, f"{THOUGHTS} WHERE thread_id = ?", row["id"])
    return shown.texts(row, *row) | shown.time(row["time"]) | {"count": count}


def _project_of(connection: sqlite3.Connection, note: Row) -> object:
    if note.get("project_id") is not None:
        return note["project_id"]
    statement = f"SELECT project_id FROM {THREADS} WHERE id = ?"
    return next((owner for (owner,) in connection.execute(statement, (note.get("thread_id"),))), None)
