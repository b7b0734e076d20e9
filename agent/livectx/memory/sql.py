"""SQL from a model. SQLite's authorizer decides what may run."""

import json
import re
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager

from livectx.memory import schema
from livectx.memory.database import Memory
from livectx.memory.excluded import taken_out
from livectx.memory.rows import Writer
from livectx.memory.schema import CLASSES, PRIVATE, RANDOM_ID, Class, Column, Table, checked
from livectx.memory.versions import Row, decode, encode
from livectx.plumbing.errors import LivectxError

SECONDS = 5
MOST_VALUE_BYTES = 1024 * 1024
MOST_ROWS = 10_000
MOST_ROWS_WRITTEN = 20_000
_MOST_RESULT_BYTES = 4 * MOST_VALUE_BYTES
_MOST_HEAP_BYTES = 512 * 1024 * 1024

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_CHANGING = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_INDEXING = (sqlite3.SQLITE_CREATE_INDEX, sqlite3.SQLITE_REINDEX)
_DESCRIBING = ("table_info", "table_xinfo", "index_list", "index_info")
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer", "fts5")
_ENGINE_TABLES = ("sqlite_", "dbstat")
_DROPPED = re.compile(r"\b(CHECK|REFERENCES|COLLATE)\b", re.IGNORECASE)
_TOO_MANY = f"The statement was stopped at the limit of {MOST_ROWS_WRITTEN:,} rows; write fewer at a time."
_MOST_PAGES_ADDED = 16 * 1024


class _Guard:
    """This is SQLite's authorizer for a model's SQL. It notes why it refused, since SQLite only says that it did."""

    def __init__(self, *, writing: bool) -> None:
        self._writing = writing
        self.refusal = ""
        self.actions: dict[int, str] = {}

    def __call__(self, action: int, first: str | None, second: str | None, db: str | None, inside: str | None) -> int:
        names = (first or "").lower(), (second or "").lower()
        # `inside` is also the name of a `WITH` clause, so it vouches for nothing but a trigger's one job.
        if inside and inside.startswith(PRIVATE) and (action, first) == (sqlite3.SQLITE_INSERT, "_lx_dirty"):
            return sqlite3.SQLITE_OK
        if refusal := self._refusal(action, *names, db):
            self.refusal = self.refusal or refusal
            return sqlite3.SQLITE_DENY
        if not names[0].startswith("sqlite_"):
            self.actions.setdefault(action, names[0])
        return sqlite3.SQLITE_OK

    def _refusal(self, action: int, first: str, second: str, db: str | None) -> str | None:
        named = (first, second) if action in (*_INDEXING, sqlite3.SQLITE_PRAGMA) else (first,)
        # SQLite writes its catalogue for CREATE and for table-valued functions, and lets no statement do so.
        if first == "sqlite_master" and action in (*_CHANGING, sqlite3.SQLITE_READ):
            return None
        if any(name.startswith(PRIVATE) for name in named) or (action in _READING and first.startswith(_ENGINE_TABLES)):
            return "livectx's bookkeeping tables are not for use; memory_schema lists the others"
        if action in _READING:
            return (
                f"{second}() is not allowed"
                if action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS
                else None
            )
        if action == sqlite3.SQLITE_PRAGMA and first in _DESCRIBING:
            return None
        if action in (*_CHANGING, *_INDEXING, sqlite3.SQLITE_CREATE_TABLE) and db == "main":
            return None if self._writing else "memory_query only reads; use memory_write"
        return "only SELECT, INSERT, UPDATE, DELETE, CREATE TABLE and CREATE INDEX are allowed"


def query(memory: Memory, sql: str, params: Sequence[object], limit: int, hidden: Collection[int] = ()) -> Row:
    if not 1 <= limit <= MOST_ROWS:
        raise LivectxError(f"`limit` must be from 1 to {MOST_ROWS:,}.")
    rows, size = list[Row](), 0
    with (
        _reading_without(memory, hidden) as connection,
        _guarded(connection, _Guard(writing=False)),
        closing(connection.execute(sql, _bound(params))) as cursor,
    ):
        for row in cursor:
            if len(rows) == limit:
                return {"rows": rows, "count": len(rows), "truncated": True}
            text = encode(tuple(row))
            if (size := size + len(text)) > _MOST_RESULT_BYTES:
                raise LivectxError("The result is past the limit of 4 MB; ask for fewer rows or columns.")
            rows.append(dict(zip(_distinct(row.keys()), json.loads(text, parse_constant=str), strict=True)))
    return {"rows": rows, "count": len(rows), "truncated": False}


@contextmanager
def _reading_without(memory: Memory, hidden: Collection[int]) -> Iterator[sqlite3.Connection]:
    if not hidden:
        with memory.reading() as connection:
            yield connection
        return
    with memory.writing(commit=False) as writer, taken_out(writer.connection, hidden):
        yield writer.connection


def _distinct(names: list[str]) -> list[str]:
    """A second `id` becomes `id:2`."""
    seen: Counter[str] = Counter()
    found = []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}:{seen[name]}")
    return found


def write(memory: Memory, sql: str, params: Sequence[object], asked: Class | None, hidden: Collection[int] = ()) -> Row:
    with memory.writing() as writer:
        connection, guard = writer.connection, _Guard(writing=True)
        connection.execute("SAVEPOINT statement")
        with taken_out(connection, hidden):
            before = connection.total_changes
            # Each row also makes its trigger write one or two.
            with _guarded(connection, guard, lambda: connection.total_changes - before > 3 * MOST_ROWS_WRITTEN):
                for _ in connection.execute(sql, _bound(params)):
                    pass
            (changes,) = connection.execute("SELECT changes()").fetchone()
        if name := guard.actions.get(sqlite3.SQLITE_CREATE_TABLE):
            if name not in writer.tables:
                table = described(connection, name, asked or "internal")
                connection.execute("ROLLBACK TO statement")
                writer.define(table)
                if _DROPPED.search(sql):
                    writer.warnings.append("CHECK, REFERENCES and COLLATE are not kept.")
            return {"changes": 0, "last_id": None} | writer.outcome
        if sqlite3.SQLITE_CREATE_INDEX in guard.actions:
            _refuse_unique(connection, writer.tables)
            return {"changes": 0, "last_id": None, "classification": "local", "warning": None}
        return _changed(writer, guard, asked, changes)


def create_index(writer: Writer, sql: str) -> None:
    """Run a statement from a file, which must make an index that is not `UNIQUE`."""
    if not sql.startswith("CREATE INDEX "):
        raise LivectxError("Its statement does not begin with CREATE INDEX.")
    with _guarded(writer.connection, _Guard(writing=True)):
        writer.connection.execute(sql)


def _changed(writer: Writer, guard: _Guard, asked: Class | None, changes: int) -> Row:
    name = next((guard.actions[action] for action in _CHANGING if action in guard.actions), None)
    if name is None:
        if sqlite3.SQLITE_SELECT in guard.actions:
            raise LivectxError("That statement changes nothing; use memory_query to read.")
        return {"changes": 0, "last_id": None, "classification": None, "warning": "Nothing had to be done."}
    table = writer.tables[name]
    if asked and CLASSES.index(asked) < CLASSES.index(table.klass):
        raise LivectxError(f"{name} is {table.klass}, and a write may only narrow its rows' class; leave it out.")
    if changes > MOST_ROWS_WRITTEN:
        raise LivectxError(_TOO_MANY)
    if changes == 0:
        writer.klass = schema.narrowest(table.klass, asked)
    writer.settle(asked, moving=sqlite3.SQLITE_UPDATE in guard.actions)
    inserted = sqlite3.SQLITE_INSERT in guard.actions and len(writer.last_key) == 1
    return {"changes": changes, "last_id": writer.last_key[0] if inserted else None} | writer.outcome


def described(connection: sqlite3.Connection, name: str, klass: Class) -> Table:
    """A table as data, which is how it is made here and how it would travel."""
    _refuse_unique(connection, [name])
    rows = connection.execute("SELECT * FROM pragma_table_xinfo(?)", (name,)).fetchall()
    if any(row["hidden"] for row in rows):
        raise LivectxError("A generated column is not allowed; compute it in the query instead.")
    key = tuple(row["name"] for row in sorted(rows, key=lambda row: row["pk"]) if row["pk"])
    columns = (
        Column(row["name"], "INT", RANDOM_ID)
        if key == (row["name"],) and row["type"].upper() in ("INT", "INTEGER", "BIGINT") and not row["dflt_value"]
        else Column(row["name"], row["type"], row["dflt_value"], bool(row["notnull"]))
        for row in rows
    )
    return checked(Table(name, tuple(columns), key, klass))


def _refuse_unique(connection: sqlite3.Connection, tables: Collection[str]) -> None:
    statement = """SELECT 1 FROM pragma_index_list(?) WHERE "unique" AND origin != 'pk'"""
    if any(connection.execute(statement, (name,)).fetchone() for name in tables):
        raise LivectxError("UNIQUE is refused, since two machines could each write the value; make it the primary key.")


def _bound(params: Sequence[object]) -> list[object]:
    values = (decode(encode(value)) if isinstance(value, dict) else value for value in params)
    return [encode(value) if isinstance(value, dict | list) else value for value in values]


@contextmanager
def _guarded(connection: sqlite3.Connection, guard: _Guard, too_many: Callable[[], bool] = bool) -> Iterator[None]:
    (pages,) = connection.execute("PRAGMA page_count").fetchone()
    connection.execute(f"PRAGMA max_page_count = {pages + _MOST_PAGES_ADDED}").fetchall()
    connection.execute(f"PRAGMA hard_heap_limit = {_MOST_HEAP_BYTES}").fetchall()
    usual = connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES)
    # Setting an authorizer also makes SQLite prepare cached statements anew, so none escapes it.
    connection.set_authorizer(guard)
    connection.set_progress_handler(too_many, 1000)
    # A timer, since a few slow functions would never add up to a call of the progress handler.
    timer = threading.Timer(SECONDS, connection.interrupt)
    timer.start()
    started = time.monotonic()
    try:
        yield
    except MemoryError:
        raise LivectxError("The statement was stopped at the limit of 512 MB of memory; simplify it.") from None
    except sqlite3.Error as error:
        raise LivectxError(_explained(error, guard, late=time.monotonic() - started >= SECONDS - 0.1)) from None
    finally:
        timer.cancel()
        timer.join()
        connection.set_authorizer(None)
        connection.set_progress_handler(None, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)
        connection.execute("PRAGMA max_page_count = 4294967294").fetchall()


def _explained(error: sqlite3.Error, guard: _Guard, *, late: bool) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if guard.refusal:
        return f"The statement was refused: {guard.refusal}."
    if name == "SQLITE_INTERRUPT":
        return f"The statement was stopped at the time limit of {SECONDS} s; narrow it." if late else _TOO_MANY
    if name == "SQLITE_TOOBIG":
        return "A value is past the limit of 1 MB; make it smaller."
    if name == "SQLITE_FULL":
        return "The statement was stopped at the limit of 64 MB written, or the disk is full; write less at a time."
    return f"The statement failed ({error}); memory_schema shows the tables and their columns."
