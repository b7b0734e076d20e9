"""The notes of excluded projects, which stay in the memory and are given to nobody."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from livectx.core.project import recorded_ids
from livectx.core.settings.exclusion import is_excluded
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS, in_sql
from livectx.plumbing.errors import LivectxError

_IN_THREADS = f"thread_id IN (SELECT id FROM {THREADS} WHERE project_id IN (IDS))"
# Those that are found through their thread come before the threads.
_ROWS_OF_PROJECTS = {
    THOUGHTS: _IN_THREADS,
    "timeline_thread_position": _IN_THREADS,
    THREADS: "project_id IN (IDS)",
    CONTEXT: "project_id IN (IDS)",
    "infra_sessions": "iif(json_valid(metadata), json_extract(metadata, '$.project_id'), NULL) IN (IDS)",
    "timeline_projects": "id IN (IDS)",
}


class Exclusions(NamedTuple):
    """The folders that livectx keeps out of, and its `data` folder, which knows the repositories that are there."""

    exclude: tuple[str, ...] = ()
    off: frozenset[str] = frozenset()
    data: Path | None = None

    def has(self, folder: str) -> bool:
        return is_excluded(folder, self.exclude, self.off)

    def project_ids(self, connection: sqlite3.Connection) -> frozenset[int]:
        """A project's row names only the first clone that wrote to it, which may be a teammate's."""
        if not (self.exclude or self.off):
            return frozenset()
        recorded = recorded_ids.by_repository(self.data) if self.data else ()
        repo_ids = {
            one for folder, ids in recorded if folder == recorded_ids.EXCLUDED or self.has(folder) for one in ids
        }
        rows = connection.execute("SELECT id, repo_id, location FROM timeline_projects WHERE typeof(id) = 'integer'")
        return frozenset(
            number
            for number, repo_id, location in rows
            if repo_id in repo_ids or (location and self.has(str(location)))
        )


def outside(hidden: Collection[int], column: str = "project_id") -> str:
    """A condition that holds for all but what belongs to those projects."""
    return f"({column} IS NULL OR {column} NOT IN ({in_sql(hidden)}))" if hidden else "1"


@contextmanager
def taken_out(connection: sqlite3.Connection, hidden: Collection[int]) -> Iterator[None]:
    """In a write transaction, remove the rows of those projects, and put them back unchanged afterwards.

    A model's SQL can be worded in too many ways to be filtered. If it fails, the transaction's end puts them back.
    """
    removed = {}
    for table, condition in _ROWS_OF_PROJECTS.items() if hidden else ():
        statement = f"DELETE FROM {table} WHERE {condition.replace('IDS', in_sql(hidden))} RETURNING *"
        removed[table] = connection.execute(statement).fetchall()
    connection.execute("DELETE FROM _lx_dirty")
    yield
    (last_change,) = connection.execute("SELECT coalesce(max(rowid), 0) FROM _lx_dirty").fetchone()
    try:
        for table, rows in removed.items():
            if rows:
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    except sqlite3.IntegrityError:
        raise LivectxError("That key belongs to an excluded project; use another.") from None
    connection.execute("DELETE FROM _lx_dirty WHERE rowid > ?", (last_change,))
