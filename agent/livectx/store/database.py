"""The SQLite file, its format and its migrations."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from livectx.errors import LivectxError, NewerFormatError
from livectx.problems import Problem

T = TypeVar("T")

# Step N brings a file from format N to N + 1. A released step is never edited.
_MIGRATIONS = (
    """
    CREATE TABLE runs (hash TEXT PRIMARY KEY, blocks TEXT NOT NULL);
    CREATE TABLE items (hash TEXT PRIMARY KEY, settings TEXT NOT NULL, runs TEXT NOT NULL);
    CREATE TABLE sessions (
        key TEXT PRIMARY KEY, project TEXT NOT NULL, last_seen REAL NOT NULL,
        state TEXT NOT NULL, items TEXT NOT NULL
    );
    CREATE TABLE deliveries (session TEXT NOT NULL, time REAL NOT NULL, version TEXT NOT NULL, text TEXT NOT NULL);
    CREATE INDEX deliveries_by_session ON deliveries (session);
    CREATE TABLE projects (root TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (root, name));
    CREATE TABLE last_good (root TEXT NOT NULL, path BLOB NOT NULL, text TEXT NOT NULL, PRIMARY KEY (root, path));
    CREATE TABLE rules (hash TEXT PRIMARY KEY, item TEXT NOT NULL, content TEXT NOT NULL);
    CREATE TABLE versions (
        id INTEGER PRIMARY KEY, root TEXT NOT NULL, version TEXT NOT NULL, time REAL NOT NULL,
        entry TEXT NOT NULL, layout TEXT NOT NULL
    );
    CREATE INDEX versions_by_root ON versions (root, id);
    CREATE TABLE authors (session TEXT NOT NULL, fingerprint TEXT NOT NULL, PRIMARY KEY (session, fingerprint));
    CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
    """,
    """
    CREATE TABLE working_sets (
        session TEXT PRIMARY KEY, content TEXT NOT NULL DEFAULT '[[], []]', compacted_at REAL, words TEXT
    );
    """,
    "CREATE TABLE item_lists (hash TEXT PRIMARY KEY, items TEXT NOT NULL);",
    # Format 4 has the same tables. Its items and sessions have more keys, which an older release would take for damage.
    "SELECT 1",
)


class Database:
    """One connection for all threads. Without a path it lives in memory.

    Sessions are served whatever becomes of the file. A damaged one is set aside, and a failed write is a problem.
    """

    def __init__(self, path: Path | None = None) -> None:
        self.failure: Problem | None = None
        self.on_loss: Callable[[], None] = lambda: None
        """Called, on any thread, when the file has missed a write or has been set aside."""
        self._lock = threading.RLock()
        self._damage: Problem | None = None
        self._path, self._losses, self._homeless = path, 0, False
        try:
            self._connection = _open(path)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if not _is_damage(error):
                raise LivectxError(f"{path} cannot be opened ({error}); check its folder and the free space.") from None
            self._set_aside()

    @property
    def problems(self) -> list[Problem]:
        return [problem for problem in (self._damage, self.failure) if problem]

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise
                self._start_afresh()
                return self._connection.execute(statement, values).fetchall()

    def decoded(self, read: Callable[[], T]) -> T:
        """What `read` makes of stored rows. Rows that make no sense are damage too, which SQLite cannot see."""
        with self._lock:
            try:
                return read()
            except (ValueError, LookupError, TypeError):
                self._start_afresh()
                return read()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction."""
        with self._lock:
            try:
                with self._connection:
                    yield self._connection
            except sqlite3.DatabaseError as error:
                if _is_damage(error):
                    self._start_afresh()
                else:
                    self._fail(error)

    def recover(self, store_again: Callable[[], None]) -> bool:
        """The failure is over if all that `store_again` writes gets through."""
        with self._lock:
            if self._homeless:
                self._start_afresh()
            before = self._losses
        store_again()
        self.set_counter("recoveries", self.counter("recoveries") + 1)
        with self._lock:
            if recovered := self._losses == before and not self._homeless:
                self.failure = None
            return recovered

    def counter(self, name: str) -> int:
        return next((int(value) for (value,) in self.query("SELECT value FROM counters WHERE name = ?", name)), 0)

    def set_counter(self, name: str, value: int) -> None:
        with self.writing() as connection:
            connection.execute("REPLACE INTO counters VALUES (?, ?)", (name, value))

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _fail(self, error: Exception) -> None:
        message = f"cannot be written ({error}); sessions are still served, and livectx keeps trying"
        self.failure = self.failure or Problem(str(self._path), message)
        self._lose()

    def _lose(self) -> None:
        self._losses += 1
        self.on_loss()

    def _start_afresh(self) -> None:
        self._connection.close()
        try:
            self._set_aside()
        except (OSError, sqlite3.DatabaseError) as error:
            # Until a new file can be made.
            self._connection, self._homeless = _open(None), True
            self._fail(error)
        else:
            self._homeless = False
            self._lose()

    def _set_aside(self) -> None:
        path = self._path
        assert path
        aside = path.with_name(f"{path.name}.damaged-{time.time_ns() // 1000}")
        # After a try that failed, the file is only the start of a new one.
        keep = not (self._homeless and self._damage)
        for suffix in ("-wal", "-shm", ""):
            if (part := Path(f"{path}{suffix}")).exists():
                part.rename(f"{aside}{suffix}") if keep else part.unlink()
        if keep:
            outcome = "its history is lost, and sessions are sent what they may lack"
            self._damage = Problem(str(path), f"was damaged and is now {aside.name}; {outcome}")
        self._connection = _open(path)


def _is_damage(error: Exception) -> bool:
    """Every statement is livectx's own, so a plain error means a table or a value that is not as it was left."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        return not isinstance(error, sqlite3.ProgrammingError)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _open(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
    try:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > len(_MIGRATIONS):
            raise NewerFormatError(path, found, len(_MIGRATIONS))
        if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
        # A commit then survives the process's death without waiting for the disk.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        for number, step in enumerate(_MIGRATIONS[found:], found + 1):
            connection.executescript(f"BEGIN; {step}; PRAGMA user_version = {number}; COMMIT;")
    except BaseException:
        connection.close()
        raise
    return connection
