"""Notes that need no thread: where they are stored, and what is read from their metadata.

A thought gets its project from its thread, so each project has one thread that holds these. A handoff's branch and the
notes that a note replaces are in `metadata`. That needs no new column, so earlier releases can still share the rows.
"""

import sqlite3

from livectx.memory.index import parsed
from livectx.memory.projects import ProjectRef, all_ids, derived_id, ensure
from livectx.memory.rows import Writer
from livectx.memory.schema import THOUGHTS, THREADS, in_sql
from livectx.memory.versions import Row

BRANCH = "iif(json_valid(h.metadata), json_extract(h.metadata, '$.branch'), NULL)"
"""SQL for the branch of the thought `h`."""


def thread_of(project_id: object) -> int:
    """It is the same on every machine, so that a team has only one."""
    return derived_id("notes", str(project_id))


def threads_of(connection: sqlite3.Connection, project: ProjectRef | None) -> list[int]:
    """A project has one for each id that it has had. With None, these are the threads of all projects."""
    if project is None:
        return [thread_of(number) for (number,) in connection.execute("SELECT id FROM timeline_projects")]
    return list(map(thread_of, all_ids(connection, project)))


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


def replacements(connection: sqlite3.Connection, project: ProjectRef | None) -> dict[int, int]:
    """For each note that has been replaced, the id of the note that replaces it."""
    statement = f"""SELECT id, metadata FROM {THOUGHTS} WHERE thread_id IN ({in_sql(threads_of(connection, project))})
        AND instr(metadata, '"replaces"') ORDER BY created_at"""
    return {old: row["id"] for row in connection.execute(statement) for old in replaced_ids(dict(row))}


def as_thought(row: Row, replaced_by: dict[int, int]) -> Row:
    """A thought as a tool or a command gives it."""
    newer = replaced_by.get(row["id"])
    return row | {"metadata": parsed(row["metadata"])} | ({"status": "replaced", "replaced_by": newer} if newer else {})
