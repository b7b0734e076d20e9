"""The tables of `state.db`, and the steps that bring an older file up to date."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from livectx.core.store.typed_words import remove_typed_words
from livectx.plumbing.errors import NewerFormatError
from livectx.plumbing.system import refuse_old_sqlite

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
    # Items and sessions have more keys from format 4 on, which an older release would take for damage.
    """
    CREATE TABLE unreadable_rows (time REAL NOT NULL, from_table TEXT NOT NULL, content TEXT NOT NULL);
    CREATE TABLE guard_states (
        session TEXT NOT NULL, root TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (session, root)
    );
    CREATE TABLE reviews (root TEXT NOT NULL, key TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (root, key));
    CREATE TABLE guard_counts (
        root TEXT NOT NULL, guard TEXT NOT NULL, matched INTEGER NOT NULL, refused INTEGER NOT NULL,
        insisted INTEGER NOT NULL, PRIMARY KEY (root, guard)
    );
    """,
    # Format 5 holds no word of a prompt or a command. `_migrate` removes those before this step.
    """
    CREATE TABLE refusals (
        repository TEXT NOT NULL, time REAL NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL,
        origin TEXT NOT NULL, line INTEGER NOT NULL, pattern TEXT NOT NULL, guard TEXT NOT NULL,
        fingerprint TEXT NOT NULL
    );
    CREATE INDEX refusals_by_repository ON refusals (repository);
    CREATE TABLE allowances (
        repository TEXT NOT NULL, fingerprint TEXT NOT NULL, guard TEXT NOT NULL, until REAL NOT NULL,
        PRIMARY KEY (repository, fingerprint, guard)
    );
    """,
)
_FIRST_WITHOUT_TYPED_WORDS = 5

JSON_COLUMNS = {
    "sessions": ("key", "state", "items"),
    "item_lists": ("items",),
    "items": ("runs",),
    "versions": ("layout",),
}
"""The columns that SQL statements look into. One value there that is not JSON makes a whole statement fail."""


class DamagedFileError(sqlite3.DatabaseError):
    """SQLite's own check has found the file damaged."""


def delete_incomplete(connection: sqlite3.Connection) -> None:
    """Delete the items and lists that have lost a part. A write skips what is there, so it would not mend them."""
    for table, column, parts in (("items", "runs", "runs"), ("item_lists", "items", "items")):
        lost = f"SELECT 1 FROM json_each({table}.{column}) WHERE value NOT IN (SELECT hash FROM {parts})"
        connection.execute(f"DELETE FROM {table} WHERE EXISTS ({lost})")


def connect(path: Path | None, copied_from: Path | None = None) -> sqlite3.Connection:
    """The file that the data is `copied_from` is only read, so it is the copy that is brought up to date."""
    if path:
        refuse_old_sqlite()
    connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
    # A text that is not UTF-8 must spoil only its own row.
    connection.text_factory = lambda data: data.decode(errors="replace")
    try:
        if copied_from:
            with closing(sqlite3.connect(f"{copied_from.absolute().as_uri()}?mode=ro", uri=True)) as original:
                original.backup(connection)
        # A later release's tables may be past what this SQLite can check.
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
            if (found := _format_of(connection)) > len(_MIGRATIONS):
                raise NewerFormatError(copied_from or path, found, len(_MIGRATIONS))
        if is_damaged(connection, "quick_check"):
            raise DamagedFileError
        # A commit then survives the process's death without waiting for the disk.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
        _migrate(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def is_damaged(connection: sqlite3.Connection, check: str = "integrity_check") -> bool:
    """Ask SQLite's own check. A file that is only locked or out of reach is not damaged."""
    try:
        return bool(connection.execute(f"PRAGMA {check}(1)").fetchone() != ("ok",))
    except UnicodeDecodeError:
        # SQLite's message quotes the bytes of a damaged schema.
        return True
    except sqlite3.DatabaseError as error:
        # The check ends with a plain error if the header names no known format.
        return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def error_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def restore_tables(connection: sqlite3.Connection) -> list[str]:
    """Make anew, and empty, any table that the file's format has and the file lacks. Return their names."""
    listing = "SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid"
    present = dict(connection.execute(listing))
    with closing(sqlite3.connect(":memory:")) as model:
        model.executescript(";".join(_MIGRATIONS[: _format_of(connection)]))
        lost = {name: statement for name, statement in model.execute(listing) if name not in present}
    for statement in lost.values():
        connection.execute(statement)
    return list(lost)


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: sqlite3.Connection, path: Path | None) -> None:
    if is_old := 0 < _format_of(connection) < len(_MIGRATIONS):
        restore_tables(connection)
    while (number := _format_of(connection) + 1) <= len(_MIGRATIONS):
        if is_old and number == _FIRST_WITHOUT_TYPED_WORDS:
            remove_typed_words(connection)
            _migrate_files_set_aside(path)
        try:
            step = _MIGRATIONS[number - 1]
            connection.executescript(f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT;")
        except sqlite3.OperationalError:
            connection.rollback()
            # Another process may have just taken the same step.
            if _format_of(connection) < number:
                raise


def _migrate_files_set_aside(path: Path | None) -> None:
    """Before format 5 a healthy file could be set aside, with the same words in it."""
    for aside in path.parent.glob(f"{path.name}.damaged-*[0-9]") if path else ():
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError, NewerFormatError):
            connect(aside).close()
