"""Removing what formats before 5 kept of prompts and commands. As a migration, it reads the rows in their old form."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from livectx.core.rules.globs import Scope
from livectx.core.rules.masking import masked_for_scopes
from livectx.plumbing.lookups import existing_part, look_up
from livectx.plumbing.workers import StuckError
from livectx.text.paths import is_within

_SYMBOLS = re.compile(r"(?:\A|\n)- Symbols named or searched for: .*")
_EDITED = re.compile(r"(?<=a reminder of a rule that concerns an edit) of `(.*)`(?=\.$)", re.MULTILINE)
_SENSELESS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_LOOKUP_SECONDS = 2


def remove_typed_words(connection: sqlite3.Connection) -> None:
    """Doing this twice does no harm, so a process that ends halfway leaves the rest to the next."""
    cleaner = _Cleaner(set(_scopes(connection)))
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        _rewrite(connection, "sessions", "state", cleaner.session, "project")
        _rewrite(connection, "guard_states", "content", cleaner.work, "root")
        _rewrite(connection, "deliveries", "text", cleaner.text)
        _rewrite(connection, "working_sets", "words", cleaner.text)
        _rewrite(connection, "working_sets", "content", lambda stored: json.dumps([json.loads(stored)[0], []]))
        _rewrite(connection, "runs", "blocks", _without_symbols)
        tables = "'sessions', 'guard_states', 'working_sets', 'runs'"
        connection.execute(f"DELETE FROM unreadable_rows WHERE from_table IN ({tables})")
    # Free pages and the write-ahead log still hold the old rows, and those of sessions that were deleted long ago.
    connection.execute("VACUUM")
    is_blocked, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_blocked:
        raise sqlite3.OperationalError("another program is reading it")


class _Cleaner:
    """Sessions come first, since their paths, which were never of an excluded project, vouch for the others."""

    def __init__(self, scopes: set[Scope]) -> None:
        self._scopes = scopes
        self._vouched: set[str] = set()
        """Each path both whole and from its project."""
        self._stuck: set[str] = set()

    def session(self, stored: str, root: str) -> str:
        state = json.loads(stored)
        opened, touched = set(state["reached"]), list[str]()
        unmet = {scope for scope in self._scopes if is_within(scope.folder, root) or is_within(root, scope.folder)}
        for path, known in zip(state["touched"], self._existing_parts(state["touched"], root), strict=True):
            met = {scope for scope in unmet if scope.matches(path)}
            if path in opened or path == known:
                touched.append(path)
                self._vouched |= {path, path.removeprefix(f"{root}/")}
            elif met:
                # Without it, the session would lose the rules that the path had brought.
                touched.append(masked_for_scopes(path, known, unmet))
            unmet -= met
        if offer := state["offer"]:
            offer["text"] = self.text(offer["text"])
        return json.dumps(state | {"touched": touched})

    def work(self, stored: str, root: str) -> str:
        work = json.loads(stored)
        if not (paths := work.get("edited_in_turn")):
            return stored
        kept = [path if path in self._vouched else masked_for_scopes(path, root, self._scopes) for path in paths]
        return json.dumps(work | {"edited_in_turn": kept})

    def text(self, text: str) -> str:
        return _EDITED.sub(lambda found: found[0] if found[1] in self._vouched else "", _SYMBOLS.sub("", text))

    def _existing_parts(self, paths: list[str], root: str) -> list[str]:
        if paths and root not in self._stuck:
            with suppress(StuckError):
                return look_up(partial(_existing_parts, paths), root, _LOOKUP_SECONDS)
            self._stuck.add(root)
        return [""] * len(paths)


def _existing_parts(paths: list[str], root: str) -> list[str]:
    return [existing_part(path, root) for path in paths]


def _without_symbols(stored: str) -> str:
    if "Symbols named" not in stored:
        return stored
    return json.dumps([block for block in json.loads(stored) if not _SYMBOLS.match(block[2])])


def _scopes(connection: sqlite3.Connection) -> Iterator[Scope]:
    """Every rule that a session was served is in its project's history."""
    for (content,) in connection.execute("SELECT content FROM rules"):
        with suppress(*_SENSELESS):
            folder, globs, any_depth = json.loads(content)["scope"]
            yield Scope(str(folder), tuple(map(str, globs)), bool(any_depth))


def _rewrite(connection: sqlite3.Connection, table: str, column: str, clean: Callable[..., str], *others: str) -> None:
    """A row that makes no sense cannot be cleaned, and is deleted."""
    columns = ", ".join(f"CAST({name} AS TEXT)" for name in (column, *others))
    changed: list[Any] = []
    senseless: list[Any] = []
    for row, stored, *more in connection.execute(f"SELECT rowid, {columns} FROM {table} WHERE {column} IS NOT NULL"):
        try:
            if (cleaned := clean(stored, *more)) != stored:
                changed.append((cleaned, row))
        except _SENSELESS:
            senseless.append((row,))
    connection.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", changed)
    connection.executemany(f"DELETE FROM {table} WHERE rowid = ?", senseless)
