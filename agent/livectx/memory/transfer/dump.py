"""The whole memory as one JSON file: every stored version, and the local rows, which have none.

A checksum shows whether a dump was edited, and the times of an edited one are brought to UTC. A dump from an earlier
release has no checksum, so its times are imported as they are.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from livectx.memory import schema, sql
from livectx.memory.database import Memory
from livectx.memory.rows import Writer, read_row, stored_versions
from livectx.memory.schema import DEFINITIONS, PRIVATE, Table
from livectx.memory.transfer.rows import Tally, in_utc, with_times_in_utc
from livectx.memory.version_checks import defined_by, fits, is_sound
from livectx.memory.versions import Row, Version, VersionFields, decode, encode
from livectx.plumbing.errors import LivectxError, NewerFormatError
from livectx.text.measure import digest

KIND = "livectx memory"
_FORMAT = 1


class _Dump(BaseModel):
    versions: list[VersionFields]
    local: list[tuple[str, dict[str, Any]]]
    indexes: dict[str, str] = {}
    checksum: str | None = None
    """It tells whether the file has been edited. The first release wrote neither this nor the indexes."""


def make_dump(memory: Memory) -> Row:
    memory.catch_up()
    with memory.reading() as connection:
        tables = schema.all_tables(connection)
        keys = connection.execute("SELECT tbl, key FROM _lx_local").fetchall()
        local = [(name, row) for name, key in keys if (row := read_row(connection, tables[name], decode(key)))]
        versions = [version for version in stored_versions(connection, "1 ORDER BY rowid") if _is_of(tables, version)]
        dump = {"kind": KIND, "format": _FORMAT, "versions": versions, "local": local}
        return dump | {"indexes": own_indexes(connection), "checksum": _checksum(dump)}


def merge_dump(writer: Writer, given: Row, source: Path, advance: Callable[[int], None]) -> Tally:
    if isinstance(found := given.get("format"), int) and found > _FORMAT:
        raise NewerFormatError(source, found, _FORMAT)
    tally = Tally()
    try:
        dump = _Dump.model_validate(given)
        versions = [Version(*fields) for fields in dump.versions]
        # A version that nobody has edited must stay the same as on every other node, whatever its times are.
        is_edited = dump.checksum not in (None, _checksum(given))
        definitions = [(v.table, v.row) for v in versions if v.table == DEFINITIONS] + dump.local
        for row in (row for name, row in definitions if name == DEFINITIONS and row):
            _refuse_other_columns(writer, row)
        for version in versions:
            if not is_sound(version):
                raise ValueError
            tally.count(version.table, added=writer.merge(_in_utc(version) if is_edited else version))
            advance(len(versions) + len(dump.local))
        for name, row in sorted(dump.local, key=lambda local: local[0] != DEFINITIONS):
            if name == DEFINITIONS and row["name"] not in writer.tables:
                writer.define(defined_by(row))
            to_store = with_times_in_utc(name, row) if is_edited else row
            tally.count(name, added=bool(writer.put(name, to_store, replacing=False)))
            writer.settle("local")
            advance(len(versions) + len(dump.local))
    except (ValidationError, ValueError, KeyError, TypeError, IndexError) as error:
        raise LivectxError(f"{source} is a damaged dump ({type(error).__name__}); export it again.") from None
    tally.notes.extend(add_indexes(writer, dump.indexes))
    return tally


def _checksum(dump: Row) -> str:
    return digest(encode([dump["versions"], dump["local"]]))


def _in_utc(version: Version) -> Version:
    row = version.row
    return version._replace(
        time=in_utc(version.time), content=encode(with_times_in_utc(version.table, row)) if row else None
    )


def _is_of(tables: Mapping[str, Table], version: Version) -> bool:
    """Not if it belongs to a table that another node gave other columns."""
    if version.table == DEFINITIONS and (row := version.row):
        own, other = tables.get(row["name"]), schema.table_from(row["name"], row["definition"])
        return own is not None and (own.names, own.key) == (other.names, other.key)
    return version.table in tables and fits(tables[version.table], version)


def _refuse_other_columns(writer: Writer, row: Row) -> None:
    table = defined_by(row)
    if (own := writer.tables.get(table.name)) and (own.names, own.key) != (table.names, table.key):
        raise LivectxError(f"The table {table.name} has other columns here than in the dump, so nothing was imported.")


def own_indexes(connection: sqlite3.Connection) -> dict[str, str]:
    """The statement that makes each, by its name."""
    rows = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL ORDER BY name")
    return {name: statement for name, statement in rows if not name.startswith(PRIVATE)}


def add_indexes(writer: Writer, indexes: Mapping[str, str]) -> Iterator[str]:
    """Make those that are not here. Yields a sentence for each that cannot be made, which costs no row."""
    present = own_indexes(writer.connection)
    for name, statement in indexes.items():
        if name not in present:
            try:
                sql.create_index(writer, statement)
            except LivectxError as error:
                yield f"The index {name} was not made. {error}"
