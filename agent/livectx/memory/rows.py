"""A write transaction: whatever rows it changes get their class, their version and their place in the index."""

import json
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime

from livectx.errors import LivectxError
from livectx.memory import schema
from livectx.memory.index import parsed, reindex
from livectx.memory.schema import DEFINITIONS, Class, Table, narrowest, quoted
from livectx.memory.versions import Row, Version, decode, encode, is_conflict, merged, next_vector, ranked
from livectx.text.credentials import find_credentials

MOST_ROW_BYTES = 256 * 1024


def now() -> str:
    return stamp(datetime.now(UTC))


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def stored_versions(connection: sqlite3.Connection, where: str, *values: object) -> list[Version]:
    statement = f"SELECT tbl, key, content, class, vector, time, replica FROM _lx_versions WHERE {where}"
    rows = connection.execute(statement, values)
    return [Version(row[0], row[1], row[2], row[3], json.loads(row[4]), row[5], row[6]) for row in rows]


def read_row(connection: sqlite3.Connection, table: Table, key: Sequence[object]) -> Row | None:
    found = connection.execute(f"SELECT * FROM {quoted(table.name)} WHERE {table.where_key}", key).fetchone()
    return found and dict(found)


class Writer:
    def __init__(self, connection: sqlite3.Connection, replica: str, checksum: int) -> None:
        self.connection, self.checksum = connection, checksum
        self.tables = schema.all_tables(connection)
        self.klass: Class | None = None
        """The narrowest class of any row written."""
        self.warnings: list[str] = []
        self.last_key: list[object] = []
        self._replica = replica

    @property
    def outcome(self) -> Row:
        return {"classification": self.klass, "warning": " ".join(dict.fromkeys(self.warnings)) or None}

    def put(self, table: str, row: Row, *, replacing: bool = True) -> Row:
        """Insert a row, or update those of its columns that are given. Returns the whole row."""
        names, key = ", ".join(map(quoted, row)), ", ".join(map(quoted, self.tables[table].key))
        updates = ", ".join(f"{quoted(name)} = excluded.{quoted(name)}" for name in row)
        statement = f"""INSERT INTO {quoted(table)} ({names}) VALUES ({", ".join("?" * len(row))})
            ON CONFLICT ({key}) DO {f"UPDATE SET {updates}" if replacing else "NOTHING"} RETURNING *"""
        return dict(next(iter(self.connection.execute(statement, list(row.values())).fetchall()), {}))

    def define(self, table: Table) -> None:
        schema.create_table(self.connection, table)
        self.tables[table.name] = table
        self.put(DEFINITIONS, {"name": table.name, "definition": schema.definition_of(table)})
        self.settle("local" if table.klass == "local" else None)
        self.klass = table.klass

    def settle(self, asked: Class | None = None, *, strict: bool = True, moving: bool = False) -> None:
        """Deal with the rows that the triggers have noted. Unless `strict`, one that is too large turns local.

        With `moving`, a row may have been given another key.
        """
        changed = self.connection.execute("SELECT tbl, key FROM _lx_dirty ORDER BY rowid").fetchall()
        vacated: dict[str, Class] = {}
        for name, key in dict.fromkeys(map(tuple, changed)):
            self._settle_row(self.tables[name], json.loads(key), asked, strict, vacated if moving else {})
        if changed:
            self.connection.execute("DELETE FROM _lx_dirty")

    def merge(self, incoming: Version) -> bool:
        """Take in a version from elsewhere, and return whether it was news."""
        table, key = self.tables[incoming.table], decode(incoming.key)
        stored = self._stored(table, key)
        if (after := merged(stored, incoming)) is stored:
            return False
        self._store(stored, after)
        shown = ranked(after)[0].row
        if not self._is_local(table, key) and shown != read_row(self.connection, table, key):
            self.connection.execute(f"DELETE FROM {quoted(table.name)} WHERE {table.where_key}", key)
            row = shown and self.put(table.name, shown)
            self.connection.execute("DELETE FROM _lx_dirty")
            reindex(self.connection, table.name, key[0], row)
        return True

    def _settle_row(
        self, table: Table, key: list[object], asked: Class | None, strict: bool, vacated: dict[str, Class]
    ) -> None:
        if strict and not all(isinstance(part, int | str) for part in key):
            raise LivectxError(f"A key of {table.name} must be a whole number or plain text; convert it.")
        row, stored = read_row(self.connection, table, key), self._stored(table, key)
        earlier = ranked(stored)[0].row if stored else None
        if row and row == earlier and len(stored) == 1 and narrowest(asked, stored[0].klass) == stored[0].klass:
            self.klass = narrowest(self.klass, stored[0].klass)
            return
        if row and earlier and "updated_at" in row and row["updated_at"] == earlier.get("updated_at"):
            row = self.put(table.name, row | {"updated_at": now()})
        content = encode(row) if row else None
        oversize = content is not None and len(content.encode()) > MOST_ROW_BYTES
        if oversize and strict:
            raise LivectxError(f"A row of {table.name} is past the limit of 256 KB; split it, or store a file's path.")
        credential = next(find_credentials(_words(row)), None) if row else None
        local = credential or oversize or self._is_local(table, key)
        live = (version.klass for version in stored if version.content)
        klass = narrowest(table.klass, asked, "local" if local else None, *live, vacated.get(table.name))
        if row is None:
            # A changed key looks like a deletion and then a new row, which must be no wider than the old.
            vacated[table.name] = klass
        self.connection.execute("DELETE FROM _lx_local WHERE tbl = ? AND key = ?", (table.name, encode(key)))
        if klass == "local":
            content = None
            if row:
                self.connection.execute("INSERT INTO _lx_local VALUES (?, ?, ?)", (table.name, encode(key), credential))
        if credential:
            self.warnings.append(
                f"This holds what looks like {credential}, so it is local: it stays on this machine, "
                "and no session gets it unasked. livectx is not a secret store."
            )
        elif row and klass == "local" != asked:
            self.warnings.append("This row is local, and a row never widens; delete it and write it anew for that.")
        if content or any(version.content for version in stored):
            # A deletion must reach wherever the row did.
            reach = klass if content else min((version.klass for version in stored), key=schema.CLASSES.index)
            vector = next_vector(stored, self._replica)
            self._store(stored, [Version(table.name, encode(key), content, reach, vector, now(), self._replica)])
        reindex(self.connection, table.name, key[0], row)
        self.klass, self.last_key = narrowest(self.klass, klass), key

    def _stored(self, table: Table, key: list[object]) -> list[Version]:
        return stored_versions(self.connection, "tbl = ? AND key = ?", table.name, encode(key))

    def _store(self, before: Sequence[Version], after: Sequence[Version]) -> None:
        """The newest is queued in the outbox. The others are queued again with it, which does no harm."""
        if before:
            self.connection.execute("DELETE FROM _lx_versions WHERE tbl = ? AND key = ?", before[0][:2])
        rival = is_conflict(after)
        rows = ((*v[:4], encode(v.vector), v.time, v.replica, rival) for v in after)
        self.connection.executemany("INSERT INTO _lx_versions VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?)", rows)
        for version in (*before, *after):
            self.checksum ^= version.hash

    def _is_local(self, table: Table, key: list[object]) -> bool:
        statement = "SELECT 1 FROM _lx_local WHERE tbl = ? AND key = ?"
        return self.connection.execute(statement, (table.name, encode(key))).fetchone() is not None


def _words(value: object, name: str = "") -> str:
    """All the text in a row, with JSON unpacked and each value beside its name."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and value[:1] in ("{", "[", '"') and (inner := parsed(value)) != value:
        return f"{value}\n{_words(inner, name)}"
    if isinstance(value, dict):
        return "\n".join(_words(inner, str(key)) for key, inner in value.items())
    if isinstance(value, list):
        return "\n".join(_words(inner, name) for inner in value)
    return f"{name}: {value}" if isinstance(value, str) else name if len(name) > 19 else ""
