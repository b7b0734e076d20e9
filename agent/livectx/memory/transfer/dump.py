"""The whole memory as one JSON file: every stored version, and the local rows, which have none."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from livectx.errors import LivectxError, NewerFormatError
from livectx.memory import schema
from livectx.memory.database import Memory
from livectx.memory.rows import Writer, read_row, stored_versions
from livectx.memory.schema import DEFINITIONS, Class
from livectx.memory.sql import checked
from livectx.memory.transfer.tally import Tally
from livectx.memory.versions import Row, Version, decode

KIND = "livectx memory"
_FORMAT = 1


class _Dump(BaseModel):
    versions: list[tuple[str, str, str | None, Class, dict[str, int], str, str]]
    local: list[tuple[str, dict[str, Any]]]


def make_dump(memory: Memory) -> Row:
    memory.catch_up()
    with memory.reading() as connection:
        tables = schema.all_tables(connection)
        keys = connection.execute("SELECT tbl, key FROM _lx_local").fetchall()
        local = [(name, row) for name, key in keys if (row := read_row(connection, tables[name], decode(key)))]
        return {
            "kind": KIND,
            "format": _FORMAT,
            "versions": stored_versions(connection, "1 ORDER BY rowid"),
            "local": local,
        }


def merge_dump(writer: Writer, given: Row, source: Path, advance: Callable[[int], None]) -> Tally:
    if isinstance(found := given.get("format"), int) and found > _FORMAT:
        raise NewerFormatError(source, found, _FORMAT)
    tally = Tally()
    try:
        dump = _Dump.model_validate(given)
        versions = [Version(*fields) for fields in dump.versions]
        definitions = [(v.table, v.row) for v in versions if v.table == DEFINITIONS] + dump.local
        for row in (row for name, row in definitions if name == DEFINITIONS and row):
            _make_table(writer, row)
        for version in versions:
            _refuse_mismatch(writer, version)
            tally.count(version.table, added=writer.merge(version))
            advance(len(versions) + len(dump.local))
        for name, row in dump.local:
            tally.count(name, added=bool(writer.put(name, row, replacing=False)))
            writer.settle("local")
            advance(len(versions) + len(dump.local))
    except (ValidationError, ValueError, KeyError, TypeError, IndexError) as error:
        raise LivectxError(f"{source} is a damaged dump ({type(error).__name__}); export it again.") from None
    return tally


def _make_table(writer: Writer, row: Row) -> None:
    table = checked(schema.table_from(row["name"], row["definition"]))
    if table.name not in writer.tables:
        schema.create_table(writer.connection, table)
        writer.tables[table.name] = table
    elif (writer.tables[table.name].names, writer.tables[table.name].key) != (table.names, table.key):
        raise LivectxError(f"The table {table.name} has other columns here than in the dump, so nothing was imported.")


def _refuse_mismatch(writer: Writer, version: Version) -> None:
    table, row = writer.tables[version.table], version.row
    if row and ([row[name] for name in table.key] != decode(version.key) or row.keys() != set(table.names)):
        raise ValueError
