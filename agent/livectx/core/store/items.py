"""Items in the database, stored once for all who hold them.

Blocks are stored in runs whose ends depend only on their content. So an edited or partly delivered
item shares nearly all its runs with the other versions, and costs little to store. Lists of
items are stored once too, since the sessions of a project mostly hold the same.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from livectx.core.rules.items import Item
from livectx.core.store import codec
from livectx.core.store.database import Database, UnreadableRowError
from livectx.text.blocks import Block
from livectx.text.measure import digest

T = TypeVar("T")

_AMONG = "hash IN (SELECT value FROM json_each(?))"


class ItemStore:
    """Loads items. It raises `UnreadableRowError` for one that is damaged or missing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._in_memory: WeakValueDictionary[str, Item] = WeakValueDictionary()

    def get(self, hashes: Sequence[str]) -> list[Item]:
        found = {name: item for name in hashes if (item := self._in_memory.get(name))}
        wanted = json.dumps([name for name in hashes if name not in found])
        rows = self._database.query(f"SELECT * FROM items WHERE {_AMONG}", wanted)
        # Every damaged one is set aside at once, so that the next write puts them all back.
        for name, item in self._database.decode_rows("items", "hash", rows, self._item):
            found[name] = self._in_memory[name] = item
        if not found.keys() >= set(hashes):
            raise UnreadableRowError("items")
        return [found[name] for name in hashes]

    def get_list(self, name: str) -> list[Item]:
        def decode() -> list[Item]:
            rows = self._database.query("SELECT items FROM item_lists WHERE hash = ?", name)
            return self.get(codec.decode_texts(json.loads(rows[0][0])))

        return self._database.decode_row("item_lists", {"hash": name}, decode)

    def _item(self, item_hash: str, settings: str, stored_names: str) -> tuple[str, Item]:
        names = codec.decode_texts(json.loads(stored_names))
        runs = dict(self._database.query(f"SELECT * FROM runs WHERE {_AMONG}", json.dumps(names)))
        decoded = (self._database.decode_row("runs", {"hash": name}, partial(_blocks, runs[name])) for name in names)
        return item_hash, codec.decode_item(json.loads(settings), tuple(block for run in decoded for block in run))


def list_name(items: Iterable[Item]) -> str:
    return digest("list", *[item.hash for item in items])


def put_lists(connection: sqlite3.Connection, lists: dict[str, Collection[Item]]) -> None:
    for name, items in missing(connection, "item_lists", lists).items():
        put_items(connection, items)
        connection.execute("INSERT INTO item_lists VALUES (?, ?)", (name, json.dumps([item.hash for item in items])))


def put_items(connection: sqlite3.Connection, items: Iterable[Item]) -> None:
    for item in missing(connection, "items", {item.hash: item for item in items}).values():
        runs = [(digest(*(block.id + block.text for block in run)), run) for run in _runs(item.blocks)]
        new = missing(connection, "runs", dict(runs))
        rows = ((name, json.dumps([codec.encode_block(block) for block in run])) for name, run in new.items())
        connection.executemany("INSERT INTO runs VALUES (?, ?)", rows)
        row = (item.hash, json.dumps(codec.encode_item(item)), json.dumps([name for name, _ in runs]))
        connection.execute("INSERT INTO items VALUES (?, ?, ?)", row)


def missing(connection: sqlite3.Connection, table: str, by_hash: dict[str, T]) -> dict[str, T]:
    """Those that the table lacks."""
    statement = f"SELECT value FROM json_each(?) WHERE value NOT IN (SELECT hash FROM {table})"
    return {name: by_hash[name] for (name,) in connection.execute(statement, (json.dumps(list(by_hash)),))}


def prune_items(connection: sqlite3.Connection) -> None:
    # A session names lists, or items if it was stored before format 3.
    held = "SELECT value FROM sessions, json_each(items)"
    connection.execute(f"DELETE FROM item_lists WHERE hash NOT IN ({held})")
    used = f"{held} UNION SELECT value FROM item_lists, json_each(items) UNION SELECT item FROM rules"
    connection.execute(f"DELETE FROM items WHERE hash NOT IN ({used})")
    connection.execute("DELETE FROM runs WHERE hash NOT IN (SELECT value FROM items, json_each(items.runs))")


def _runs(blocks: tuple[Block, ...]) -> Iterator[tuple[Block, ...]]:
    start = 0
    for end, block in enumerate(blocks, 1):
        # An id is a hash, so this holds for one block in 64.
        if block.id < "04" or end == len(blocks):
            yield blocks[start:end]
            start = end


def _blocks(stored: str) -> list[Block]:
    return [codec.decode_block(block) for block in json.loads(stored)]
