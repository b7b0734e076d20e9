"""Bringing what is stored about a project to the folder that it has been moved to."""

import json
import sqlite3
import time

from livectx.core.store.codec import with_moved_paths
from livectx.core.store.database import Database
from livectx.core.store.projects import IDENTITY

_KNOWN_AS = "SELECT root FROM projects WHERE name = ? AND value = ?"
# Each is a table, its column that names a folder, and where that folder is in the project.
_FOLDER_COLUMNS = (
    ("versions", "root", ""),
    ("guard_counts", "root", ""),
    ("reviews", "root", "/.git"),
    ("refusals", "repository", "/.git"),
    ("allowances", "repository", "/.git"),
)


def roots_known_as(database: Database, identity: str) -> list[str]:
    return [root for (root,) in database.query(_KNOWN_AS, IDENTITY.name, json.dumps(identity))]


def bring_here(database: Database, identity: str, root: str) -> None:
    """What another work tree has left at `root` waits under a name that is no folder's, until that one is found.

    It is one transaction, since two folders that were swapped may be opened at the same time.
    """

    def change(connection: sqlite3.Connection) -> None:
        known = [old for (old,) in connection.execute(_KNOWN_AS, (IDENTITY.name, json.dumps(identity)))]
        if known and root not in known:
            _move(connection, root, f"{root} until {time.time_ns()}")
            _move(connection, known[0], root)

    database.write(change)


def _move(connection: sqlite3.Connection, old: str, new: str) -> None:
    """The paths in a version are put right when it is loaded."""

    def moved(stored: str) -> str:
        return json.dumps(with_moved_paths(json.loads(stored), old, new))

    values = connection.execute("SELECT name, value FROM projects WHERE root = ? AND json_valid(value)", (old,))
    projects = [(new, name, moved(value)) for name, value in values]
    statement = "SELECT key, content FROM reviews WHERE root = ? AND json_valid(key) AND json_valid(content)"
    reviews = [(new, moved(key), moved(content)) for key, content in connection.execute(statement, (old,))]
    for table in ("projects", "reviews", "last_good"):
        connection.execute(f"DELETE FROM {table} WHERE root = ?", (old,))
    connection.executemany("REPLACE INTO projects VALUES (?, ?, ?)", projects)
    connection.executemany("REPLACE INTO reviews VALUES (?, ?, ?)", reviews)
    # Review may have seen all the files go with the folder, so it traces those that it does not know as at first.
    statement = """UPDATE reviews SET content = json_set(content, '$.since', 0) WHERE root = ? AND key = '""'"""
    connection.execute(statement, (new,))
    for table, column, inner in _FOLDER_COLUMNS:
        connection.execute(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", (new + inner, old + inner))
