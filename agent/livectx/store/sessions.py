"""Sessions and their deliveries in the database."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from livectx.clients.events import Sent
from livectx.rules.answer import Answer
from livectx.rules.items import Item, Items
from livectx.rules.model import Launch
from livectx.rules.trail import Trail
from livectx.store.database import Database
from livectx.store.items import ItemStore, list_name, prune_items, put_lists
from livectx.store.session import Checkpoint, Offer, Session, SessionKey

_DELIVERIES_KEPT = 500
# Of conversations, and as many subagents. An older one that is resumed counts as first seen.
_ENDED_KEPT = 300
_PLAIN_FIELDS = (
    "agent_type",
    "folder_id",
    "repository",
    "without_native",
    "began_at",
    "ended",
    "version",
    "reread",
    "compacted_at",
    "missed_loads",
    "transcript_offset",
    "told_of_hold",
    "tokens_used",
    "lifetime_tokens",
)
_SET_FIELDS = ("loaded", "named", "told_unreadable")
_TRAIL_FIELDS = ("touched", "reached")
_ITEM_FIELDS = ("ledger", "baseline", "withdrawn", "unsure", "shown", "outdated")


class Delivery(NamedTuple):
    session: SessionKey
    time: float
    version: str
    text: str


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._item_store = ItemStore(database)

    def load(self, key: SessionKey) -> Session | None:
        return self._database.decoded(lambda: self._load(key))

    def _load(self, key: SessionKey) -> Session | None:
        rows = self._database.query("SELECT project, last_seen, state FROM sessions WHERE key = ?", json.dumps(key))
        if not rows:
            return None
        project, last_seen, state = rows[0][0], rows[0][1], json.loads(rows[0][2])
        values = {name: state[name] for name in _PLAIN_FIELDS if name in state}
        values |= {name: frozenset(state.get(name, ())) for name in _SET_FIELDS}
        values |= {name: Trail(state[name]) for name in _TRAIL_FIELDS}
        values |= {name: self._items(state.get(name, [])) for name in _ITEM_FIELDS}
        if doubted := state.get("doubted"):
            values["ledger"], values["outdated"] = _split_off(values["ledger"], set(doubted))
        if offer := state["offer"]:
            ledger, withdrawn = self._items(offer["ledger"]), tuple(self._items(offer["withdrawn"]).values())
            answer = Answer(offer["text"], "", ledger, withdrawn, tuple(offer["named"]), tuple(offer["changed"]))
            answer = replace(answer, outdated=self._items(offer.get("outdated", [])))
            sent = Sent(*offer["sent"]) if offer.get("sent") else None
            values["offer"] = Offer(offer["id"], offer["version"], answer, offer["uncertain"], sent)
        values["checkpoints"] = tuple(
            Checkpoint(Sent(*sent), self._items(ledger), self._items(outdated))
            for sent, ledger, outdated in state.get("checkpoints", ())
        )
        return Session(key, project, Launch(*state["launch"]), last_seen=last_seen, **values)

    def save(self, session: Session, delivery: Delivery | None = None) -> None:
        lists: dict[str, Collection[Item]] = {}

        def listed(items: Collection[Item]) -> str:
            lists[name := list_name(items)] = items
            return name

        state: dict[str, Any] = {name: getattr(session, name) for name in (*_PLAIN_FIELDS, "launch")}
        state |= {name: sorted(getattr(session, name)) for name in _SET_FIELDS}
        state |= {name: getattr(session, name).paths for name in _TRAIL_FIELDS}
        state |= {name: listed(getattr(session, name).values()) for name in _ITEM_FIELDS}
        state["offer"] = (offer := session.offer) and {
            "id": offer.id,
            "version": offer.version,
            "uncertain": offer.uncertain,
            "sent": offer.sent,
            "text": offer.answer.text,
            "ledger": listed(offer.answer.ledger.values()),
            "withdrawn": listed(offer.answer.withdrawn),
            "outdated": listed(offer.answer.outdated.values()),
            "named": offer.answer.named,
            "changed": offer.answer.changed,
        }
        state["checkpoints"] = [
            (one.sent, listed(one.ledger.values()), listed(one.outdated.values())) for one in session.checkpoints
        ]
        key = json.dumps(session.key)
        row = (key, session.project, session.last_seen, json.dumps(state), json.dumps(list(lists)))
        with self._database.writing() as connection:
            put_lists(connection, lists)
            connection.execute("REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)", row)
            if delivery:
                connection.execute("INSERT INTO deliveries VALUES (?, ?, ?, ?)", (key, *delivery[1:]))

    def keys(self, *, seen_since: float = 0.0, with_ended: bool = True) -> list[SessionKey]:
        """Most recently seen first."""
        statement = """SELECT key FROM sessions WHERE last_seen >= ? AND (? OR NOT json_extract(state, '$.ended'))
            ORDER BY last_seen DESC"""
        rows = self._database.query(statement, seen_since, with_ended)
        return [SessionKey(*json.loads(key)) for (key,) in rows]

    def launches(self, *, seen_since: float) -> dict[str, set[Launch]]:
        """How the recent sessions of each project were started."""
        found: dict[str, set[Launch]] = {}
        statement = "SELECT project, json_extract(state, '$.launch') FROM sessions WHERE last_seen >= ?"
        for project, launch in self._database.query(statement, seen_since):
            found.setdefault(project, set()).add(Launch(*json.loads(launch)))
        return found

    def deliveries(self, key: SessionKey) -> list[Delivery]:
        statement = "SELECT time, version, text FROM deliveries WHERE session = ? ORDER BY rowid"
        return [Delivery(key, *row) for row in self._database.query(statement, json.dumps(key))]

    def prune(self, *, seen_before: float) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM sessions WHERE last_seen < ?", (seen_before,))
            connection.execute(
                """DELETE FROM sessions WHERE key IN (
                    SELECT key FROM (
                        SELECT key, row_number() OVER (
                            PARTITION BY json_extract(key, '$[2]') = '' ORDER BY last_seen DESC
                        ) AS age FROM sessions WHERE json_extract(state, '$.ended')
                    ) WHERE age > ?)""",
                (_ENDED_KEPT,),
            )
            connection.execute(
                """DELETE FROM deliveries WHERE session NOT IN (SELECT key FROM sessions) OR rowid IN (
                    SELECT id FROM (
                        SELECT rowid AS id, row_number() OVER (PARTITION BY session ORDER BY rowid DESC) AS age
                        FROM deliveries
                    ) WHERE age > ?)""",
                (_DELIVERIES_KEPT,),
            )
            for table in ("authors", "working_sets"):
                connection.execute(f"DELETE FROM {table} WHERE session NOT IN (SELECT key FROM sessions)")
            prune_items(connection)

    def _items(self, stored: str | list[str]) -> Items:
        """Before format 3, a session had its lists inside it."""
        items = self._item_store.get_list(stored) if isinstance(stored, str) else self._item_store.get(stored)
        return {item.key: item for item in items}


def _split_off(ledger: Items, ids: set[str]) -> tuple[Items, Items]:
    """Before format 4, outdated blocks stood in the ledger, and their ids were listed."""
    held = {key: item.with_blocks(b for b in item.blocks if b.id not in ids) for key, item in ledger.items()}
    outdated = {key: item.with_blocks(b for b in item.blocks if b.id in ids) for key, item in ledger.items()}
    return held, {key: item for key, item in outdated.items() if item.blocks}
