"""Chats in a SQLite file, which any process of the machine may open."""

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from livectx.chat.errors import StoreUnavailableError
from livectx.chat.stores import AUDIT_ENTRIES, FORMAT, HEAD, MARKER_SECONDS, Decide
from livectx.plumbing.errors import NewerFormatError
from livectx.plumbing.locks import locked
from livectx.plumbing.system import refuse_old_sqlite

_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE chats (key TEXT PRIMARY KEY, expires_at REAL NOT NULL, live INT NOT NULL) WITHOUT ROWID;
    CREATE INDEX chats_by_expiry ON chats (live, expires_at);
    CREATE TABLE fields (key TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (key, name));
    CREATE TABLE audit (number INTEGER PRIMARY KEY, entry TEXT NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class SqliteStore:
    def __init__(self, path: Path, clock: Callable[[], float]) -> None:
        self._path, self._clock = path, clock
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._deleted = False

    def change(self, key: str, decide: Decide) -> None:
        with self._transaction() as connection:

            def read(names: Sequence[str]) -> Mapping[str, str]:
                statement = "SELECT name, value FROM fields WHERE key = ? AND name IN (SELECT value FROM json_each(?))"
                return dict(connection.execute(statement, (key, json.dumps(names))))

            change = decide(read, bool(connection.execute("SELECT 1 FROM chats WHERE key = ?", (key,)).fetchall()))
            for name, value in change.fields.items():
                if value is None:
                    connection.execute("DELETE FROM fields WHERE key = ? AND name = ?", (key, name))
                else:
                    connection.execute("REPLACE INTO fields VALUES (?, ?, ?)", (key, name, value))
            if change.lifetime:
                connection.execute("REPLACE INTO chats VALUES (?, ?, 1)", (key, self._clock() + change.lifetime))
            elif change.lifetime == 0:
                connection.execute("DELETE FROM chats WHERE key = ?", (key,))
                self._deleted |= connection.execute("DELETE FROM fields WHERE key = ?", (key,)).rowcount > 0
            number = connection.execute("INSERT INTO audit (entry) VALUES (?)", (change.audit,)).lastrowid
            connection.execute("DELETE FROM audit WHERE number <= ? - ?", (number, AUDIT_ENTRIES))

    def heads(self) -> Mapping[str, str]:
        if not self._path.exists():
            return {}
        with self._transaction() as connection:
            statement = "SELECT key, value FROM chats CROSS JOIN fields USING (key) WHERE live = 1 AND name = ?"
            return dict(connection.execute(statement, (HEAD,)))

    def audit(self, limit: int) -> list[str]:
        if not self._path.exists():
            return []
        with self._transaction() as connection:
            rows = connection.execute("SELECT entry FROM audit ORDER BY number DESC LIMIT ?", (limit,))
            return [entry for (entry,) in rows]

    def sweep(self) -> None:
        if self._path.exists():
            with self._transaction():
                pass

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._file_lock():
                connection = self._connection = self._connection or self._open()
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    self._expire(connection)
                    yield connection
                if self._deleted:
                    # Until then, the write-ahead log would still hold what was deleted.
                    self._deleted = False
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailableError(
                f"{self._path} cannot be used ({error}); check its folder and the free space, or delete it."
            ) from None

    @contextmanager
    def _file_lock(self) -> Iterator[None]:
        """SQLite's own waiting is by polling, in which one of many writers can starve."""
        if self._connection is None:
            for folder in reversed(self._path.parents[:2]):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(Path(f"{self._path}.lock")):
            yield

    def _open(self) -> sqlite3.Connection:
        refuse_old_sqlite()
        if not self._path.exists():
            os.close(os.open(self._path, os.O_CREAT, 0o600))
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise NewerFormatError(self._path, found, FORMAT)
        connection.executescript(f"PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; {'' if found else _SCHEMA}")
        return connection

    def _expire(self, connection: sqlite3.Connection) -> None:
        now = self._clock()
        statement = "UPDATE chats SET live = 0 WHERE live = 1 AND expires_at <= ? RETURNING key"
        if expired := connection.execute(statement, (now,)).fetchall():
            connection.executemany("DELETE FROM fields WHERE key = ?", expired)
            self._deleted = True
        connection.execute("DELETE FROM chats WHERE live = 0 AND expires_at <= ?", (now - MARKER_SECONDS,))
