"""A project's past rule sets in the database. Each rule is stored once, for all the versions that have it."""

import json
import sqlite3
from dataclasses import fields
from typing import Any, NamedTuple

from livectx.rules.globs import Scope
from livectx.rules.model import Launch, Rule, RuleSet
from livectx.store.database import Database
from livectx.store.items import ItemStore, missing, prune_items, put_items

VERSIONS_KEPT = 200


class Entry(NamedTuple):
    version: str
    time: float
    rules: int
    tokens: int
    changes: list[str]
    cost: int
    """The tokens that it takes to tell a session of the changes."""


class VersionStore:
    def __init__(self, database: Database, root: str) -> None:
        self._database, self._root = database, root

    def entries(self) -> list[Entry]:
        """Newest first."""
        database, statement = self._database, "SELECT entry FROM versions WHERE root = ? ORDER BY id DESC"
        return database.decoded(lambda: [Entry(**json.loads(row[0])) for row in database.query(statement, self._root)])

    def add(self, entry: Entry, rule_set: RuleSet, *, keep: str | None, replacing: bool) -> None:
        """Store a version, with `replacing` in place of the latest. The oldest go, except the one to `keep`."""
        rules = {rule.identity: rule for own in (rule_set.managed, *rule_set.native.values()) for rule in own}
        layout = {
            "managed": [rule.identity for rule in rule_set.managed],
            "native": [(launch, [rule.identity for rule in own]) for launch, own in rule_set.native.items()],
        }
        row = (self._root, entry.version, entry.time, json.dumps(entry._asdict()), json.dumps(layout))
        newest = "SELECT id FROM versions WHERE root = :root ORDER BY id DESC LIMIT :count"
        with self._database.writing() as connection:
            new = missing(connection, "rules", rules).values()
            put_items(connection, (rule.item for rule in new))
            connection.executemany("INSERT INTO rules VALUES (?, ?, ?)", map(_rule_row, new))
            if replacing:
                connection.execute(f"DELETE FROM versions WHERE id IN ({newest})", {"root": self._root, "count": 1})
            number = connection.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
            connection.execute(
                f"DELETE FROM versions WHERE root = :root AND version IS NOT :keep AND id NOT IN ({newest})",
                {"root": self._root, "keep": keep, "count": VERSIONS_KEPT},
            )
            if number % VERSIONS_KEPT == 0:
                prune_rules(connection)
                prune_items(connection)

    def load(self, version: str) -> RuleSet | None:
        return self._database.decoded(lambda: self._load(version))

    def _load(self, version: str) -> RuleSet | None:
        statement = "SELECT layout FROM versions WHERE root = ? AND version = ? ORDER BY id DESC LIMIT 1"
        for (text,) in self._database.query(statement, self._root, version):
            layout = json.loads(text)
            rows = self._database.query("SELECT * FROM rules WHERE hash IN (SELECT atom FROM json_tree(?))", text)
            items = ItemStore(self._database).get([item for _, item, _ in rows])
            rules = {row[0]: _rule(json.loads(row[2]), item.blocks) for row, item in zip(rows, items, strict=True)}
            native = {Launch(*launch): tuple(rules[name] for name in own) for launch, own in layout["native"]}
            return RuleSet(native, tuple(rules[name] for name in layout["managed"]))
        return None


def prune_rules(connection: sqlite3.Connection) -> None:
    used = "SELECT atom FROM versions, json_tree(layout) WHERE json_tree.type = 'text'"
    connection.execute(f"DELETE FROM rules WHERE hash NOT IN ({used})")


def _rule_row(rule: Rule) -> tuple[str, str, str]:
    content = {field.name: getattr(rule, field.name) for field in fields(rule) if field.name != "blocks"}
    return rule.identity, rule.item.hash, json.dumps(content)


def _rule(content: dict[str, Any], blocks: Any) -> Rule:
    if scope := content["scope"]:
        content["scope"] = Scope(scope[0], tuple(scope[1]), scope[2])
    content |= {name: tuple(content[name]) for name in ("clients", "other_front_matter")}
    return Rule(blocks=blocks, **content)
