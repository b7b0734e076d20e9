"""The notes that a session gets unasked."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from livectx.memory import notes
from livectx.memory.database import Memory
from livectx.memory.projects import ProjectRef, ids_in_sql
from livectx.memory.rows import stamp
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS
from livectx.memory.timeline import UNEXPIRED
from livectx.memory.versions import Row
from livectx.problems import Problem
from livectx.rules.items import Item
from livectx.rules.model import RuleSet
from livectx.sessions.state import Session

_EARLIER_DECISIONS = 5
_NEW_DECISIONS = 30
_PINNED = 20
_THREADS = 5
_SHORT_QUOTE_BYTES = 600
_MOST_REMEMBERED = 5000


def _may_arrive(table: str, key: str, push_notes: bool) -> str:
    """Not with a credential in it, and from another node only if the user wants that."""
    row = f"tbl = '{table}' AND key = json_array({key})"
    plain = f"NOT EXISTS (SELECT 1 FROM _lx_local WHERE {row} AND credential NOT NULL)"
    remote = f"EXISTS (SELECT 1 FROM _lx_versions WHERE {row} AND remote AND content NOT NULL)"
    return plain if push_notes else f"{plain} AND NOT {remote}"


class _Found(NamedTuple):
    """This holds the notes that one reading of the memory found for a session."""

    opening: Item | None
    notes: list[tuple[Item, str | None]]
    """Each with its fingerprint, if it is newer than the session's context."""


class NoteProvider:
    """This provider supplies notes to sessions.

    While the memory is unchanged, that costs one pragma and a few `stat` calls.
    """

    def __init__(
        self,
        memory: Memory,
        project_at: Callable[[str], ProjectRef],
        written_by: Callable[[Session], Collection[str]],
        push_notes: Callable[[], bool],
    ) -> None:
        self.problem: Problem | None = None
        self._memory, self._project_at, self._written_by = memory, project_at, written_by
        self._push_notes = push_notes
        self._lock = threading.Lock()
        self._state: object = None
        self._found: dict[tuple[ProjectRef, float], _Found] = {}
        self._checked: dict[str, tuple[float, ProjectRef | None]] = {}
        """When the memory was last looked at for each root, and its project if there is a memory."""

    def provide(self, session: Session, rule_set: RuleSet, asked: float) -> Iterable[Item]:
        try:
            found = self._find_notes(session.project, max(session.began_at, session.compacted_at), asked)
        except Exception as error:
            # Rules must arrive whatever state the memory is in.
            self.problem = Problem("memory", f"cannot be read ({error}), so sessions get no notes")
            return [item for item in session.context.ledger.values() if item.topic == "memory"]
        self.problem = None
        own = self._written_by(session) if any(fingerprint for _, fingerprint in found.notes) else ()
        # It is said once, and does not follow later changes.
        opening = session.context.ledger.get(notes.OPENING) or found.opening
        items = [item for item, fingerprint in found.notes if fingerprint not in own]
        return [opening, *items] if opening and not session.key.agent else items

    def _find_notes(self, root: str, since: float, asked: float) -> _Found:
        # Hooks that come together share one look at the files.
        checked_at, project = self._checked.get(root, (-1.0, None))
        if must_check := checked_at < asked:
            checked_at, project = time.monotonic(), self._project_at(root) if self._memory.path.exists() else None
        with self._lock:
            push_notes = self._push_notes()
            if must_check:
                state = (project is not None and self._memory.revision(), push_notes)
                if state != self._state or len(self._found) + len(self._checked) > _MOST_REMEMBERED:
                    self._state, self._found, self._checked = state, {}, {}
                self._checked[root] = checked_at, project
            if project is None:
                return _Found(None, [])
            if (project, since) not in self._found:
                with self._memory.reading() as connection:
                    moment = stamp(datetime.fromtimestamp(since, UTC))
                    self._found[project, since] = _read(connection, project, moment, push_notes)
            return self._found[project, since]


def _read(connection: sqlite3.Connection, project: ProjectRef, since: str, push_notes: bool) -> _Found:
    ids = ids_in_sql(connection, project)

    def rows(statement: str, *values: object) -> list[Row]:
        return [dict(row) for row in connection.execute(statement, values)]

    def thoughts(kind: str, comparison: str, limit: int) -> list[Row]:
        statement = f"""SELECT h.* FROM _lx_notes n CROSS JOIN {THOUGHTS} h ON h.id = n.key
            WHERE n.project_id IN ({ids}) AND n.kind = ? AND n.time {comparison} ?
                AND {_may_arrive(THOUGHTS, "h.id", push_notes)}
            ORDER BY n.time DESC, n.seq DESC LIMIT ?"""
        return rows(statement, kind, since, limit)[::-1]

    threads = rows(
        f"""SELECT t.id, t.name FROM {THREADS} t LEFT JOIN timeline_thread_position p ON p.thread_id = t.id
        WHERE project_id IN ({ids}) AND status IN ('active', 'paused') AND t.created_at <= ?
            AND {_may_arrive(THREADS, "t.id", push_notes)}
        ORDER BY coalesce(p.updated_at, t.updated_at) DESC LIMIT {_THREADS}""",
        since,
    )
    pinned = rows(
        f"""SELECT c.*, n.time > ? AS is_new FROM _lx_notes n CROSS JOIN {CONTEXT} c ON c.key = n.key
        WHERE n.project_id IN ({ids}) AND n.kind = 'pinned' AND {UNEXPIRED}
            AND {_may_arrive(CONTEXT, "c.key", push_notes)}
        ORDER BY n.time DESC LIMIT {_PINNED}""",
        since,
    )
    earlier, new = thoughts("decision", "<=", _EARLIER_DECISIONS), thoughts("decision", ">", _NEW_DECISIONS)
    found: list[tuple[Item, str | None]] = [(notes.decision_item(row, _SHORT_QUOTE_BYTES), None) for row in earlier]
    found += [(notes.decision_item(row, notes.QUOTE_BYTES), notes.fingerprint(row["content"])) for row in new]
    for row in pinned:
        found.append(
            (notes.pinned_item(row), notes.fingerprint(None, row["key"], row["value"]) if row["is_new"] else None)
        )
    return _Found(notes.opening_item(next(iter(thoughts("handoff", "<=", 1)), None), threads), found)
