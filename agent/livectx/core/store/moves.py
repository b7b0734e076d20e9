"""Bringing what is stored about a project to the folder that it has been moved to."""

import json
import sqlite3
import time
from collections.abc import Callable

from livectx.core.store.codec import with_moved_paths
from livectx.core.store.database import Database
from livectx.core.store.projects import IDENTITY

_KNOWN_AS = "SELECT root FROM projects WHERE name = ? AND value = ?"
# Each is a table, its column that names a folder, and where that folder is in the project.
_FOLDER_COLUMNS = (
    ("projects", "root", ""),
    ("versions", "root", ""),
    ("guard_counts", "root", ""),
    ("reviews", "root", ""),
    ("reviews", "root", "/.git"),
    ("refusals", "repository", "/.git"),
    ("allowances", "repository", "/.git"),
)
# The paths in a version are put right when it is loaded.
_JSON_WITH_PATHS = {"projects": ("value",), "reviews": ("key", "content")}


def roots_known_as(database: Database, identity: str) -> list[str]:
    return [root for (root,) in database.query(_KNOWN_AS, IDENTITY.name, json.dumps(identity))]


def bring_here(database: Database, identity: str, root: str, on_move: Callable[[str, str], None]) -> None:
    """`on_move` gets each old and new root, on the database's worker, and so in the order of the moves.

    What another work tree has left at `root` waits under a name that is no folder's, until that one is found.
    It is one transaction, since two folders that were swapped may be opened at the same time.
    """

    def move(connection: sqlite3.Connection, old: str, new: str) -> None:
        _copy(connection, old, new)
        _delete(connection, old)
        on_move(old, new)

    def change(connection: sqlite3.Connection) -> None:
        known = [old for (old,) in connection.execute(_KNOWN_AS, (IDENTITY.name, json.dumps(identity)))]
        if known and root not in known:
            if connection.execute("SELECT 1 FROM versions WHERE root = ?", (root,)).fetchone():
                move(connection, root, f"{root} until {time.time_ns()}")
            move(connection, known[0], root)

    database.write(change)


def keep_for_predecessor(database: Database, root: str) -> None:
    """A new clone goes on with what is stored at its path. But the work tree that was there may only have moved."""
    database.write(lambda connection: _copy(connection, root, f"{root} until lately"))


def _copy(connection: sqlite3.Connection, old: str, new: str) -> None:
    def moved(stored: str) -> str:
        return json.dumps(with_moved_paths(json.loads(stored), old, new))

    _delete(connection, new)
    connection.create_function("moved", 1, moved)
    for table, column, inner in _FOLDER_COLUMNS:
        names = [name for _, name, *_ in connection.execute(f"PRAGMA table_info({table})") if name != "id"]
        changed = {name: f"iif(json_valid({name}), moved({name}), {name})" for name in _JSON_WITH_PATHS.get(table, ())}
        values = ", ".join("?1" if name == column else changed.get(name, name) for name in names)
        rows = f"SELECT {values} FROM {table} WHERE {column} = ?2 ORDER BY rowid"
        connection.execute(f"REPLACE INTO {table} ({', '.join(names)}) {rows}", (new + inner, old + inner))
    # Review may have seen all the files go with the folder, so it traces those that it does not know as at first.
    statement = """UPDATE reviews SET content = json_set(content, '$.since', 0) WHERE root = ? AND key = '""'"""
    connection.execute(statement, (new,))


def _delete(connection: sqlite3.Connection, root: str) -> None:
    for table, column, inner in (*_FOLDER_COLUMNS, ("last_good", "root", "")):
        connection.execute(f"DELETE FROM {table} WHERE {column} = ?", (root + inner,))
