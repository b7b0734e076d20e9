"""Reading what can still be read of a damaged memory."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from livectx.memory import pages, schema
from livectx.memory.schema import DEFINITIONS, Table, quoted
from livectx.memory.version_checks import defined_by, is_sound
from livectx.memory.versions import Row, Version, decode, encode
from livectx.plumbing.errors import LivectxError

Key = tuple[str, str]
"""A table's name, and a row's primary key as a JSON list."""

# A damaged schema makes SQLite quote bytes that are not UTF-8 in its message.
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)
_VERSION_COLUMNS = (9, 13)
_REMOTE_COLUMN = 10
_ROWS_PER_PAGE = 50
_MOST_ROWIDS = 10_000_000


class Salvage(NamedTuple):
    versions: list[tuple[Version, bool]]
    """Each with whether it came from another node."""
    rows: dict[Key, Row]
    """What the tables show. This is the only place where local rows are."""
    local: set[Key] | None
    """None if the list of local rows could not be read whole."""
    unversioned: set[Key]
    """The rows that another program wrote, and that livectx had not yet taken in."""


def salvage(path: Path) -> Salvage:
    """The file is changed, so it must be a copy."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        # With this, SQLite also reads a file that was cut short, or whose schema is damaged in part.
        connection.execute("PRAGMA writable_schema = ON")
        stored, are_all_versions = _read_table(connection, "_lx_versions")
        definitions = _read_table(connection, DEFINITIONS)[0]
        rows = {(DEFINITIONS, encode([str(row.get("name"))])): row for row in definitions}
        for table in (*schema.BUILT_IN.values(), *_defined(definitions)):
            for row in _read_table(connection, table.name)[0]:
                rows[table.name, encode([row.get(name) for name in table.key])] = row
        local, unversioned = _keys(connection, "_lx_local"), _keys(connection, "_lx_dirty")
    # Closing has moved the log's pages into the file.
    from_pages = () if are_all_versions else pages.rows_in(path.read_bytes())
    versions = [*_versions(list(row.values()) for row in stored), *_versions(from_pages)]
    return Salvage(versions, rows, local, unversioned or set())


def _read_table(connection: sqlite3.Connection, name: str) -> tuple[list[Row], bool]:
    """The rows that can be read, and whether that is all of them. After a damaged page it goes on with the next."""
    try:
        return [dict(row) for row in connection.execute(f"SELECT * FROM {quoted(name)} NOT INDEXED")], True
    except _UNREADABLE:
        rows = []
    for rowid in _possible_rowids(connection, name):
        with suppress(*_UNREADABLE):
            rows += [dict(row) for row in connection.execute(f"SELECT * FROM {quoted(name)} WHERE rowid = ?", (rowid,))]
    return rows, False


def _possible_rowids(connection: sqlite3.Connection, name: str) -> range:
    """Rowids count up from 1. If the last cannot be read, it is estimated generously from the file's size."""
    try:
        connection.execute(f"SELECT rowid FROM {quoted(name)} LIMIT 0")
        last = connection.execute("PRAGMA page_count").fetchone()[0] * _ROWS_PER_PAGE
    except _UNREADABLE:
        return range(0)
    with suppress(*_UNREADABLE):
        last = connection.execute(f"SELECT max(rowid) FROM {quoted(name)}").fetchone()[0] or 0
    return range(1, min(last, _MOST_ROWIDS) + 1)


def _keys(connection: sqlite3.Connection, name: str) -> set[Key] | None:
    with suppress(*_UNREADABLE, ValueError, TypeError):
        return {(table, encode(decode(key))) for table, key in connection.execute(f"SELECT tbl, key FROM {name}")}
    return None


def _defined(definitions: Iterable[Row]) -> Iterator[Table]:
    for row in definitions:
        with suppress(LivectxError, ValueError, TypeError, KeyError):
            yield defined_by(row)


def _versions(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[Version, bool]]:
    """Those of the rows that are sound versions, in either format of `_lx_versions`."""
    for row in rows:
        if len(row) in _VERSION_COLUMNS and row[3] in schema.CLASSES and isinstance(row[5], str):
            with suppress(ValueError, TypeError, AttributeError):
                vector = {replica: int(count) for replica, count in json.loads(row[4]).items()}
                version = Version(row[0], row[1], row[2], row[3], vector, row[5], row[6])
                if is_sound(version):
                    yield version, len(row) > _REMOTE_COLUMN and bool(row[_REMOTE_COLUMN])
