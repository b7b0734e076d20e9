"""Context entries and decisions that were written differently in two places at once."""

import sqlite3
from collections.abc import Collection
from itertools import groupby

from livectx.errors import LivectxError
from livectx.memory.database import Memory
from livectx.memory.index import parsed
from livectx.memory.rows import stored_versions
from livectx.memory.schema import CONTEXT
from livectx.memory.versions import Row, decode, ranked


def open_conflicts(connection: sqlite3.Connection, projects: Collection[int] | None = None) -> list[Row]:
    """Each one's values are numbered from 1, which is the one in the table."""
    found = []
    for (table, key), versions in groupby(stored_versions(connection, "rival ORDER BY tbl, key"), lambda v: v[:2]):
        name = decode(key)[0]
        owner = connection.execute(
            "SELECT project_id FROM _lx_notes WHERE tbl = ? AND key = ?", (table, name)
        ).fetchone()
        if projects is not None and owner and owner[0] not in (None, *projects):
            continue
        rows = [(version, row) for version in ranked(versions) if (row := version.row)]
        values = [
            {
                "number": number,
                "value": parsed(row["value"]) if table == CONTEXT else row["content"],
                "time": version.time,
                "replica": version.replica,
                "row": row,
            }
            for number, (version, row) in enumerate(rows, 1)
        ]
        found.append({"table": table, "key": name, "values": values})
    return found


def resolve(memory: Memory, name: str, keep: int, seen: list[str] | None = None) -> None:
    """Write one of the values again, which covers them all. `seen` is the times of those that were on offer."""
    with memory.writing() as writer:
        conflict = next((found for found in open_conflicts(writer.connection) if str(found["key"]) == name), None)
        if conflict is None:
            raise LivectxError(f"There is no conflict over {name!r}; `livectx memory conflicts` lists them.")
        if seen not in (None, [value["time"] for value in conflict["values"]]):
            raise LivectxError("That conflict has changed meanwhile; look at its values again.")
        if not 1 <= keep <= len(conflict["values"]):
            raise LivectxError(f"That conflict has {len(conflict['values'])} values; give --keep one of their numbers.")
        writer.put(conflict["table"], conflict["values"][keep - 1]["row"])
