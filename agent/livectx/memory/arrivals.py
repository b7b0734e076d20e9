"""Which notes a session gets unasked, given its project and its branch."""

import json
import sqlite3
from typing import NamedTuple

from livectx.memory.branches import Branch
from livectx.memory.project_notes import BRANCH, ProjectNotes
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, UNEXPIRED, in_sql
from livectx.memory.versions import Row

_EARLIER_DECISIONS = 5
_NEW_DECISIONS = 30
_MOST_REPEATS = 50
_PINNED = 20
_THREADS = 5


class Arrivals(NamedTuple):
    """These are the rows that a session gets. A note's `is_new` says whether it came after the session began."""

    handoff: Row | None
    """The latest on the session's branch, or else the latest that belongs to no branch. Its `branch` says which."""
    threads: list[Row]
    earlier_decisions: list[Row]
    new_decisions: list[Row]
    pinned: list[Row]


def arrivals(project: ProjectNotes, branch: Branch, since: str, push_notes: bool) -> Arrivals:
    """`since` is when the session began or was compacted, so `now()` gives what a new session would get."""
    standing = f"h.id NOT IN ({in_sql(project.replaced_by)}) AND {_may_arrive(THOUGHTS, 'h.id', push_notes)}"

    def thoughts(kind: str, limit: int, condition: str, *values: object) -> list[Row]:
        statement = f"""SELECT h.*, n.time > ?1 AS is_new FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
            WHERE {project.own("n.project_id")} AND n.kind = '{kind}' AND {condition} AND {standing}
            ORDER BY n.time DESC, n.seq DESC LIMIT {limit}"""
        return project.rows(statement, since, *values)

    def decisions(limit: int, condition: str) -> list[Row]:
        """Of those with the same words, as from several threads or teammates, only the latest counts."""
        latest: dict[object, Row] = {}
        for row in thoughts("decision", limit + _MOST_REPEATS, condition):
            latest.setdefault(row["content"], row)
        return list(latest.values())[:limit][::-1]

    without_thread = in_sql(project.threads)
    before_rename = f"n.time < (SELECT until.value FROM json_each(?3) until WHERE until.key = {BRANCH})"
    of_branch = f"+n.thread_id IN ({without_thread}) AND ({BRANCH} IS ?2 OR {before_rename})"
    on_branch = thoughts("handoff", 1, of_branch, branch.name, json.dumps(dict(branch.earlier_names)))
    on_no_branch = f"n.time <= ?1 AND (n.thread_id NOT IN ({without_thread}) OR {BRANCH} IS NULL)"
    handoffs = on_branch or thoughts("handoff", 1, on_no_branch)
    threads = f"""SELECT t.id, t.name FROM {THREADS} t LEFT JOIN timeline_thread_position p ON p.thread_id = t.id
        WHERE {project.own()} AND status IN ('active', 'paused') AND t.created_at <= ?
            AND {_may_arrive(THREADS, "t.id", push_notes)}
        ORDER BY coalesce(p.updated_at, t.updated_at) DESC LIMIT {_THREADS}"""
    pinned = f"""SELECT c.*, n.time > ? AS is_new FROM _lx_notes n CROSS JOIN {CONTEXT} c ON c.key = n.key
        WHERE {project.own("n.project_id")} AND n.kind = 'pinned' AND {UNEXPIRED}
            AND {_may_arrive(CONTEXT, "c.key", push_notes)}
        ORDER BY n.time DESC LIMIT {_PINNED}"""
    return Arrivals(
        handoff=handoffs[0] | {"branch": branch.name if on_branch else None} if handoffs else None,
        threads=project.rows(threads, since),
        earlier_decisions=decisions(_EARLIER_DECISIONS, "n.time <= ?1"),
        new_decisions=decisions(_NEW_DECISIONS, "n.time > ?1"),
        pinned=project.rows(pinned, since),
    )


def forgotten(project: ProjectNotes) -> dict[str, str]:
    """When each of a project's notes was forgotten, by its name, the latest first."""
    statement = f"SELECT name, time FROM _lx_forgotten WHERE {project.own()} ORDER BY time DESC, name"
    return dict(project.connection.execute(statement).fetchall())


def branch_handoffs(project: ProjectNotes, push_notes: bool) -> list[Row]:
    """The latest handoff of every branch that has one, with its `branch`. The newest comes first."""
    statement = f"""SELECT h.*, branch FROM (
            SELECT h.id, n.time, n.seq, {BRANCH} AS branch,
                row_number() OVER (PARTITION BY {BRANCH} ORDER BY n.time DESC, n.seq DESC) AS position
            FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
            WHERE {project.own("n.project_id")} AND n.kind = 'handoff' AND +n.thread_id IN ({in_sql(project.threads)})
                AND h.id NOT IN ({in_sql(project.replaced_by)}) AND {_may_arrive(THOUGHTS, "h.id", push_notes)}
        ) CROSS JOIN {THOUGHTS} h USING (id)
        WHERE position = 1 AND typeof(branch) = 'text' ORDER BY time DESC, seq DESC"""
    return project.rows(statement)


def why_withheld(connection: sqlite3.Connection, table: str, key: object, push_notes: bool) -> str | None:
    """Why a note arrives in no session, however new it is: `credential`, `teammate`, or None if it may."""
    statement = f"SELECT {_may_arrive(table, '?1', True)}, {_may_arrive(table, '?1', push_notes)}"
    is_plain, may_arrive = connection.execute(statement, (key,)).fetchone()
    return None if may_arrive else "teammate" if is_plain else "credential"


def _may_arrive(table: str, key: str, push_notes: bool) -> str:
    """Not with a credential in it, and from another node only if the user wants that."""
    row = f"tbl = '{table}' AND key = json_array({key})"
    plain = f"NOT EXISTS (SELECT 1 FROM _lx_local WHERE {row} AND credential NOT NULL)"
    remote = f"EXISTS (SELECT 1 FROM _lx_versions WHERE {row} AND remote AND content NOT NULL)"
    return plain if push_notes else f"{plain} AND NOT {remote}"
