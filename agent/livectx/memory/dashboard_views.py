"""The memory of one project or of all, a page at a time, as text for a person to read."""

import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence

from livectx.memory import dashboard_rows as shown
from livectx.memory.arrivals import arrivals, branches_with_handoffs
from livectx.memory.conflicts import open_conflicts
from livectx.memory.database import Memory
from livectx.memory.excluded import Exclusions, outside
from livectx.memory.project_notes import as_thought, replacements
from livectx.memory.projects import EVERY_PROJECT, ProjectRef, all_ids, ids_in_sql
from livectx.memory.rows import now
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED
from livectx.memory.search import Filters, search
from livectx.memory.timeline import as_entry
from livectx.memory.versions import Row, encode
from livectx.plumbing.errors import LivectxError

PAGE = 50
_MOST_BRANCHES = 10
_THREAD = f"""SELECT t.id, t.name, t.description, t.status, o.name AS project, t.project_id,
        coalesce(p.updated_at, t.updated_at) AS time
    FROM {THREADS} t LEFT JOIN timeline_thread_position p ON p.thread_id = t.id
    LEFT JOIN timeline_projects o ON o.id = t.project_id"""
_NEWEST_FIRST = "ORDER BY time DESC, seq DESC"


def projects(memory: Memory, in_use: Iterable[ProjectRef], exclusions: Exclusions) -> list[Row]:
    """Every project once, with all its `ids`. Earlier ids are known only for the projects that are `in_use`."""
    with memory.reading() as connection:
        current = {number: project.id for project in in_use for number in all_ids(connection, project)}
        statement = f"""SELECT * FROM timeline_projects WHERE typeof(id) = 'integer'
            AND {outside(exclusions.project_ids(connection), "id")} ORDER BY name, location, id"""
        found: dict[int, Row] = {}
        for row in map(dict, connection.execute(statement)):
            number = current.get(row["id"], row["id"])
            ids = [*found.get(number, {}).get("ids", ()), str(row["id"])]
            if number == row["id"] or number not in found:
                found[number] = shown.texts(row | {"id": number}, "id", "name", "location", "repo_id")
            found[number]["ids"] = ids
        return list(found.values())


def overview(memory: Memory, project: ProjectRef | None, page: int, pinned_page: int, exclusions: Exclusions) -> Row:
    """The threads, most recently used first, and what is pinned."""
    with memory.reading() as connection:
        hidden = exclusions.project_ids(connection)
        ours = outside(hidden) + (f" AND project_id IN ({ids_in_sql(connection, project)})" if project else "")
        threads = f"{_THREAD} WHERE {ours} ORDER BY time DESC, t.id LIMIT {PAGE} OFFSET ?"
        pinned = f"{CONTEXT} WHERE {ours} AND pinned AND {UNEXPIRED}"
        entries = f"""SELECT *, (SELECT name FROM timeline_projects WHERE id = project_id) AS project
            FROM {pinned} ORDER BY updated_at DESC, key LIMIT {PAGE} OFFSET ?"""
        thoughts = (
            f"{THOUGHTS} WHERE thread_id IN (SELECT id FROM {THREADS} WHERE {ours})" if project or hidden else THOUGHTS
        )
        counted = {"threads": f"{THREADS} WHERE {ours}", "thoughts": thoughts, "pinned": pinned}
        return {
            "counts": {name: _count(connection, rows) for name, rows in counted.items()},
            "threads": [_thread(connection, dict(row)) for row in connection.execute(threads, (page * PAGE,))],
            "pinned": [shown.entry(as_entry(dict(row))) for row in connection.execute(entries, (pinned_page * PAGE,))],
        }


def for_new_session(memory: Memory, project: ProjectRef, push_notes: bool, exclusions: Exclusions) -> Row:
    """The handoff that a new session would get on each branch, and the keys of the pinned entries that it would get.

    The handoff without a `branch` is for every branch that has none of its own.
    """
    with memory.reading() as connection:
        if project.id in exclusions.project_ids(connection):
            return {"handoffs": [], "earlier_branches": 0, "pinned_keys": []}
        branches = branches_with_handoffs(connection, project)
        # No branch has the empty name, so that stands for all the others.
        asked = [*branches[:_MOST_BRANCHES], "" if branches else None]
        given = {branch: arrivals(connection, project, branch, now(), push_notes) for branch in asked}
    handoffs = {branch: rows.branch_handoff if branch else rows.handoff for branch, rows in given.items()}
    return {
        "handoffs": [shown.thought(row | {"branch": branch or None}) for branch, row in handoffs.items() if row],
        "earlier_branches": len(branches[_MOST_BRANCHES:]),
        "pinned_keys": [shown.texts(row, "key")["key"] for row in given[asked[-1]].pinned],
    }


def conflicts(
    memory: Memory,
    project: ProjectRef | None,
    resolved: Sequence[Row],
    node: str,
    teammates: Mapping[str, str],
    exclusions: Exclusions,
) -> tuple[int, list[Row]]:
    """Return how many conflicts are open, and the first of them together with those that were just `resolved`.

    A resolved one keeps its place, so that no other moves under the pointer. `teammates` has node names by replica.
    """
    with memory.reading() as connection:
        ids = all_ids(connection, project) if project else None
        own = connection.execute("SELECT value FROM _lx_meta WHERE name = 'replica'")
        machines = {**teammates, **{replica: node for (replica,) in own}}
        found = open_conflicts(connection, hidden=exclusions.project_ids(connection))
        waiting = [one for one in found if _concerns(_with_projects(connection, one), ids)]
        done = [one for one in resolved if _concerns(_with_projects(connection, one), ids)]
        listed = sorted((*waiting[:PAGE], *done), key=lambda one: (one["table"], encode([one["key"]])))
        return len(waiting), [shown.conflict(_with_projects(connection, one), machines) for one in listed]


def thread(memory: Memory, number: str, page: int, exclusions: Exclusions) -> Row:
    """A thread with its thoughts, newest first."""
    with memory.reading() as connection:
        statement = f"{_THREAD} WHERE t.id = ? AND {outside(exclusions.project_ids(connection))}"
        if (found := connection.execute(statement, (number,)).fetchone()) is None:
            raise LivectxError("That thread is no longer in the memory; choose another.")
        statement = f"""SELECT h.* FROM (
                SELECT key FROM _lx_notes WHERE thread_id = ? AND +tbl = ? {_NEWEST_FIRST} LIMIT ? OFFSET ?
            ) n CROSS JOIN {THOUGHTS} h ON h.id = n.key"""
        rows = connection.execute(statement, (number, THOUGHTS, PAGE, page * PAGE))
        replaced_by = replacements(connection, None)
        thoughts = [shown.thought(as_thought(dict(row), replaced_by)) for row in rows]
        return _thread(connection, dict(found)) | {"thoughts": thoughts}


def page_of_thought(memory: Memory, thread_id: str, thought_id: str) -> int:
    """The page of a thread that has this thought, or the first if none has."""
    statement = f"""SELECT (position - 1) / {PAGE} AS page FROM (
            SELECT key, row_number() OVER ({_NEWEST_FIRST}) AS position FROM _lx_notes WHERE thread_id = ? AND +tbl = ?
        ) WHERE CAST(key AS TEXT) = ?"""
    return next((int(row["page"]) for row in memory.query(statement, thread_id, THOUGHTS, thought_id)), 0)


def found(memory: Memory, project: ProjectRef | None, question: str, exclusions: Exclusions) -> Row:
    """By words alone, since the embedding model is never loaded into the daemon.

    Thoughts and entries are in one index, so their scores can be compared.
    """
    filters = Filters(project=str(project.id) if project else EVERY_PROJECT)
    here = (project or ProjectRef(0, ""))._replace(exclusions=exclusions)
    with memory.reading() as connection:
        if here.id in exclusions.project_ids(connection):
            return {"thoughts": [], "context": []}
    results = search(memory, None, here, question, filters, PAGE)
    with memory.reading() as connection:

        def thought(row: Row) -> Row:
            return shown.thought(row | {"project_id": _project_of(connection, row)})

        return {
            name: [show(row) | {"score": row["score"]} for row in results[name]["results"]]
            for name, show in (("thoughts", thought), ("context", shown.entry))
        }


def _count(connection: sqlite3.Connection, rows: str, *values: object) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0])


def _thread(connection: sqlite3.Connection, row: Row) -> Row:
    count = _count(connection, f"{THOUGHTS} WHERE thread_id = ?", row["id"])
    return shown.texts(row, *row) | shown.time(row["time"]) | {"count": count}


def _project_of(connection: sqlite3.Connection, note: Row) -> object:
    if note.get("project_id") is not None:
        return note["project_id"]
    statement = f"SELECT project_id FROM {THREADS} WHERE id = ?"
    return next((owner for (owner,) in connection.execute(statement, (note.get("thread_id"),))), None)


def _with_projects(connection: sqlite3.Connection, conflict: Row) -> Row:
    values = [value | {"project_id": _project_of(connection, value["row"])} for value in conflict["values"]]
    return conflict | {"values": values}


def _concerns(conflict: Row, project_ids: Collection[int] | None) -> bool:
    """Keys are global, so the sides of one conflict can belong to different projects."""
    return project_ids is None or any(value["project_id"] in project_ids for value in conflict["values"])
