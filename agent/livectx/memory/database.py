"""The memory's transactions, and what its failures mean."""

import os
import socket
import sqlite3
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from livectx.memory.connections import Connections, ReplacedError
from livectx.memory.rows import Writer, read_meta
from livectx.memory.versions import Row
from livectx.plumbing import system
from livectx.plumbing.errors import LivectxError

_OUTSIDE_CAUSES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
_LOCKED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
REPAIR_ADVICE = "`livectx memory repair` salvages what it can, and keeps the damaged file"


class DamagedError(LivectxError):
    """The memory failed in a way that neither the disk nor another program explains."""

    def __init__(self, path: Path, cause: Exception, advice: str) -> None:
        super().__init__(f"{path} failed ({cause}); {advice}.")
        self.cause = cause


class Memory:
    """This is the shared memory's database. It is thread-safe, and reads never wait for a write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections = Connections(path)

    @property
    def generation(self) -> int:
        """Goes up when the file is deleted or replaced. It cannot change during a transaction."""
        return self._connections.generation

    def refuse_if_replaced(self, generation: int) -> None:
        """For use in a transaction that builds on what was read in an earlier one."""
        if generation != self.generation:
            raise ReplacedError(self.path)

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
        with self._connection() as connection, self.write_lock(wait=wait), self._connections.checked_write(connection):
            connection.execute("BEGIN IMMEDIATE")
            meta = read_meta(connection)
            # A copy that kept its id would number different writes alike.
            file = f"{self.path.resolve()} {self.path.stat().st_ino}"
            # On macOS, earlier releases stored the host name where the machine's id now is.
            place, earlier_place = f"{system.machine_id()} {file}", f"{socket.gethostname()} {file}"
            replica = meta["replica"] if meta.get("place") in (place, earlier_place) else os.urandom(8).hex()
            writer = Writer(connection, meta | {"replica": replica, "place": place})
            writer.settle(strict=False)
            writer.klass, writer.warnings, writer.last_key = None, [], []
            yield writer
            writer.settle()
            updated = writer.meta | {"checksum": writer.checksum}
            connection.executemany("REPLACE INTO _lx_meta VALUES (?, ?)", updated.items() - meta.items())
            connection.execute("COMMIT" if commit else "ROLLBACK")

    def rewrite(self) -> bool:
        """Build the file anew, so that nothing deleted lingers in it. Returns False if a reader kept the old pages."""
        with self._connection() as connection, self.write_lock(), self._connections.checked_write(connection):
            # The copy that SQLite makes would otherwise be held in memory.
            connection.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def catch_up(self) -> None:
        """Take in rows that another program wrote, unless that would mean waiting."""
        if self.query("SELECT 1 FROM _lx_dirty LIMIT 1"):
            with suppress(BlockingIOError), self.writing(wait=False):
                pass

    def revision(self) -> tuple[int, int]:
        """At almost no cost, a value that changes whenever the memory is written or replaced."""
        with self._explaining_failures():
            return self._connections.revision()

    def changes(self) -> Generator[bool, None, None]:
        """Each time it is asked: whether the revision has changed since the last time."""
        seen = None
        while True:
            yield seen != (seen := self.revision())

    def write_lock(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """Keeps every other livectx process from writing."""
        return self._connections.write_lock(wait=wait)

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._explaining_failures(), self._connections.borrowed() as connection:
            yield connection

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except (OverflowError, UnicodeEncodeError):
            raise LivectxError(
                "A number is too large, or a text is not valid Unicode; mend it and try again."
            ) from None
        except RecursionError:
            raise LivectxError("A value is nested too deeply; flatten it and try again.") from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _OUTSIDE_CAUSES:
                advice = "check the free space, and that its folder can be written"
            elif code in _LOCKED:
                advice = "close the other program that has it open"
            else:
                advice = REPAIR_ADVICE if code in _DAMAGED else "run `livectx memory check`"
                raise DamagedError(self.path, error, advice) from None
            raise LivectxError(f"{self.path} failed ({error}); {advice}.") from None
