"""Bringing what is stored about a project to the folder that it has been moved to."""

import json
import sqlite3

from livectx.core.store.codec import with_moved_paths
from livectx.core.store.database import Database
from livectx.core.store.projects import IDENTITY

_OF_REPOSITORY = (("reviews", "root"), ("refusals", "repository"), ("allowances", "repository"))


def other_roots(database: Database, root: str, identity: str) -> list[str]:
    statement = "SELECT root FROM projects WHERE name = ? AND value = ? AND root != ?"
    return [other for (other,) in database.query(statement, IDENTITY.name, json.dumps(identity), root)]


def move_project(database: Database, old: str, new: str) -> None:
    """The paths in a version are put right when it is loaded.

    Review keeps the user's decisions, and traces each file anew, since it may have seen them all go with the folder.
    """

    def change(connection: sqlite3.Connection) -> None:
        def move(table: str, column: str, inner: str = "") -> None:
            statement = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?"
            connection.execute(statement, (new + inner, old + inner))

        values = connection.execute("SELECT name, value FROM projects WHERE root = ? AND json_valid(value)", (old,))
        rows = [(new, name, json.dumps(with_moved_paths(json.loads(value), old, new))) for name, value in values]
        connection.execute("DELETE FROM projects WHERE root = ?", (old,))
        connection.executemany("REPLACE INTO projects VALUES (?, ?, ?)", rows)
        move("versions", "root")
        move("guard_counts", "root")
        # Versions without this row would be taken for those of a release that had no review.
        connection.execute(
            """UPDATE OR REPLACE reviews SET root = ?, content = json_set(content, '$.since', 0)
            WHERE root = ? AND key = '""' AND json_valid(content)""",
            (new, old),
        )
        connection.execute("DELETE FROM reviews WHERE root = ?", (old,))
        connection.execute("DELETE FROM last_good WHERE root = ?", (old,))
        for table, column in _OF_REPOSITORY:
            move(table, column, "/.git")

    database.write(change)
