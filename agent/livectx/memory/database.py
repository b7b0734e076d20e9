"""Opening the memory, and its transactions."""

import fcntl
import os
import socket
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from livectx.errors import LivectxError, NewerFormatError
from livectx.memory import schema
from livectx.memory.rows import Writer
from livectx.memory.versions import Row

# Only another program can make a writer wait here, since livectx's own writers queue for a file lock.
_BUSY_SECONDS = 60
_NOT_ITS_FAULT = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)


class Memory:
    """Thread-safe. Reads never wait for a write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []

    def query(self, statement: str, *values: object) -> list[Row]:
        with self.reading() as connection:
            return [dict(row) for row in connection.execute(statement, values)]

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees one moment."""
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self, *, commit: bool = True, wait: bool = True) -> Iterator[Writer]:
        """All or nothing. Without `wait`, raises BlockingIOError if another write is going on."""
        with self._connection() as connection, self._turn(wait=wait):
            connection.execute("BEGIN IMMEDIATE")
            meta = dict(connection.execute("SELECT name, value FROM _lx_meta").fetchall())
            # A copy that kept its id would number different writes alike.
            place = f"{socket.gethostname()} {self.path.resolve()} {self.path.stat().st_ino}"
            replica = meta["replica"] if meta.get("place") == place else os.urandom(8).hex()
            writer = Writer(connection, meta | {"replica": replica, "place": place})
            writer.settle(strict=False)
            writer.klass, writer.warnings, writer.last_key = None, [], []
            yield writer
            writer.settle()
            updated = writer.meta | {"checksum": writer.checksum}
            connection.executemany("REPLACE INTO _lx_meta VALUES (?, ?)", updated.items() - meta.items())
            if commit:
                connection.execute("COMMIT")
            else:
                connection.execute("ROLLBACK")

    def catch_up(self) -> None:
        """Take in rows that another program wrote, unless that would mean waiting."""
        if self.query("SELECT 1 FROM _lx_dirty LIMIT 1"):
            with suppress(BlockingIOError), self.writing(wait=False):
                pass

    def changes(self) -> Generator[bool, None, None]:
        """Each time it is asked, and at almost no cost: whether anything was written since the last time."""
        seen = None
        with self._connection() as connection:
            while True:
                yield seen != (seen := connection.execute("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
        connection = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        if (found := _format(connection)) > len(schema.MIGRATIONS):
            raise NewerFormatError(self.path, found, len(schema.MIGRATIONS))
        if found < len(schema.MIGRATIONS):
            with self._turn(wait=True):
                connection.execute("PRAGMA journal_mode = WAL").fetchall()
                connection.execute("BEGIN IMMEDIATE")
                for step in schema.MIGRATIONS[_format(connection) :]:
                    step(connection)
                connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")
                connection.execute("COMMIT")
        # With recursive triggers, a row that REPLACE pushes out is noted too.
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA recursive_triggers = ON")
        # Or each statement that fires a trigger would keep its journal in a file.
        connection.execute("PRAGMA temp_store = MEMORY")
        return connection

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self.connect()
            try:
                yield connection
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
                self._idle.append(connection)
        except (OverflowError, UnicodeEncodeError):
            raise LivectxError(
                "A number is too large, or a text is not valid Unicode; mend it and try again."
            ) from None
        except RecursionError:
            raise LivectxError("A value is nested too deeply; flatten it and try again.") from None
        except sqlite3.DatabaseError as error:
            outside = getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_ITS_FAULT
            advice = (
                "check the free space, and that its folder can be written" if outside else "run `livectx memory check`"
            )
            raise LivectxError(f"{self.path} failed ({error}); {advice}.") from None

    @contextmanager
    def _turn(self, *, wait: bool) -> Iterator[None]:
        """SQLite's own waiting is by polling, in which one of many writers can starve."""
        with self.path.with_suffix(".lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield


def _format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
