"""The tables of `state.db`, and the steps that bring an older file up to date."""

import sqlite3
from contextlib import closing
from pathlib import Path

from livectx.errors import NewerFormatError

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
)

JSON_COLUMNS = {
    "sessions": ("key", "state", "items"),
    "item_lists": ("items",),
    "items": ("runs",),
    "versions": ("layout",),
}
"""The columns that SQL statements look into. One value there that is not JSON makes a whole statement fail."""


def delete_incomplete(connection: sqlite3.Connection) -> None:
    """Delete the items and lists that have lost a part. A write skips what is there, so it would not mend them."""
    for table, column, parts in (("items", "runs", "runs"), ("item_lists", "items", "items")):
        lost = f"SELECT 1 FROM json_each({table}.{column}) WHERE value NOT IN (SELECT hash FROM {parts})"
        connection.execute(f"DELETE FROM {table} WHERE EXISTS ({lost})")


def connect(path: Path | None, copied_from: Path | None = None) -> sqlite3.Connection:
    """The file that the data is `copied_from` is only read, so it is the copy that is brought up to date."""
    connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
    # A text that is not UTF-8 must spoil only its own row.
    connection.text_factory = lambda data: data.decode(errors="replace")
    try:
        if copied_from:
            with closing(sqlite3.connect(f"{copied_from.absolute().as_uri()}?mode=ro", uri=True)) as original:
                original.backup(connection)
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > len(_MIGRATIONS):
            raise NewerFormatError(copied_from or path, found, len(_MIGRATIONS))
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
