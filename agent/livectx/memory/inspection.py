"""Describing and checking the memory."""

import sqlite3
from collections.abc import Iterator

from livectx.memory import schema
from livectx.memory.database import DamagedError, Memory
from livectx.memory.index import searchable
from livectx.memory.rows import count_rows, read_meta, stored_versions
from livectx.memory.schema import CONTEXT, PRIVATE, THOUGHTS, Table, quoted
from livectx.memory.version_checks import fits
from livectx.memory.versions import Row, Version, checksum_of, encode, ranked
from livectx.plumbing.errors import LivectxError


def describe(memory: Memory, name: str | None, domain: str | None) -> Row:
    with memory.reading() as connection:
        tables = _visible(connection)
        if name is None:
            chosen = [table for table in tables.values() if domain in (None, _domain(table))]
            return {"tables": [_summary(connection, table) | {"columns": table.names} for table in chosen]}
        if (table := tables.get(name.lower())) is None:
            raise LivectxError(f"There is no table {name!r}; leave `table` out to list them.")
        columns = [column._asdict() | {"primary_key": column.name in table.key} for column in table.columns]
        return _summary(connection, table) | {"columns": columns}


def statistics(memory: Memory) -> Row:
    memory.catch_up()
    with memory.reading() as connection:
        statement = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return {
            "row_counts": {name: count_rows(connection, quoted(name)) for name in _visible(connection)},
            "size_bytes": connection.execute(statement).fetchone()[0],
            "checksum": f"{int(read_meta(connection).get('checksum') or 0):016x}",
            "embeddings": {"pending": count_rows(connection, "_lx_notes WHERE NOT embedded")},
        }


def network_lookup(memory: Memory, text: str) -> Row:
    wanted = text.strip().casefold()
    bare = wanted.replace(":", "").replace("-", "")
    devices = [
        row
        for row in memory.query("SELECT * FROM network_clients ORDER BY hostname")
        if any(wanted in str(row[name] or "").casefold() for name in ("hostname", "ip_address", "mac_address"))
        or (len(bare) > 3 and bare in str(row["mac_address"] or "").lower().replace(":", "").replace("-", ""))
    ]
    return {"devices": devices[:1000], "count": len(devices)}


def check(memory: Memory) -> tuple[list[str], list[str]]:
    """The faults, and the references that lead nowhere. Nothing is changed."""
    try:
        return _check(memory)
    except DamagedError as error:
        return [f"structure: {error.cause}"], []
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        # SQLite does not notice damage inside a value, which then fails to parse.
        return [f"structure: a stored value cannot be read ({type(error).__name__})"], []


def _check(memory: Memory) -> tuple[list[str], list[str]]:
    with memory.reading() as connection:
        faults = [f"structure: {line}" for (line,) in connection.execute("PRAGMA integrity_check(20)") if line != "ok"]
        present = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        tables = schema.all_tables(connection) if schema.DEFINITIONS in present else schema.BUILT_IN
        triggers = (f"_lx_{event}_{name}" for name in tables for event in ("insert", "update", "delete"))
        faults += [
            f"structure: {name} is missing"
            for name in (*tables, *schema.BOOKKEEPING, "_lx_forgotten", *triggers)
            if name not in present
        ]
        if faults:
            return faults, []
        versions = stored_versions(connection, "1")
        if checksum_of(versions) != read_meta(connection).get("checksum", 0):
            faults.append("checksum: it is not that of the stored versions")
        faults += [*_row_faults(connection, tables, versions), *_index_faults(connection)]
        return faults, list(_broken_references(connection))


def _row_faults(connection: sqlite3.Connection, tables: dict[str, Table], versions: list[Version]) -> Iterator[str]:
    fitting = (
        version for version in ranked(versions) if version.table in tables and fits(tables[version.table], version)
    )
    shown = {version[:2]: version.content for version in reversed(list(fitting))}
    local = {tuple(row) for row in connection.execute("SELECT tbl, key FROM _lx_local")}
    for table in (table for table in tables.values() if table.name != schema.DEFINITIONS):
        rows = map(dict, connection.execute(f"SELECT * FROM {quoted(table.name)}"))
        actual = {(table.name, encode([row[name] for name in table.key])): encode(row) for row in rows}
        keys = {*actual, *(key for key in shown if key[0] == table.name)} - local
        if differing := sum(actual.get(key) != shown.get(key) for key in keys):
            yield f"checksum: {differing} rows of {table.name} were changed outside livectx"


def _index_faults(connection: sqlite3.Connection) -> Iterator[str]:
    for table, column in ((THOUGHTS, "id"), (CONTEXT, "key")):
        statement = "SELECT n.key, t.words FROM _lx_notes n LEFT JOIN _lx_text t ON t.rowid = n.seq WHERE n.tbl = ?"
        index = dict(connection.execute(statement, (table,)).fetchall())
        wanted = {row[column]: searchable(table, dict(row)) for row in connection.execute(f"SELECT * FROM {table}")}
        if differing := sum(index.get(key) != wanted.get(key) for key in {*index, *wanted}):
            yield f"index: {differing} rows of {table} are not as the search index has them"


def _broken_references(connection: sqlite3.Connection) -> Iterator[str]:
    for table, references in schema.REFERENCES.items():
        for column, target in references.items():
            broken = f"{table} WHERE {column} NOT NULL AND {column} NOT IN (SELECT id FROM {target})"
            if count := count_rows(connection, broken):
                yield f"references: {count} rows of {table} have a {column} that is not in {target}"


def _visible(connection: sqlite3.Connection) -> dict[str, Table]:
    return {name: table for name, table in schema.all_tables(connection).items() if not name.startswith(PRIVATE)}


def _summary(connection: sqlite3.Connection, table: Table) -> Row:
    count = count_rows(connection, quoted(table.name))
    return {"name": table.name, "domain": _domain(table), "classification": table.klass, "rows": count}


def _domain(table: Table) -> str:
    return table.name.partition("_")[0]
