"""SQLite's log files, `memory.db-wal` and `memory.db-shm`, and telling when they belong to an earlier database.

They stay where they are when `memory.db` is deleted or replaced, and SQLite would apply them to the new file, which
damages it. So livectx records how the database and the log were after each write. If the database has changed since
and the log has not, then something other than SQLite changed it.

The record is `memory.files.json` (format 1). A copy made over the database while a long read keeps the log from being
emptied is not noticed.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from livectx.plumbing.atomic import free_name
from livectx.plumbing.home import read_versioned

_FORMAT = 1
_RECORD_BYTES = 256


class _State(NamedTuple):
    """The record stores it as a list, in this order."""

    inode: int
    size: int
    mtime_ns: int


class Inodes(NamedTuple):
    """These are the inodes of the database and its two log files. None stands for no file."""

    database: int | None
    log: int | None
    log_index: int | None


class LogFiles:
    """Only a holder of the write lock may call the methods that change a file."""

    def __init__(self, database: Path) -> None:
        self._database, self._record = database, database.with_suffix(".files.json")
        self._log, self._log_index = Path(f"{database}-wal"), Path(f"{database}-shm")

    def inodes(self) -> Inodes:
        states = map(_state, (self._database, self._log, self._log_index))
        return Inodes(*(state.inode if state else None for state in states))

    def are_left_over(self) -> bool:
        # In this order, a write that goes on meanwhile shows in the log if it shows in the database.
        database, log = _state(self._database), _state(self._log)
        if log is None:
            # SQLite makes the log before its index, and may be doing so just now.
            return self._log_index.exists() and not self._log.exists()
        if database is None:
            return True
        recorded_database, recorded_log = self._recorded()
        if log != recorded_log or recorded_database is None:
            return False
        # While the log holds pages, SQLite may copy them into the database without changing the log.
        return database.inode != recorded_database.inode if log.size else database != recorded_database

    def refuse_newer_record(self) -> None:
        self._recorded()

    def is_recorded(self) -> bool:
        return self._recorded() == (_state(self._database), _state(self._log))

    def record(self) -> None:
        """In place and at a fixed length, which costs a write almost nothing and works on a full disk."""
        content = {"format": _FORMAT, "database": _state(self._database), "log": _state(self._log)}
        with suppress(OSError), open(os.open(self._record, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(json.dumps(content).ljust(_RECORD_BYTES))

    def set_aside(self) -> None:
        """A log that is not empty is kept, since it holds the last writes of a database that may have been moved."""
        self._log_index.unlink(missing_ok=True)
        if (log := _state(self._log)) and log.size:
            self._log.rename(free_name(self._log, "left-over"))
        self.discard()

    def discard(self) -> None:
        self._log_index.unlink(missing_ok=True)
        self._log.unlink(missing_ok=True)

    def _recorded(self) -> tuple[_State | None, _State | None]:
        try:
            content = read_versioned(self._record, _FORMAT)
            return _State(*content["database"]), _State(*content["log"])
        except (OSError, ValueError, KeyError, TypeError):
            return None, None


def _state(path: Path) -> _State | None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return _State(found.st_ino, found.st_size, found.st_mtime_ns)
