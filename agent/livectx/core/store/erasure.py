"""Erasing the text of some items from `state.db`, from any process and whether or not the daemon runs.

An item keeps its hash and its blocks' ids, so every ledger stays true. A daemon that still has the text in memory does
not store it again, since it skips what is stored under that hash.
"""

import json
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from livectx.core.store import codec
from livectx.plumbing.errors import LivectxError

ERASED = "(forgotten)"
_WAIT_SECONDS = 20
_LABELLED = re.compile(r"^\[(?P<key>[^\]\n]+)\]\n(?P<text>.*)", re.MULTILINE)

MustGo = Callable[[str, str], bool]
"""Given an item's key and one line of its text."""


def erase(path: Path, must_go: MustGo, marker: str) -> None:
    """Erase from ledgers, checkpoints, offers and deliveries. Only lines that have the `marker` are looked at."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("BEGIN IMMEDIATE")
            _erase_from_items(connection, must_go, marker)
            _erase_from_answers(connection, must_go, marker)
            if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'unreadable_rows'").fetchone():
                connection.execute("DELETE FROM unreadable_rows WHERE instr(content, ?)", (marker,))
            connection.execute("COMMIT")
            # Earlier copies of those rows may lie in free space, or in the log.
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
        raise LivectxError(f"{path} could not be cleared ({error})") from None


def _erase_from_items(connection: sqlite3.Connection, must_go: MustGo, marker: str) -> None:
    # A run that no item names any more is only waiting to be pruned.
    connection.execute("DELETE FROM runs WHERE hash NOT IN (SELECT value FROM items, json_each(items.runs))")
    statement = """SELECT DISTINCT json_extract(settings, '$.key'), runs.hash, blocks
        FROM items, json_each(items.runs) JOIN runs ON runs.hash = value WHERE instr(blocks, ?)"""
    for key, name, stored in connection.execute(statement, (marker,)).fetchall():
        blocks = [codec.decode_block(block) for block in json.loads(stored)]
        kept = [one._replace(text=ERASED, body=ERASED) if must_go(key, one.text) else one for one in blocks]
        if kept != blocks:
            encoded = json.dumps([codec.encode_block(block) for block in kept])
            connection.execute("UPDATE runs SET blocks = ? WHERE hash = ?", (encoded, name))


def _erase_from_answers(connection: sqlite3.Connection, must_go: MustGo, marker: str) -> None:
    def erased(answer: str) -> str:
        return _LABELLED.sub(lambda at: f"[{at['key']}]\n{ERASED}" if must_go(at["key"], at["text"]) else at[0], answer)

    connection.create_function("erased", 1, erased)
    connection.execute("UPDATE deliveries SET text = erased(text) WHERE instr(text, ?)", (marker,))
    offered = "json_extract(state, '$.offer.text')"
    statement = f"UPDATE sessions SET state = json_set(state, '$.offer.text', erased({offered}))"
    connection.execute(f"{statement} WHERE instr({offered}, ?)", (marker,))
