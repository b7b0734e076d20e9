"""The memory of one project or of all, a page at a time, as text for a person to read."""

import re
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence

from livectx.memory import dashboard_rows as shown
from livectx.memory import notes
from livectx.memory.arrivals import arrivals, branch_handoffs, why_withheld
from livectx.memory.branches import Branch
from livectx.memory.conflicts import open_conflicts
from livectx.memory.database import Memory
from livectx.memory.excluded import Exclusions, outside
from livectx.memory.project_notes import as_thought, replacements
from livectx.memory.projects import EVERY_PROJECT, ProjectRef, all_ids, ids_in_sql
from livectx.memory.rows import count_rows, now
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED
from livectx.memory.search import Filters, completed, search
from livectx.memory.timeline import as_entry
from livectx.memory.versions import Row, encode

PAGE = 50
_MAIN_BRANCHES = ("main", "master", "trunk", "develop")
_ID = re.compile(r"\s*\[?(?:note\s+)?(-?[0-9]{1,18})]?\s*")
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


def overview(
    memory: Memory, project: ProjectRef | None, page: int, pinned_page: int, push_notes: bool, exclusions: Exclusions
) -> Row:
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
        counts = {name: count_rows(connection, rows) for name, rows in counted.items()}
        thread_rows = connection.execute(threads, (_offset(page, counts["threads"]),))
        entry_rows = connection.execute(entries, (_offset(pinned_page, counts["pinned"]),))
        return {
            "counts": counts,
            "threads": [_thread(connection, dict(row)) for row in thread_rows],
            "pinned": [_entry(connection, as_entry(dict(row)), push_notes) for row in entry_rows],
        }


def for_new_session(memory: Memory, project: ProjectRef, page: int, push_notes: bool, exclusions: Exclusions) -> Row:
    """What a new session would get: a page of the branches' handoffs, the decisions and the pinned entries.

    The handoff without a `branch` is for every branch that has none of its own. `ids` covers all pages.
    """
    with memory.reading() as connection:
        if project.id in exclusions.project_ids(connection):
            return {"handoffs": [], "handoff_count": 0, "decisions": [], "pinned": [], "ids": []}
        handoffs = branch_handoffs(connection, project, push_notes)
        # No branch has the empty name, so that stands for all the others.
        given = arrivals(connection, project, Branch(""), now(), push_notes)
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


def thread(memory: Memory, number: str, page: int, push_notes: bool, exclusions: Exclusions) -> Row | None:
    """A thread with its thoughts, newest first. None if it is no longer there."""
    with memory.reading() as connection:
        statement = f"{_THREAD} WHERE t.id = ? AND {outside(exclusions.project_ids(connection))}"
        if (found := connection.execute(statement, (number,)).fetchone()) is None:
            return None
        about = _thread(connection, dict(found))
        statement = f"""SELECT h.* FROM (
                SELECT key FROM _lx_notes WHERE thread_id = ? AND +tbl = ? {_NEWEST_FIRST} LIMIT ? OFFSET ?
            ) n CROSS JOIN {THOUGHTS} h ON h.id = n.key"""
        rows = connection.execute(statement, (number, THOUGHTS, PAGE, _offset(page, about["count"])))
        replaced_by = replacements(connection, None)
        thoughts = [_thought(connection, as_thought(dict(row), replaced_by), push_notes) for row in rows]
        return about | {"thoughts": thoughts}


def page_of_thought(memory: Memory, thread_id: str, thought_id: str) -> int:
    """The page of a thread that has this thought, or the first if none has."""
    statement = f"""SELECT (position - 1) / {PAGE} AS page FROM (
            SELECT key, row_number() OVER ({_NEWEST_FIRST}) AS position FROM _lx_notes WHERE thread_id = ? AND +tbl = ?
        ) WHERE CAST(key AS TEXT) = ?"""
    return next((int(row["page"]) for row in memory.query(statement, thread_id, THOUGHTS, thought_id)), 0)


def found(memory: Memory, project: ProjectRef | None, question: str, push_notes: bool, exclusions: Exclusions) -> Row:
    """By an id, or by words and their beginnings. The embedding model is never loaded into the daemon.

    Thoughts and entries are in one index, so their scores can be compared.
    """
    filters = Filters(project=str(project.id) if project else EVERY_PROJECT)
    here = (project or ProjectRef(0, ""))._replace(exclusions=exclusions)
    with memory.reading() as connection:
        if here.id in exclusions.project_ids(connection):
            return {"thoughts": [], "context": []}
    results = search(memory, None, here, completed(memory, question), filters, PAGE)
    thoughts, entries = results["thoughts"]["results"], results["context"]["results"]
    with memory.reading() as connection:
        if (number := _ID.fullmatch(question)) and (named := _with_id(connection, int(number[1]), exclusions)):
            best = max((row["score"] for row in (*thoughts, *entries)), default=0)
            thoughts = [named | {"score": best + 1}, *(row for row in thoughts if row["id"] != named["id"])]
        return {
            "thoughts": [_thought(connection, row, push_notes) | {"score": row["score"]} for row in thoughts],
            "context": [_entry(connection, row, push_notes) | {"score": row["score"]} for row in entries],
        }


def _with_id(connection: sqlite3.Connection, number: int, exclusions: Exclusions) -> Row | None:
    """An id names one thought, so it is found whichever project is chosen."""
    row = connection.execute(f"SELECT * FROM {THOUGHTS} WHERE id = ?", (number,)).fetchone()
    if row is None or _project_of(connection, dict(row)) in exclusions.project_ids(connection):
        return None
    return as_thought(dict(row), replacements(connection, None))


def _thought(connection: sqlite3.Connection, row: Row, push_notes: bool) -> Row:
    withheld = why_withheld(connection, THOUGHTS, row["id"], push_notes)
    return shown.thought(row | {"project_id": _project_of(connection, row), "withheld": withheld})


def _entry(connection: sqlite3.Connection, row: Row, push_notes: bool) -> Row:
    withheld = why_withheld(connection, CONTEXT, row["key"], push_notes)
    return shown.entry(row | {"withheld": withheld}) | {"pinned": row["pinned"]}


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


def _with_projects(connection: sqlite3.Connection, conflict: Row) -> Row:
    values = [value | {"project_id": _project_of(connection, value["row"])} for value in conflict["values"]]
    return conflict | {"values": values}


def _concerns(conflict: Row, project_ids: Collection[int] | None) -> bool:
    """Keys are global, so the sides of one conflict can belong to different projects."""
    return project_ids is None or any(value["project_id"] in project_ids for value in conflict["values"])
