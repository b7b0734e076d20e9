"""A write transaction: whatever rows it changes get their class, their version and their place in the index."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from livectx.memory import schema
from livectx.memory.index import reindex
from livectx.memory.schema import DEFINITIONS, THOUGHTS, THREADS, Class, Table, narrowest, now, quoted
from livectx.memory.version_checks import defined_by, fits
from livectx.memory.versions import (
    MOST_ROW_BYTES,
    Row,
    Version,
    decode,
    encode,
    is_conflict,
    merged,
    next_vector,
    parsed,
    ranked,
    version_to_columns,
)
from livectx.plumbing.errors import LivectxError
from livectx.text.credentials import find_credentials

# A thread may come after its thoughts, or move to another project.
_FOLLOW_THREAD = f"""UPDATE _lx_versions SET project = ?1 WHERE project IS NOT ?1 AND (
    (tbl = '{THOUGHTS}' AND key IN (SELECT json_array(id) FROM {THOUGHTS} WHERE thread_id = ?2))
    OR (tbl = 'timeline_thread_position' AND key = json_array(?2)))"""
_INDEX_RUN = 1000
_THE_VERSION = "tbl = ? AND key = ? AND vector = ? AND time = ?"


def read_meta(connection: sqlite3.Connection) -> Row:
    return dict(connection.execute("SELECT name, value FROM _lx_meta").fetchall())


def count_rows(connection: sqlite3.Connection, rows: str, *values: object) -> int:
    """`rows` is the SQL that follows `FROM`."""
    return int(connection.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0])


def stored_versions(connection: sqlite3.Connection, where: str, *values: object) -> list[Version]:
    return list(each_version(connection, where, *values))


def versions_of_row(connection: sqlite3.Connection, table: str, key: str) -> list[Version]:
    return stored_versions(connection, "tbl = ? AND key = ?", table, key)


def each_version(connection: sqlite3.Connection, where: str, *values: object) -> Iterator[Version]:
    statement = f"SELECT tbl, key, content, class, vector, time, replica FROM _lx_versions WHERE {where}"
    rows = connection.execute(statement, values)
    return (Version(row[0], row[1], row[2], row[3], json.loads(row[4]), row[5], row[6]) for row in rows)


def shown(table: Table, versions: Sequence[Version]) -> Version | None:
    """The version that the table shows."""
    return next(
        (version for version in ranked(versions) if table.name in schema.BUILT_IN or fits(table, version)), None
    )


def read_row(connection: sqlite3.Connection, table: Table, key: Sequence[object]) -> Row | None:
    found = connection.execute(f"SELECT * FROM {quoted(table.name)} WHERE {table.where_key}", key).fetchone()
    return found and dict(found)


class Writer:
    def __init__(self, connection: sqlite3.Connection, meta: Row) -> None:
        self.connection, self.checksum = connection, meta.get("checksum", 0)
        self.meta = meta
        """Settings of this database, which are stored with the transaction."""
        self.tables = schema.all_tables(connection)
        self.klass: Class | None = None
        """The narrowest class of any row written."""
        self.warnings: list[str] = []
        self.last_key: list[object] = []
        self._unindexed: list[tuple[str, object, Row | None]] = []
        self._replica = meta["replica"]

    @property
    def outcome(self) -> Row:
        return {"classification": self.klass, "warning": " ".join(dict.fromkeys(self.warnings)) or None}

    def put(self, table: str, row: Row, *, replacing: bool = True) -> Row:
        """Insert a row, or update those of its columns that are given. Returns the whole row."""
        statement = _upsert(table, tuple(row), self.tables[table].key, replacing)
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
        self._index()

    def merge(self, incoming: Version, *, logged: bool = False) -> bool:
        """Take in a version from elsewhere, and return whether it was news. `logged` says that the team has it."""
        stored = versions_of_row(self.connection, *incoming[:2])
        if (after := merged(stored, incoming)) is stored:
            if logged:
                self.mark_logged(incoming)
            return False
        self._store(stored, after, logged=logged)
        self._show(incoming.table, incoming.key, after)
        return True

    def mark_logged(self, version: Version, *, logged: bool = True) -> None:
        statement = f"UPDATE _lx_versions SET queued = ? WHERE {_THE_VERSION} AND queued = ?"
        self.connection.execute(statement, (not logged, *_identity(version), logged))
        self.connection.execute(
            "UPDATE _lx_versions SET known = 1 WHERE tbl = ? AND key = ? AND NOT known", version[:2]
        )

    def drop(self, version: Version) -> None:
        self.connection.execute(f"DELETE FROM _lx_versions WHERE {_THE_VERSION}", _identity(version))
        self.checksum ^= version.hash

    def show(self, name: str, key: str) -> None:
        """Make a table's row what its versions say."""
        self._show(name, key, versions_of_row(self.connection, name, key))

    def _show(self, name: str, spelt: str, versions: Sequence[Version]) -> None:
        # The rows of a table that is not defined yet wait among the versions.
        if (table := self.tables.get(name)) is None or (version := shown(table, versions)) is None:
            return
        key, row = decode(spelt), version.row
        if name == DEFINITIONS:
            if row and row["name"] not in self.tables:
                self._create_received_table(row)
        elif not self._is_local(table, key) and row != (before := read_row(self.connection, table, key)):
            if before:
                self.connection.execute(f"DELETE FROM {quoted(name)} WHERE {table.where_key}", key)
            row = row and self.put(name, row)
            self.connection.execute("DELETE FROM _lx_dirty")
            self._index_later(name, key[0], row)

    def _index_later(self, table: str, key: object, row: Row | None) -> None:
        """In runs, since the text index writes out what it holds at every statement that fires a trigger."""
        self._unindexed.append((table, key, row))
        if len(self._unindexed) >= _INDEX_RUN:
            self._index()

    def _index(self) -> None:
        for table, key, row in self._unindexed:
            # A value that is nested too deeply to be searched must not block the log.
            with suppress(RecursionError):
                reindex(self.connection, table, key, row)
        self._unindexed.clear()

    def _create_received_table(self, definition: Row) -> None:
        """A table keeps the columns with which this node first knew it, since it may hold local rows."""
        table = defined_by(definition)
        try:
            schema.create_table(self.connection, table)
        except sqlite3.OperationalError as error:
            # Such as a name that an index has here. Any other failure is the database's own.
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            return
        self.tables[table.name] = table
        self.put(DEFINITIONS, definition)
        self.connection.execute("DELETE FROM _lx_dirty")
        for (key,) in self.connection.execute(
            "SELECT DISTINCT key FROM _lx_versions WHERE tbl = ?", table[:1]
        ).fetchall():
            self.show(table.name, key)

    def _settle_row(
        self, table: Table, key: list[object], asked: Class | None, strict: bool, vacated: dict[str, Class]
    ) -> None:
        if strict and not all(isinstance(part, int | str) for part in key):
            raise LivectxError(f"A key of {table.name} must be a whole number or plain text; convert it.")
        row, stored = read_row(self.connection, table, key), versions_of_row(self.connection, table.name, encode(key))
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
        was_local = self._is_local(table, key)
        local = credential or oversize or was_local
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
        # What others have written under a local row's key since is theirs, and is not withdrawn.
        if content or (not was_local and any(version.content for version in stored)):
            # A deletion must reach wherever the row did.
            reach = klass if content else min((version.klass for version in stored), key=schema.CLASSES.index)
            vector = next_vector(stored, self._replica)
            self._store(stored, [Version(table.name, encode(key), content, reach, vector, now(), self._replica)])
        self._index_later(table.name, key[0], row)
        if was_local and row is None:
            self._show(table.name, encode(key), stored)
        self.klass, self.last_key = narrowest(self.klass, klass), key

    def _store(self, before: Sequence[Version], after: Sequence[Version], *, logged: bool = False) -> None:
        """The last of `after` is the new one. It is queued in the outbox, unless it came from the log."""
        new, rival = after[-1], is_conflict(after)
        # A deletion stays in the project of what it deletes.
        earlier = "(SELECT max({}) FROM _lx_versions WHERE tbl = ?1 AND key = ?2)".format
        project = schema.project_of(new.table, "?3") if new.content else earlier("project")
        known = earlier("known") if before and not logged else "?8"
        self.connection.execute(
            f"INSERT INTO _lx_versions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NOT ?8, ?9, {project}, ?8, {known}, 0)",
            (*version_to_columns(new), logged, rival),
        )
        self.checksum ^= new.hash
        for version in before:
            if version not in after:
                self.drop(version)
        if new.table == THREADS and (thread := new.row):
            self.connection.execute(_FOLLOW_THREAD, (thread["project_id"] or 0, thread["id"]))
        if len(after) > 1:
            self.connection.execute("UPDATE _lx_versions SET rival = ? WHERE tbl = ? AND key = ?", (rival, *new[:2]))

    def _is_local(self, table: Table, key: list[object]) -> bool:
        statement = "SELECT 1 FROM _lx_local WHERE tbl = ? AND key = ?"
        return self.connection.execute(statement, (table.name, encode(key))).fetchone() is not None


@lru_cache(maxsize=100)
def _upsert(table: str, columns: tuple[str, ...], key: tuple[str, ...], replacing: bool) -> str:
    names = list(map(quoted, columns))
    updates = f"UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in names)}" if replacing else "NOTHING"
    return f"""INSERT INTO {quoted(table)} ({", ".join(names)}) VALUES ({", ".join("?" * len(names))})
        ON CONFLICT ({", ".join(map(quoted, key))}) DO {updates} RETURNING *"""


def _identity(version: Version) -> tuple[str, ...]:
    return version.table, version.key, encode(version.vector), version.time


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
