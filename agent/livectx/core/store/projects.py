"""What is stored about a project."""

import json
import os
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from livectx.core.rules.model import Launch, Pause, Rule
from livectx.core.store import codec
from livectx.core.store.database import Database, UnreadableRowError
from livectx.core.store.versions import prune_rules

T = TypeVar("T")

_PAUSED = "SELECT root FROM projects WHERE name = 'hold' AND value != 'null'"


@dataclass(frozen=True)
class Field(Generic[T]):
    """One of the values that are stored for each project, with the name and the form that it is stored in."""

    name: str
    default: T
    encode: Callable[[T], object]
    decode: Callable[[Any], T]


def _set_of_texts(name: str) -> Field[frozenset[str]]:
    return Field(name, frozenset[str](), sorted, lambda stored: frozenset(codec.decode_texts(stored)))


PAUSE = Field[Pause | None]("hold", None, codec.encode_pause, codec.decode_pause)
IDENTITY = Field[str]("identity", "", str, str)
"""By this it is known again after its folder has been moved."""
PAUSED_ORIGIN = Field[str]("paused origin", "", str, str)
"""By this a new clone of the repository that was paused is told from some other repository at its path."""
PUBLISHED = Field[Mapping[str, str] | None]("published", None, lambda hashes: hashes, codec.decode_hashes)
"""The hash of each rule at the last refresh."""
LAUNCHES = Field[frozenset[Launch]](
    "launches",
    frozenset(),
    lambda launches: sorted(map(codec.encode_launch, launches)),
    lambda stored: frozenset(map(codec.decode_launch, stored)),
)
NESTED = _set_of_texts("nested")
"""The folders that hold native files."""
SKILLS = _set_of_texts("skills")
"""The origins of the skills that its sessions have loaded."""
PAUSED_SKILLS = Field[tuple[Rule, ...]](
    "paused skills",
    (),
    lambda rules: [[codec.encode_rule(rule), list(map(codec.encode_block, rule.blocks))] for rule in rules],
    lambda stored: tuple(codec.decode_rule(rule, tuple(map(codec.decode_block, blocks))) for rule, blocks in stored),
)
"""Those skills as they were when the pause began. No version has them."""
EVER_STORED = _set_of_texts("ever stored")
"""The origins of the project's own rules that this machine's rule store has ever had."""
WAITING = Field[bool]("waiting", False, bool, bool)
"""Whether a change waited for review when the project was last read."""
MIRRORS = _set_of_texts("mirrors")
"""The kinds of mirror that may be in the project."""


class ProjectRecord:
    """Holds a project's stored values and the last good texts of its files. It belongs to the project's worker."""

    def __init__(self, database: Database, root: str) -> None:
        self._database, self._root = database, root
        self.last_good: Mapping[str, str] = last_good_texts(database, root)
        self._stored: dict[str, str] = dict(database.query("SELECT name, value FROM projects WHERE root = ?", root))
        self._values: dict[str, Any] = {}

    def get(self, field: Field[T]) -> T:
        if field.name not in self._values and (stored := self._stored.pop(field.name, None)) is not None:
            with suppress(UnreadableRowError):
                where: dict[str, object] = {"root": self._root, "name": field.name}
                decoded = self._database.decode_row("projects", where, lambda: field.decode(json.loads(stored)))
                self._values[field.name], self._stored[field.name] = decoded, stored
        value: T = self._values.get(field.name, field.default)
        return value

    def set(self, field: Field[T], value: T) -> None:
        if value is not (before := self.get(field)) and value != before:
            self._values[field.name], self._stored[field.name] = value, json.dumps(field.encode(value))
            self._write_values([field.name])

    def store_again(self, texts: Mapping[str, str]) -> None:
        self._write_values(list(self._stored))
        statement = "DELETE FROM last_good WHERE root = ?"
        self._database.write(lambda connection: connection.execute(statement, (self._root,)))
        self.last_good = {}
        self.keep_last_good(texts)

    def keep_last_good(self, texts: Mapping[str, str]) -> None:
        before = self.last_good
        changed = [(self._root, os.fsencode(path), text) for path, text in texts.items() if before.get(path) != text]
        gone = [(self._root, os.fsencode(path)) for path in before if path not in texts]

        def change(connection: sqlite3.Connection) -> None:
            connection.executemany("REPLACE INTO last_good VALUES (?, ?, ?)", changed)
            connection.executemany("DELETE FROM last_good WHERE root = ? AND path = ?", gone)
            self.last_good = dict(texts)

        if changed or gone:
            self._database.write(change)

    def _write_values(self, names: list[str]) -> None:
        rows = [(self._root, name, self._stored[name]) for name in names]
        self._database.write(lambda connection: connection.executemany("REPLACE INTO projects VALUES (?, ?, ?)", rows))


def last_good_texts(database: Database, root: str) -> dict[str, str]:
    rows = database.query("SELECT CAST(path AS BLOB), CAST(text AS TEXT) FROM last_good WHERE root = ?", root)
    return {os.fsdecode(path): text for path, text in rows}


def roots_to_serve(database: Database, *, seen_since: float) -> list[str]:
    """Return the projects that are paused or rolled back, have a change to review, or have had a session since."""
    waiting = "SELECT root FROM projects WHERE name = 'waiting' AND value = 'true'"
    in_use = f"{waiting} UNION SELECT project FROM sessions WHERE last_seen >= ?"
    return [root for (root,) in database.query(f"{_PAUSED} UNION {in_use}", seen_since) if isinstance(root, str)]


def prune_projects(database: Database, in_use: list[str], *, changed_before: float) -> None:
    """Forget the projects that are not in use, have no session and no pause, and have not changed for long."""
    kept = f"""SELECT project FROM sessions UNION SELECT value FROM json_each(?)
        UNION SELECT root FROM versions WHERE time >= ?
        UNION {_PAUSED}"""

    values = json.dumps(in_use), changed_before

    def change(connection: sqlite3.Connection) -> None:
        for table in ("last_good", "versions", "projects", "guard_counts"):
            connection.execute(f"DELETE FROM {table} WHERE root NOT IN ({kept})", values)
        # A repository's decisions are kept under its own folder, for as long as any of its worktrees is.
        repositories = """SELECT json_extract(content, '$.repository') AS repository FROM reviews
            WHERE key = '""' AND json_valid(content) AND root IN kept AND repository IS NOT NULL"""
        unused = f"root NOT IN kept AND root NOT IN ({repositories})"
        connection.execute(f"WITH kept AS ({kept}) DELETE FROM reviews WHERE {unused}", values)
        prune_rules(connection)

    database.write(change)
