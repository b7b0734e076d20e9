"""The one connection to `state.db`, and what becomes of a write that fails or a file that is damaged."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from livectx.core.store.tables import (
    JSON_COLUMNS,
    DamagedFileError,
    connect,
    delete_incomplete,
    error_code,
    is_damaged,
    restore_tables,
)
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.workers import SerialWorker

T = TypeVar("T")
Write = Callable[[sqlite3.Connection], object]

_UNREADABLE_ROWS_KEPT = 1000
_DECODING_ERRORS = (ValueError, LookupError, TypeError, RecursionError, OverflowError)


class UnreadableRowError(ValueError):
    """A row made no sense, and has been set aside."""


class Database:
    """Runs every statement on one worker, whichever thread asks. Without a path, the data lives in memory.

    Sessions are served whatever becomes of the file. A failed write is a problem, a row that makes no sense is
    set aside by itself, and only a file that SQLite's own check finds damaged is set aside as a whole.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.worker = SerialWorker("state.db")
        self.failure: Problem | None = None
        self.on_loss: Callable[[], None] = lambda: None
        """Called on the worker when the file has missed a write, or has lost something that it held."""
        self._damage: Problem | None = None
        self._row_damage: Problem | None = None
        self._path, self._losses = path, 0
        self._is_without_file = False
        """Whether the data is in memory only, because no new file could be made after damage."""
        try:
            self._connection = connect(path)
        except DamagedFileError:
            self._set_file_aside()
        except sqlite3.DatabaseError as error:
            raise LivectxError(f"{path} cannot be opened ({error}); check its folder and the free space.") from None

    @classmethod
    def copy_of(cls, path: Path) -> Self:
        """Return a database in memory with what a file holds, if there is one. The file is never changed."""
        database = cls()
        if path.exists():
            try:
                database._connection, empty = connect(None, copied_from=path), database._connection
                empty.close()
            except (sqlite3.DatabaseError, UnicodeDecodeError):
                database.failure = Problem(str(path), "cannot be read, so counts and any pause or rollback are unknown")
        return database

    @property
    def problems(self) -> list[Problem]:
        return [problem for problem in (self._damage, self._row_damage, self.failure) if problem]

    def query(self, statement: str, *values: object) -> list[Any]:
        def fetch(connection: sqlite3.Connection) -> list[Any]:
            return connection.execute(statement, values).fetchall()

        def run() -> list[Any]:
            try:
                return self._in_transaction(fetch)
            except sqlite3.DatabaseError as error:
                if not self._is_damage(error):
                    raise
                self._start_afresh()
                return fetch(self._connection)

        return self.worker.call(run)

    def write(self, change: Write) -> None:
        """Make a change in one transaction, and wait for it. A failure becomes a problem, and is not raised."""
        self.worker.call(lambda: self._write(change))

    def write_soon(self, change: Write) -> Future[None]:
        """The same without waiting. Whatever is asked of the database afterwards comes after it."""
        return self.worker.submit(lambda: self._write(change))

    def decode_row(self, table: str, where: dict[str, object], decode: Callable[[], T]) -> T:
        """Return what `decode` makes of a row. If it makes no sense, it is set aside, and the caller is told."""
        try:
            return decode()
        except _DECODING_ERRORS as error:
            condition = " AND ".join(f"{column} = :{column}" for column in where)
            self.write(lambda connection: self._set_rows_aside(connection, table, condition, where))
            raise UnreadableRowError(table) from error

    def decode_rows(self, table: str, key: str, rows: Iterable[Any], decode: Callable[..., T]) -> Iterator[T]:
        """The same for rows that begin with the column `key`. Those that make no sense are left out."""
        for row in rows:
            with suppress(UnreadableRowError):
                yield self.decode_row(table, {key: row[0]}, partial(decode, *row))

    def load(self, table: str, columns: str, where: dict[str, object], decode: Callable[..., T]) -> T | None:
        """Return what `decode` makes of those columns of one row, or None if it is not there or makes no sense."""
        condition = " AND ".join(f"{column} = ?" for column in where)
        for row in self.query(f"SELECT {columns} FROM {table} WHERE {condition}", *where.values()):
            with suppress(UnreadableRowError):
                return self.decode_row(table, where, partial(decode, *row))
        return None

    def recover(self, losses_before: int) -> bool:
        """End the failure, if every write has got through since `begin_recovery` returned that count."""

        def run() -> bool:
            self._write(_setting_counter("recoveries", self.counter("recoveries") + 1))
            if recovered := self._losses == losses_before and not self._is_without_file:
                self.failure = None
            return recovered

        return self.worker.call(run)

    def begin_recovery(self) -> int:
        """Call this before everything that is in memory is stored again."""

        def run() -> int:
            if self._is_without_file:
                self._start_afresh()
            self._write(delete_incomplete)
            return self._losses

        return self.worker.call(run)

    def counter(self, name: str) -> int:
        rows = self.query("SELECT CAST(value AS INTEGER) FROM counters WHERE name = ?", name)
        return int(rows[0][0]) if rows else 0

    def set_counter(self, name: str, value: int) -> None:
        self.write_soon(_setting_counter(name, value))

    def close(self) -> None:
        self.worker.call(lambda: self._connection.close())

    def _write(self, change: Write) -> None:
        try:
            self._in_transaction(change)
        except sqlite3.DatabaseError as error:
            if self._is_damage(error):
                self._start_afresh()
            else:
                self._fail(error)

    def _in_transaction(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._connection:
                return work(self._connection)
        except sqlite3.OperationalError as error:
            if "no such table" in str(error):
                self._restore_tables()
            elif "malformed JSON" not in str(error):
                raise
        with self._connection:
            for table, columns in JSON_COLUMNS.items():
                condition = " OR ".join(f"NOT json_valid({column})" for column in columns)
                self._set_rows_aside(self._connection, table, condition, {})
            return work(self._connection)

    def _is_damage(self, error: sqlite3.DatabaseError) -> bool:
        """The check reads the whole file, so it is made only after an error that speaks of damage."""
        return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) and is_damaged(self._connection)

    def _restore_tables(self) -> None:
        if restored := restore_tables(self._connection):
            outcome = "sessions are sent what they may lack"
            self._row_damage = Problem(str(self._path), f"had lost {', '.join(restored)}, now made anew; {outcome}")
            self._count_loss()

    def _set_rows_aside(self, connection: sqlite3.Connection, table: str, condition: str, values: Any) -> None:
        if not (rows := connection.execute(f"SELECT * FROM {table} WHERE {condition}", values).fetchall()):
            return
        copies = [(time.time(), table, ascii(row)) for row in rows]
        connection.executemany("INSERT INTO unreadable_rows VALUES (?, ?, ?)", copies)
        connection.execute(f"DELETE FROM {table} WHERE {condition}", values)
        newest = "SELECT max(rowid) FROM unreadable_rows"
        connection.execute(f"DELETE FROM unreadable_rows WHERE rowid <= ({newest}) - {_UNREADABLE_ROWS_KEPT}")
        outcome = "a session or a version that needed them is forgotten, and sessions are sent what they may lack"
        message = f"had rows that made no sense, which are now in its table `unreadable_rows`; {outcome}"
        self._row_damage = Problem(str(self._path), message)
        self._count_loss()

    def _fail(self, error: Exception) -> None:
        message = f"cannot be written ({error}); sessions are still served, and livectx keeps trying"
        self.failure = self.failure or Problem(str(self._path), message)
        self._count_loss()

    def _count_loss(self) -> None:
        self._losses += 1
        self.on_loss()

    def _start_afresh(self) -> None:
        self._connection.close()
        try:
            self._set_file_aside()
        except (OSError, sqlite3.DatabaseError) as error:
            self._connection, self._is_without_file = connect(None), True
            self._fail(error)
        else:
            self._is_without_file = False
            self._count_loss()

    def _set_file_aside(self) -> None:
        if (path := self._path) is None:
            # Only a copy of a damaged file can be damaged in memory.
            self._connection = connect(None)
            return
        aside = path.with_name(f"{path.name}.damaged-{time.time_ns() // 1000}")
        # After a try that failed, the file is only the start of a new one.
        keep = not (self._is_without_file and self._damage)
        for suffix in ("-wal", "-shm", ""):
            part = Path(f"{path}{suffix}")
            if keep and part.exists():
                part.rename(f"{aside}{suffix}")
            part.unlink(missing_ok=True)
        if keep:
            outcome = "its history is lost, and sessions are sent what they may lack"
            self._damage = Problem(str(path), f"was damaged and is now {aside.name}; {outcome}")
        self._connection = connect(path)


def _setting_counter(name: str, value: int) -> Write:
    return lambda connection: connection.execute("REPLACE INTO counters VALUES (?, ?)", (name, value))
