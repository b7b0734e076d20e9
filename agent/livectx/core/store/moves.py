"""Bringing what is stored about a project to the folder that it has been moved to."""

import json
import sqlite3

from livectx.core.store.codec import with_moved_paths
from livectx.core.store.database import Database
from livectx.core.store.projects import IDENTITY

# Each is a table, its column that names a folder, and where that folder is in the project.
_FOLDER_COLUMNS = (
    ("versions", "root", ""),
    ("guard_counts", "root", ""),
    ("reviews", "root", "/.git"),
    ("refusals", "repository", "/.git"),
    ("allowances", "repository", "/.git"),
)


def earlier_roots(database: Database, root: str, identity: str) -> list[str]:
    """Where this work tree has been. There is none if `root` has a history, since two must not be mixed."""
    statement = """SELECT root FROM projects WHERE name = ?1 AND value = ?2 AND root != ?3
        AND NOT EXISTS (SELECT 1 FROM versions WHERE root = ?3)"""
    return [other for (other,) in database.query(statement, IDENTITY.name, json.dumps(identity), root)]


def move_project(database: Database, old: str, new: str) -> None:
    """The paths in a version are put right when it is loaded."""

    def moved(stored: str) -> str:
        return json.dumps(with_moved_paths(json.loads(stored), old, new))

    def change(connection: sqlite3.Connection) -> None:
        values = connection.execute("SELECT name, value FROM projects WHERE root = ? AND json_valid(value)", (old,))
        projects = [(new, name, moved(value)) for name, value in values]
        statement = "SELECT key, content FROM reviews WHERE root = ? AND json_valid(key) AND json_valid(content)"
        reviews = [(new, moved(key), moved(content)) for key, content in connection.execute(statement, (old,))]
        for table in ("projects", "reviews", "last_good"):
            connection.execute(f"DELETE FROM {table} WHERE root IN (?, ?)", (old, new))
        connection.executemany("REPLACE INTO projects VALUES (?, ?, ?)", projects)
        connection.executemany("REPLACE INTO reviews VALUES (?, ?, ?)", reviews)
        # Review may have seen all the files go with the folder, so it traces those that it does not know as at first.
        statement = """UPDATE reviews SET content = json_set(content, '$.since', 0) WHERE root = ? AND key = '""'"""
        connection.execute(statement, (new,))
        for table, column, inner in _FOLDER_COLUMNS:
            statement = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?"
            connection.execute(statement, (new + inner, old + inner))

    database.write(change)
