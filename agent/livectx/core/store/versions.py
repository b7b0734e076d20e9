"""A project's past rule sets in the database. Each rule is stored once, for all the versions that have it."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from livectx.core.rules.model import Rule, RuleSet
from livectx.core.store import codec
from livectx.core.store.codec import HistoryEntry
from livectx.core.store.database import Database
from livectx.core.store.items import ItemStore, missing, prune_items, put_items

VERSIONS_KEPT = 200
_NEWEST = "SELECT id FROM versions WHERE root = :root ORDER BY id DESC LIMIT :count"


class VersionStore:
    def __init__(self, database: Database, root: str) -> None:
        self._database, self._root = database, root
        self._added: tuple[str, float, Collection[str]] = "", 0, ()
        """The version that was added last, its time, and its rules. While its row is there, so are theirs."""

    def entries(self) -> list[HistoryEntry]:
        """Return the newest first."""
        rows = self._database.query("SELECT id, entry FROM versions WHERE root = ? ORDER BY id DESC", self._root)
        return list(self._database.decode_rows("versions", "id", rows, _entry))

    def add(self, entry: HistoryEntry, rule_set: RuleSet, *, keep: str | None, replacing: bool) -> None:
        """Store a version, with `replacing` in place of the latest. The oldest go, except the one to `keep`."""
        rules = _by_identity(rule_set)
        layout = {
            "managed": [rule.identity for rule in rule_set.managed],
            "native": [
                (codec.encode_launch(launch), [rule.identity for rule in own])
                for launch, own in rule_set.native.items()
            ],
        }
        row = (self._root, entry.version, entry.time, json.dumps(codec.encode_entry(entry)), json.dumps(layout))

        def change(connection: sqlite3.Connection) -> None:
            version, time, known = self._added
            statement = "SELECT 1 FROM versions WHERE root = ? AND version = ? AND time = ?"
            is_there = connection.execute(statement, (self._root, version, time)).fetchone()
            unknown = {name: rules[name] for name in rules.keys() - known} if is_there else rules
            new, self._added = missing(connection, "rules", unknown).values(), (entry.version, entry.time, rules.keys())
            put_items(connection, (rule.item for rule in new))
            connection.executemany("INSERT INTO rules VALUES (?, ?, ?)", map(_rule_row, new))
            if replacing:
                connection.execute(f"DELETE FROM versions WHERE id IN ({_NEWEST})", {"root": self._root, "count": 1})
            number = connection.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
            connection.execute(
                f"DELETE FROM versions WHERE root = :root AND version IS NOT :keep AND id NOT IN ({_NEWEST})",
                {"root": self._root, "keep": keep, "count": VERSIONS_KEPT},
            )
            if number % VERSIONS_KEPT == 0:
                prune_rules(connection)
                prune_items(connection)

        self._database.write(change)

    def load(self, version: str, in_memory: RuleSet | None = None) -> RuleSet | None:
        """Return None for a version that is not there, or is damaged. Rules that are `in_memory` are not decoded."""
        decode = partial(self._rule_set, _by_identity(in_memory or RuleSet()))

        def read() -> RuleSet | None:
            self._added = "", 0, ()  # Reading sets damaged rules aside, and the next version must put them back.
            statement = "SELECT id, layout FROM versions WHERE root = ? AND version = ? ORDER BY id DESC"
            rows = self._database.query(statement, self._root, version)
            return next(self._database.decode_rows("versions", "id", rows, decode), None)

        return self._database.worker.call(read)

    def _rule_set(self, known: Mapping[str, Rule], number: int, stored: str) -> RuleSet:
        layout, items = json.loads(stored), ItemStore(self._database)
        # The first launch is always in the project's folder, which may have been moved since.
        old = next((codec.decode_launch(launch).folder for launch, _ in layout["native"]), self._root)

        def here(value: Any) -> Any:
            return value if old == self._root else codec.with_moved_paths(value, old, self._root)

        def rule(name: str, item: str, content: str) -> tuple[str, Rule]:
            return name, known.get(name) or codec.decode_rule(here(json.loads(content)), items.get([item])[0].blocks)

        rows = self._database.query("SELECT * FROM rules WHERE hash IN (SELECT atom FROM json_tree(?))", stored)
        rules = dict(self._database.decode_rows("rules", "hash", rows, rule))
        launches = here(layout["native"])
        native = {codec.decode_launch(launch): tuple(rules[name] for name in own) for launch, own in launches}
        return RuleSet(native, tuple(rules[name] for name in layout["managed"]))


def prune_rules(connection: sqlite3.Connection) -> None:
    used = "SELECT atom FROM versions, json_tree(layout) WHERE json_tree.type = 'text'"
    connection.execute(f"DELETE FROM rules WHERE hash NOT IN ({used})")


def _by_identity(rule_set: RuleSet) -> dict[str, Rule]:
    return {rule.identity: rule for rule in rule_set.with_repeats}


def _rule_row(rule: Rule) -> tuple[str, str, str]:
    return rule.identity, rule.item.hash, json.dumps(codec.encode_rule(rule))


def _entry(number: int, stored: str) -> HistoryEntry:
    return codec.decode_entry(json.loads(stored))
