"""What is stored about a project."""

import json
import os
from collections.abc import Mapping
from typing import Any

from livectx.store.database import Database
from livectx.store.versions import prune_rules

_HELD = "SELECT root FROM projects WHERE name = 'hold' AND value != 'null'"


class ProjectRecord:
    def __init__(self, database: Database, root: str) -> None:
        self._database, self._root = database, root
        rows = database.query("SELECT path, text FROM last_good WHERE root = ?", root)
        self.last_good: Mapping[str, str] = {os.fsdecode(path): text for path, text in rows}
        statement = "SELECT name, value FROM projects WHERE root = ?"
        self._values = database.decoded(
            lambda: {name: json.loads(text) for name, text in database.query(statement, root)}
        )

    def get(self, name: str) -> Any:
        return self._values.get(name)

    def set(self, name: str, value: object) -> None:
        self._values[name] = value
        with self._database.writing() as connection:
            connection.execute("REPLACE INTO projects VALUES (?, ?, ?)", (self._root, name, json.dumps(value)))

    def store_again(self, texts: Mapping[str, str]) -> None:
        for name in list(self._values):
            self.set(name, self._values[name])
        with self._database.writing() as connection:
            connection.execute("DELETE FROM last_good WHERE root = ?", (self._root,))
            self.last_good = {}
        self.keep_last_good(texts)

    def keep_last_good(self, texts: Mapping[str, str]) -> None:
        before = self.last_good
        changed = [(self._root, os.fsencode(path), text) for path, text in texts.items() if before.get(path) != text]
        gone = [(self._root, os.fsencode(path)) for path in before if path not in texts]
        if changed or gone:
            with self._database.writing() as connection:
                connection.executemany("REPLACE INTO last_good VALUES (?, ?, ?)", changed)
                connection.executemany("DELETE FROM last_good WHERE root = ? AND path = ?", gone)
                self.last_good = dict(texts)


def held_roots(database: Database) -> list[str]:
    """The projects that are paused or rolled back."""
    return [root for (root,) in database.query(_HELD)]


def prune_projects(database: Database, in_use: list[str], *, changed_before: float) -> None:
    """Forget the projects that are not in use, have no session and no hold, and have not changed for long."""
    kept = f"""SELECT project FROM sessions UNION SELECT value FROM json_each(?)
        UNION SELECT root FROM versions WHERE time >= ?
        UNION {_HELD}"""
    with database.writing() as connection:
        for table in ("last_good", "versions", "projects"):
            connection.execute(f"DELETE FROM {table} WHERE root NOT IN ({kept})", (json.dumps(in_use), changed_before))
        prune_rules(connection)
