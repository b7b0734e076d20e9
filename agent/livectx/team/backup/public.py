"""The database that Litestream backs up. It holds the versions of public rows, and never held any other."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from livectx.memory.database import Memory
from livectx.memory.rows import each_version, stored_versions, versions_of_row
from livectx.memory.schema import DEFINITIONS
from livectx.memory.version_checks import defined_by, is_sound
from livectx.memory.versions import Version, merged, version_to_columns
from livectx.plumbing.errors import LivectxError, NewerFormatError

_FORMAT = 1
_BATCH = 1000
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE _lx_versions (tbl, key, content, class, vector, time, replica);
    CREATE INDEX _lx_versions_by_row ON _lx_versions (tbl, key);
    CREATE TABLE _lx_copy AS SELECT hex(randomblob(8)) AS id;
    PRAGMA user_version = {_FORMAT};
    COMMIT;
"""


def update(memory: Memory, path: Path) -> None:
    """Copy what has changed. A row that the memory has never heard of stays, so a lost memory empties no backup."""
    with _opened(path, create=True) as public:
        (copy,) = public.execute("SELECT id FROM _lx_copy").fetchone()
        more = True
        while more:
            # Inside the memory's own transaction, so that two copiers cannot overtake each other.
            with memory.writing() as writer, public:
                connection = writer.connection
                if writer.meta.get("backup") != copy:
                    connection.execute("UPDATE _lx_versions SET copied = 0 WHERE copied")
                    writer.meta["backup"] = copy
                keys = connection.execute(
                    f"SELECT tbl, key FROM _lx_versions WHERE NOT copied LIMIT {_BATCH}"
                ).fetchall()
                for key in dict.fromkeys(map(tuple, keys)):
                    versions = versions_of_row(connection, *key)
                    _put(public, key, versions if _is_public(versions) else ())
                    connection.execute("UPDATE _lx_versions SET copied = 1 WHERE tbl = ? AND key = ?", key)
                more = len(keys) == _BATCH


def erase(memory: Memory, path: Path) -> None:
    """Put the memory's deletions in place of the rows that they delete, and leave nothing of those in the file."""
    with memory.reading() as connection:
        deletions = stored_versions(connection, "content IS NULL")
    with _opened(path, create=False) as public:
        with public:
            for deletion in deletions:
                held = versions_of_row(public, *deletion[:2])
                if held and (after := merged(held, deletion)) is not held:
                    _put(public, deletion[:2], after)
        public.execute("VACUUM")
        public.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def merge_into(memory: Memory, path: Path) -> int:
    """Returns how many rows were news. Nothing that the memory has is discarded."""
    with _opened(path, create=False) as public, memory.writing() as writer:
        versions = filter(is_sound, each_version(public, f"1 ORDER BY tbl != '{DEFINITIONS}'"))
        return sum(writer.merge(version) and version.content is not None for version in versions)


def is_behind(memory: Memory) -> bool:
    return bool(memory.query("SELECT 1 FROM _lx_versions WHERE NOT copied UNION ALL SELECT 1 FROM _lx_dirty LIMIT 1"))


def owner(path: Path) -> str:
    with _opened(path, create=False) as public:
        return str(public.execute("SELECT id FROM _lx_copy").fetchone()[0])


def take_over(path: Path) -> None:
    with _opened(path, create=False) as public, public:
        public.execute("UPDATE _lx_copy SET id = hex(randomblob(8))")


def _put(public: sqlite3.Connection, key: Sequence[object], versions: Sequence[Version]) -> None:
    """Make these the only versions of a row."""
    public.execute("DELETE FROM _lx_versions WHERE tbl = ? AND key = ?", key)
    public.executemany("INSERT INTO _lx_versions VALUES (?, ?, ?, ?, ?, ?, ?)", map(version_to_columns, versions))


def _is_public(versions: Sequence[Version]) -> bool:
    """The columns of a table that is not public are its own too."""
    rows = [row for version in versions if version.table == DEFINITIONS and (row := version.row)]
    return all(v.klass == "public" for v in versions) and all(defined_by(row).klass == "public" for row in rows)


@contextmanager
def _opened(path: Path, *, create: bool) -> Iterator[sqlite3.Connection]:
    try:
        if not path.exists():
            os.close(os.open(path, os.O_CREAT, 0o600))
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > _FORMAT:
                raise NewerFormatError("The backup", found, _FORMAT)
            connection.executescript(f"PRAGMA secure_delete = ON; {_SCHEMA if create and not found else ''}")
            yield connection
    except sqlite3.DatabaseError as error:
        raise LivectxError(f"{path if create else 'The backup'} cannot be used ({error}); check it.") from None
