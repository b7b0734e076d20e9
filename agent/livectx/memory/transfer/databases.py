"""Importing from a SQLite file or a PostgreSQL server."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from livectx.memory.rows import Writer, count_rows
from livectx.memory.schema import PRIVATE, Column, Table, checked, quoted
from livectx.memory.transfer.rows import Source, Tally, merge_rows
from livectx.memory.versions import Row
from livectx.plumbing.errors import ConfigError, LivectxError


class Foreign(NamedTuple):
    """This is a table of another database."""

    name: str
    columns: list[str]
    key: tuple[str, ...]
    size: int
    rows: Callable[[], Iterator[Row]]


def merge_tables(
    writer: Writer, found: list[Foreign], mapping: Mapping[str, str], advance: Callable[[int], None]
) -> Tally:
    """`mapping` has `TABLE` or `TABLE.COLUMN` keys. An unmapped table goes to ours of its name, if any."""
    names = {name for table in found for name in (table.name, *(f"{table.name}.{c}" for c in table.columns))}
    if unknown := mapping.keys() - names:
        raise ConfigError(f"The source has no {min(unknown)}; its tables are {', '.join(t.name for t in found)}.")
    sources, skipped = [], []
    for table in found:
        target = mapping.get(table.name, table.name.replace(".", "_")).lower()
        columns = {name: mapping.get(f"{table.name}.{name}", name.lower()) for name in table.columns}
        if not target or target.startswith(PRIVATE) or (target not in writer.tables and table.name not in mapping):
            skipped.append(table.name)
            continue
        if target not in writer.tables:
            key = tuple(columns[name] for name in table.key)
            writer.define(checked(Table(target, tuple(Column(c, "") for c in columns.values() if c), key, "internal")))
        sources.append(Source(target, table.size, partial(_renamed, table, columns)))
    if not sources:
        raise ConfigError(f"None of its tables ({', '.join(skipped)}) is one of livectx's; use --map THEIRS=OURS.")
    tally = merge_rows(writer, sources, advance)
    if skipped:
        tally.notes.append(f"Not imported, since --map does not name them: {', '.join(skipped)}.")
    return tally


def _renamed(table: Foreign, columns: Mapping[str, str]) -> Iterator[Row]:
    return ({columns[name]: value for name, value in row.items() if columns[name]} for row in table.rows())


@contextmanager
def sqlite_tables(path: Path) -> Iterator[list[Foreign]]:
    def rows(name: str) -> Iterator[Row]:
        return map(dict, connection.execute(f"SELECT * FROM {quoted(name)}"))

    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        try:
            connection.execute("BEGIN")
            found = []
            for (name,) in connection.execute("SELECT name FROM pragma_table_list WHERE type = 'table'").fetchall():
                if not name.startswith("sqlite_"):
                    columns = connection.execute("SELECT name, pk FROM pragma_table_info(?)", (name,)).fetchall()
                    key = tuple(column for column, place in sorted(columns, key=lambda c: c[1]) if place)
                    size = count_rows(connection, quoted(name))
                    found.append(Foreign(name, [column[0] for column in columns], key, size, partial(rows, name)))
        except sqlite3.Error as error:
            raise LivectxError(f"{path} cannot be read ({error}); mend it and try again.") from None
        yield found


_POSTGRES_TABLES = """
    SELECT n.nspname AS schema, c.relname AS name,
        ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            ORDER BY attnum) AS columns,
        ARRAY(SELECT attname::text FROM pg_index i JOIN pg_attribute a ON a.attrelid = c.oid AND attnum = ANY(indkey)
            WHERE i.indrelid = c.oid AND indisprimary) AS key
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema)'
        AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY 1, 2"""


@contextmanager
def postgres_tables(url: str) -> Iterator[list[Foreign]]:
    try:
        import psycopg
        from psycopg.rows import dict_row
    except ImportError:
        raise LivectxError("That needs the `postgres` extra; install livectx[postgres].") from None

    def rows(name: str) -> Iterator[Row]:
        # A named cursor streams.
        with connection.cursor("livectx") as cursor:
            cursor.itersize = 2000
            yield from cursor.execute(f"SELECT * FROM {name}".replace("%", "%%"), ())

    try:
        with psycopg.connect(url, row_factory=dict_row, connect_timeout=10) as connection:
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            found = []
            for table in connection.execute(_POSTGRES_TABLES).fetchall():
                full = f"{quoted(table['schema'])}.{quoted(table['name'])}"
                name = table["name"] if table["schema"] == "public" else f"{table['schema']}.{table['name']}"
                size = connection.execute(f"SELECT count(*) AS size FROM {full}").fetchall()[0]["size"]
                found.append(Foreign(name, table["columns"], tuple(table["key"]), size, partial(rows, full)))
            yield found
    except psycopg.Error as error:
        # An error about the URL itself would quote it, password and all.
        cause = (
            " ".join(str(error).split())[:300] if isinstance(error, psycopg.OperationalError) else type(error).__name__
        )
        raise LivectxError(f"PostgreSQL failed ({cause}); check the URL and the server.") from None
