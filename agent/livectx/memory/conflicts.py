"""Context entries and decisions that were written differently in two places at once."""

import sqlite3
from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from livectx.memory.database import Memory
from livectx.memory.rows import Writer, stored_versions, versions_of_row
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


def resolve(memory: Memory, name: str, keep: int) -> None:
    """Write one of the values again, which covers them all."""
    with memory.writing() as writer:
        _keep(writer, _named(open_conflicts(writer.connection), name), keep)


class _Resolution(NamedTuple):
    """This is a conflict as it was, with the number of the value that was `kept`, and the versions that this left."""

    conflict: Row
    versions: list[Version]
    made_at: float


class Resolutions:
    """This resolves conflicts and remembers their other values for a while, so that a choice can be changed."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._made: dict[str, _Resolution] = {}

    def resolve(self, name: str, keep: int, seen: list[str], now: float) -> None:
        """`seen` is the times of the values that were on offer."""
        with self._memory.writing() as writer:
            made = self._still_standing(writer.connection, now)
            conflict = _named([*open_conflicts(writer.connection), *(one.conflict for one in made.values())], name)
            if seen != [value["time"] for value in conflict["values"]]:
                raise LivectxError("That conflict has changed meanwhile; look at its values again.")
            _keep(writer, conflict, keep)
            writer.settle()
            versions = _versions(writer.connection, conflict)
        self._made = made | {name: _Resolution(conflict | {"kept": keep}, versions, now)}

    def changeable(self, now: float) -> list[Row]:
        """The resolved conflicts for which another value can still be kept."""
        with self._memory.reading() as connection:
            return [one.conflict for one in self._still_standing(connection, now).values()]

    def _still_standing(self, connection: sqlite3.Connection, now: float) -> dict[str, _Resolution]:
        """A later write ends the choice, since changing it would overwrite that."""
        return {
            name: one
            for name, one in self._made.items()
            if now - one.made_at < _CHANGEABLE_SECONDS and _versions(connection, one.conflict) == one.versions
        }


def _named(conflicts: list[Row], name: str) -> Row:
    for conflict in conflicts:
        if str(conflict["key"]) == name:
            return conflict
    raise LivectxError(f"There is no conflict over {name!r}; `livectx memory conflicts` lists them.")


def _keep(writer: Writer, conflict: Row, keep: int) -> None:
    if not 1 <= keep <= len(conflict["values"]):
        raise LivectxError(f"That conflict has {len(conflict['values'])} values; give --keep one of their numbers.")
    writer.put(conflict["table"], conflict["values"][keep - 1]["row"])


def _versions(connection: sqlite3.Connection, conflict: Row) -> list[Version]:
    return versions_of_row(connection, conflict["table"], encode([conflict["key"]]))
