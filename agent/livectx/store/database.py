"""The SQLite file, its format and its migrations."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from livectx.errors import LivectxError, NewerFormatError
from livectx.rules.model import Problem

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
)


class Database:
    """One connection for all threads. Without a path it lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self._lock = threading.RLock()
        self._damage: Problem | None = None
        self.failure: Problem | None = None
        self.on_failure: Callable[[], None] = lambda: None
        """Called, on the writer's thread, when writes begin to fail or work again."""
        self._path = path
        try:
            self._connection = _open(path)
        except sqlite3.OperationalError as error:
            raise LivectxError(f"{path} cannot be opened ({error}); check its folder and the free space.") from None
        except sqlite3.DatabaseError:
            assert path
            aside = path.with_name(f"{path.name}.damaged-{int(time.time())}")
            for suffix in ("", "-wal", "-shm"):
                if (part := Path(f"{path}{suffix}")).exists():
                    part.rename(f"{aside}{suffix}")
            self._damage = Problem(str(path), f"was damaged and is now {aside.name}; sessions get their rules again")
            self._connection = _open(path)

    @property
    def problems(self) -> list[Problem]:
        return [problem for problem in (self._damage, self.failure) if problem]

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def writing(self, *, telling: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction. If it fails, as on a full disk, that becomes a problem and sessions are still served.

        Unless it is `telling`, it is so small that its success proves nothing.
        """
        with self._lock:
            failure = None if telling else self.failure
            try:
                with self._connection:
                    yield self._connection
            except sqlite3.DatabaseError as error:
                failure = Problem(str(self._path), f"cannot be written ({error}); a restart may repeat some changes")
            if failure != self.failure:
                self.failure = failure
                self.on_failure()

    def counter(self, name: str) -> int:
        return next((int(value) for (value,) in self.query("SELECT value FROM counters WHERE name = ?", name)), 0)

    def set_counter(self, name: str, value: int) -> None:
        with self.writing(telling=False) as connection:
            connection.execute("REPLACE INTO counters VALUES (?, ?)", (name, value))

    def close(self) -> None:
        with self._lock:
            self._connection.close()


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
