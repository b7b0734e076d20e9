"""Context entries and decisions that were written differently in two places at once."""

import sqlite3
import time
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from livectx.memory.database import Memory
from livectx.memory.rows import stored_versions, versions_of_row
from livectx.memory.schema import CONTEXT
from livectx.memory.versions import Row, Version, decode, encode, parsed, ranked
from livectx.plumbing.errors import LivectxError

_CHANGEABLE_SECONDS = 300


def open_conflicts(
    connection: sqlite3.Connection, projects: Collection[int] | None = None, hidden: Collection[int] = ()
) -> list[Row]:
    """Each one's values are numbered from 1, which is the one in the table.

    One with a value from a `hidden` project is left out.
    """
    found = []
    for (table, key), versions in groupby(stored_versions(connection, "rival ORDER BY tbl, key"), lambda v: v[:2]):
        name = decode(key)[0]
        owner = connection.execute(
            "SELECT project_id FROM _lx_notes WHERE tbl = ? AND key = ?", (table, name)
        ).fetchone()
        if projects is not None and owner and owner[0] not in (None, *projects):
            continue
        owners = connection.execute("SELECT project FROM _lx_versions WHERE tbl = ? AND key = ?", (table, key))
        if any(project in hidden for (project,) in owners.fetchall()):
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


class _Resolution(NamedTuple):
    """This is a conflict as it was, with the number of the value that was `kept`, and the versions that this left."""

    conflict: Row
    versions: list[Version]
    ends_at: float


class Resolutions:
    """This resolves conflicts and remembers their other values for a while, so that a choice can be changed."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._made: dict[str, _Resolution] = {}

    def resolve(self, name: str, keep: int, seen: list[str] | None = None) -> None:
        """Write one of the values again, which covers them all. `seen` is the times of those that were on offer."""
        with self._memory.writing() as writer:
            made = self._still_standing(writer.connection)
            conflicts = (*open_conflicts(writer.connection), *(one.conflict for one in made.values()))
            if (conflict := next((one for one in conflicts if str(one["key"]) == name), None)) is None:
                raise LivectxError(f"There is no conflict over {name!r}; `livectx memory conflicts` lists them.")
            values = conflict["values"]
            if seen not in (None, [value["time"] for value in values]):
                raise LivectxError("That conflict has changed meanwhile; look at its values again.")
            if not 1 <= keep <= len(values):
                raise LivectxError(f"That conflict has {len(values)} values; give --keep one of their numbers.")
            writer.put(conflict["table"], values[keep - 1]["row"])
            writer.settle()
            versions, ends_at = _versions(writer.connection, conflict), time.monotonic() + _CHANGEABLE_SECONDS
        self._made = made | {name: _Resolution(conflict | {"kept": keep}, versions, ends_at)}

    def changeable(self) -> list[Row]:
        """The resolved conflicts for which another value can still be kept."""
        with self._memory.reading() as connection:
            return [one.conflict for one in self._still_standing(connection).values()]

    def _still_standing(self, connection: sqlite3.Connection) -> dict[str, _Resolution]:
        """A later write ends the choice, since changing it would overwrite that."""
        return {
            name: one
            for name, one in self._made.items()
            if time.monotonic() < one.ends_at and _versions(connection, one.conflict) == one.versions
        }


def _versions(connection: sqlite3.Connection, conflict: Row) -> list[Version]:
    return versions_of_row(connection, conflict["table"], encode([conflict["key"]]))
