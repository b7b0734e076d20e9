"""What is stored about a project."""

import json
import os
from collections.abc import Mapping
from typing import Any

from livectx.store.database import Database
from livectx.store.versions import prune_rules


class ProjectRecord:
    def __init__(self, database: Database, root: str) -> None:
        self._database, self._root = database, root
        rows = database.query("SELECT path, text FROM last_good WHERE root = ?", root)
        self.last_good: Mapping[str, str] = {os.fsdecode(path): text for path, text in rows}

    def get(self, name: str) -> Any:
        rows = self._database.query("SELECT value FROM projects WHERE root = ? AND name = ?", self._root, name)
        return json.loads(rows[0][0]) if rows else None

    def set(self, name: str, value: object) -> None:
        with self._database.writing() as connection:
            connection.execute("REPLACE INTO projects VALUES (?, ?, ?)", (self._root, name, json.dumps(value)))

    def keep_last_good(self, texts: Mapping[str, str]) -> None:
        before = self.last_good
        changed = [(self._root, os.fsencode(path), text) for path, text in texts.items() if before.get(path) != text]
        gone = [(self._root, os.fsencode(path)) for path in before if path not in texts]
        if changed or gone:
            with self._database.writing() as connection:
                connection.executemany("REPLACE INTO last_good VALUES (?, ?, ?)", changed)
                connection.executemany("DELETE FROM last_good WHERE root = ? AND path = ?", gone)
                self.last_good = dict(texts)


def prune_projects(database: Database, in_use: list[str], *, changed_before: float) -> None:
    """Forget the projects that are not in use, have no session and no hold, and have not changed for long."""
    kept = """SELECT project FROM sessions UNION SELECT value FROM json_each(?)
        UNION SELECT root FROM versions WHERE time >= ?
        UNION SELECT root FROM projects WHERE name = 'hold' AND value != 'null'"""
    with database.writing() as connection:
        for table in ("last_good", "versions", "projects"):
            connection.execute(f"DELETE FROM {table} WHERE root NOT IN ({kept})", (json.dumps(in_use), changed_before))
        prune_rules(connection)
