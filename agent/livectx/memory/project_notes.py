"""Which notes are a project's, and what is read from their metadata.

A thought gets its project from its thread, so each project has one thread for the notes that need none. A handoff's
branch and the notes that a note replaces are in `metadata`. That needs no new column, so earlier releases can still
share the rows.
"""

import sqlite3
from collections.abc import Sequence

from livectx.memory.projects import ProjectRef, all_ids, derived_id, ensure, hidden_from
from livectx.memory.rows import Writer
from livectx.memory.schema import THOUGHTS, THREADS, in_sql
from livectx.memory.versions import Row, parsed
from livectx.plumbing.cached import cached_property

BRANCH = "iif(json_valid(h.metadata), json_extract(h.metadata, '$.branch'), NULL)"
"""SQL for the branch of the thought `h`."""


class ProjectNotes:
    """The memory as one project sees it, during one transaction."""

    def __init__(self, connection: sqlite3.Connection, project: ProjectRef) -> None:
        self.connection, self._project = connection, project
        self.ids = all_ids(connection, project)
        self.threads = list(map(thread_of, self.ids))
        """Those that hold its notes without a thread, one for each of its ids."""

    @cached_property
    def hidden(self) -> frozenset[int]:
        return hidden_from(self.connection, self._project)

    @cached_property
    def replaced_by(self) -> dict[int, int]:
        return replacements(self.connection, self.threads)

    def own(self, column: str = "project_id") -> str:
        """A condition that holds for what belongs to this project."""
        return f"{column} IN ({in_sql(self.ids)})"

    def nearby(self, column: str = "project_id") -> str:
        """A condition that holds for all but what belongs to other repositories."""
        others = f"SELECT id FROM timeline_projects WHERE repo_id IS NOT NULL AND NOT {self.own('id')}"
        return f"({column} IS NULL OR {column} NOT IN ({others}))"

    def rows(self, statement: str, *values: object) -> list[Row]:
        return [dict(row) for row in self.connection.execute(statement, values)]


def thread_of(project_id: object) -> int:
    """It is the same on every machine, so that a team has only one."""
    return derived_id("notes", str(project_id))


def threads_of_all(connection: sqlite3.Connection) -> list[int]:
    return [thread_of(number) for (number,) in connection.execute("SELECT id FROM timeline_projects")]


def ensure_thread(writer: Writer, project: ProjectRef) -> int:
    # It is `completed` so that no release lists it among the open threads.
    row = {"id": thread_of(project.id), "name": "Notes without a thread", "status": "completed"}
    writer.put(THREADS, row | {"project_id": ensure(writer, project)}, replacing=False)
    return thread_of(project.id)


def replaced_ids(thought: Row) -> list[int]:
    """The ids of the notes that a thought replaces."""
    metadata = parsed(thought.get("metadata"))
    listed = metadata.get("replaces") if isinstance(metadata, dict) else None
    return [number for number in listed if type(number) is int] if isinstance(listed, list) else []


def replacements(connection: sqlite3.Connection, threads: Sequence[int] = ()) -> dict[int, int]:
    """For each note that has been replaced, the id of the note that replaces it. By default, in every project."""
    statement = f"""SELECT id, metadata FROM {THOUGHTS}
        WHERE thread_id IN ({in_sql(threads or threads_of_all(connection))})
            AND instr(metadata, '"replaces"') ORDER BY created_at"""
    return {old: row["id"] for row in connection.execute(statement) for old in replaced_ids(dict(row))}


def as_thought(row: Row, replaced_by: dict[int, int]) -> Row:
    """A thought as a tool or a command gives it."""
    newer = replaced_by.get(row["id"])
    return row | {"metadata": parsed(row["metadata"])} | ({"status": "replaced", "replaced_by": newer} if newer else {})


def as_entry(row: Row) -> Row:
    return row | {"value": parsed(row["value"]), "pinned": bool(row["pinned"])}
