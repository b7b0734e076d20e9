"""A process's connections to the memory. They follow the file's name when the file is deleted or replaced."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from livectx.memory import schema
from livectx.memory.log_files import Inodes, LogFiles
from livectx.plumbing.errors import LivectxError, NewerFormatError
from livectx.plumbing.locks import locked
from livectx.plumbing.system import refuse_old_sqlite

# Only another program can make a writer wait here, since livectx's own writers queue for the write lock.
_BUSY_MS = 60_000
_CHECKPOINT_WAIT_MS = 20
# A hook may be among those who wait, and it gives up after 1.5 s.
_REPLACEMENT_WAIT_SECONDS = 0.5


class ReplacedError(LivectxError):
    """The memory's file is not the one with which some work began."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was deleted or replaced just now, so this did not take effect; try again.")


class Connections:
    """This is a thread-safe pool of one process's connections to the memory."""

    def __init__(self, path: Path) -> None:
        self.generation = 0
        """Goes up each time the file turns out to be another one."""
        self._path, self._log_files = path, LogFiles(path)
        self._inodes: Inodes | None = None
        self._idle: list[sqlite3.Connection] = []
        self._observer: sqlite3.Connection | None = None
        self._in_use_count = 0
        self._condition = threading.Condition()

    @contextmanager
    def borrowed(self) -> Iterator[sqlite3.Connection]:
        with self._condition:
            self._reopen_if_replaced()
            connection = self._idle.pop() if self._idle else self._open()
            self._in_use_count += 1
        try:
            yield connection
        finally:
            try:
                connection.rollback()
            finally:
                with self._condition:
                    self._idle.append(connection)
                    self._in_use_count -= 1
                    self._condition.notify_all()

    def revision(self) -> tuple[int, int]:
        with self._condition:
            self._reopen_if_replaced()
            # `data_version` changes only for the writes of other connections, so this one never writes.
            self._observer = self._observer or self._open()
            return self.generation, self._observer.execute("PRAGMA data_version").fetchone()[0]

    def write_lock(self, *, wait: bool) -> AbstractContextManager[None]:
        """SQLite's own waiting is by polling, in which one of many writers can starve."""
        return locked(self._path.with_suffix(".lock"), wait=wait)

    @contextmanager
    def checked_write(self, connection: sqlite3.Connection) -> Iterator[None]:
        """Around a transaction, under the write lock. Raises ReplacedError unless it went into the present file."""
        if self._are_outdated():
            raise ReplacedError(self._path)
        try:
            yield
        finally:
            connection.rollback()
            _empty_log(connection)
            present = self._log_files.inodes()
            if present == self._inodes:
                self._log_files.record()
            elif self._inodes and present.log == self._inodes.log:
                # This write has changed the log, so nobody else could tell that it is left over.
                self._log_files.set_aside()
        if present != self._inodes:
            raise ReplacedError(self._path)

    def close(self) -> None:
        """Close those that are not in use."""
        with self._condition:
            for connection in filter(None, (*self._idle, self._observer)):
                connection.close()
            self._idle, self._observer = [], None
            if not self._in_use_count:
                self._inodes, self.generation = None, self.generation + 1

    def _are_outdated(self) -> bool:
        return self._inodes not in (None, self._log_files.inodes()) or self._log_files.are_left_over()

    def _reopen_if_replaced(self) -> None:
        deadline = time.monotonic() + _REPLACEMENT_WAIT_SECONDS
        while self._are_outdated():
            # All are closed before one is opened, since SQLite shares the log's index among a process's connections.
            if not self._in_use_count and not self._log_files.are_left_over():
                self.close()
                return
            with suppress(BlockingIOError), self.write_lock(wait=False):
                if self._log_files.are_left_over():
                    self._log_files.set_aside()
                    continue
            if time.monotonic() > deadline:
                raise ReplacedError(self._path)
            self._condition.wait(0.01)

    def _open(self) -> sqlite3.Connection:
        refuse_old_sqlite()
        self._log_files.refuse_newer_record()
        before = self._log_files.inodes().database
        if before is None:
            self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
        connection = sqlite3.connect(self._path, timeout=_BUSY_MS / 1000, isolation_level=None, check_same_thread=False)
        try:
            opened = before or self._log_files.inodes().database
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        self._inodes = self._inodes or self._log_files.inodes()._replace(database=opened)
        if not self._log_files.is_recorded():
            # If the lock is taken, its holder will record them. On a read-only disk nothing will change.
            with suppress(OSError), self.write_lock(wait=False):
                if not self._are_outdated():
                    self._log_files.record()
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        if (found := format_of(connection)) > len(schema.MIGRATIONS):
            raise NewerFormatError(self._path, found, len(schema.MIGRATIONS))
        # A copy that `VACUUM INTO` made has the format, and no log.
        if found < len(schema.MIGRATIONS) or connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
            with self.write_lock(wait=True):
                connection.execute("PRAGMA journal_mode = WAL").fetchall()
                connection.execute("BEGIN IMMEDIATE")
                for step in schema.MIGRATIONS[format_of(connection) :]:
                    step(connection)
                connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")
                connection.execute("COMMIT")
                _empty_log(connection)
                self._log_files.record()
        # With recursive triggers, a row that REPLACE pushes out is noted too.
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA recursive_triggers = ON")
        # Or each statement that fires a trigger would keep its journal in a file.
        connection.execute("PRAGMA temp_store = MEMORY")


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _empty_log(connection: sqlite3.Connection) -> None:
    """So that `memory.db` alone holds everything, for someone who copies or moves it.

    If a long read or a full disk prevents that, the log keeps its pages until the next write.
    """
    connection.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
    with suppress(sqlite3.DatabaseError):
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    connection.execute(f"PRAGMA busy_timeout = {_BUSY_MS}")
