"""Sessions in the database, with their deliveries and the notes that each wrote itself."""

import json
import sqlite3
import threading
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from livectx.core.rules.items import Item, Items
from livectx.core.rules.model import Launch
from livectx.core.sessions.state import Session, SessionKey
from livectx.core.store import codec
from livectx.core.store.database import Database
from livectx.core.store.items import ItemStore, list_name, prune_items, put_lists
from livectx.text.controls import without_surrogates

_DELIVERIES_KEPT = 500
# Of conversations, and as many subagents. An older one that is resumed counts as first seen.
_ENDED_KEPT = 300
_EMPTY_LIST = list_name(())


class Delivery(NamedTuple):
    """The exact text that a session was given at one hook."""

    session: SessionKey
    time: float
    version: str
    text: str


class SessionStore:
    """Loads and saves sessions. Its methods wait for the database, except for `save`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._item_store = ItemStore(database)
        self._lock = threading.Lock()
        self._waiting: tuple[list[tuple[Session, Delivery | None]], Future[None]] | None = None

    def load(self, key: SessionKey) -> Session | None:
        """Return None for a session that is not there, or is damaged."""

        def decode(project: str, last_seen: float, state: str) -> Session:
            return codec.decode_session(key, project, last_seen, json.loads(state), self._items)

        return self.database.load("sessions", "project, last_seen, state", {"key": codec.encode_key(key)}, decode)

    def save(self, session: Session, delivery: Delivery | None = None) -> Future[None]:
        """After an edit every session is saved at once, so all that wait for the database share one transaction."""
        with self._lock:
            if self._waiting is None:
                saves = list[tuple[Session, Delivery | None]]()
                self._waiting = saves, self.database.write_soon(partial(self._write, saves))
            self._waiting[0].append((session, delivery))
            return self._waiting[1]

    def keys(self, *, seen_since: float = 0.0, with_ended: bool = True) -> list[SessionKey]:
        """Return the most recently seen first."""
        statement = """SELECT key FROM sessions WHERE last_seen >= ? AND (? OR NOT json_extract(state, '$.ended'))
            ORDER BY last_seen DESC"""
        rows = self.database.query(statement, seen_since, with_ended)
        return list(self.database.decode_rows("sessions", "key", rows, codec.decode_key))

    def launches(self, *, seen_since: float) -> dict[str, set[Launch]]:
        """Return how the recent sessions of each project were started."""
        found: dict[str, set[Launch]] = {}
        statement = "SELECT key, project, json_extract(state, '$.launch') FROM sessions WHERE last_seen >= ?"
        rows = self.database.query(statement, seen_since)
        for project, launch in self.database.decode_rows("sessions", "key", rows, _project_and_launch):
            found.setdefault(project, set()).add(launch)
        return found

    def skills(self, *, seen_since: float) -> dict[str, set[str]]:
        """Return the skills that the recent sessions of each project hold, unless they have ended."""
        found: dict[str, set[str]] = {}
        statement = """SELECT project, skill.value FROM sessions, json_each(state, '$.skills') AS skill
            WHERE last_seen >= ? AND json_valid(state) AND NOT json_extract(state, '$.ended')"""
        for project, origin in self.database.query(statement, seen_since):
            found.setdefault(project, set()).add(origin)
        return found

    def deliveries(self, key: SessionKey) -> list[Delivery]:
        statement = """SELECT CAST(time AS REAL), CAST(version AS TEXT), CAST(text AS TEXT) FROM deliveries
            WHERE session = ? ORDER BY rowid"""
        rows = self.database.query(statement, codec.encode_key(key))
        return [Delivery(session=key, time=time, version=version, text=text) for time, version, text in rows]

    def prune(self, *, seen_before: float) -> None:
        def change(connection: sqlite3.Connection) -> None:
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
            for table in ("authors", "working_sets", "guard_states"):
                connection.execute(f"DELETE FROM {table} WHERE session NOT IN (SELECT key FROM sessions)")
            prune_items(connection)

        self.database.write(change)

    def _write(self, saves: list[tuple[Session, Delivery | None]], connection: sqlite3.Connection) -> None:
        with self._lock:
            if self._waiting and self._waiting[0] is saves:
                self._waiting = None
        lists: dict[str, Collection[Item]] = {}
        rows = [_session_row(session, lists) for session in {one.key: one for one, _ in saves}.values()]
        put_lists(connection, lists)
        connection.executemany("REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)", rows)
        deliveries = [_delivery_row(delivery) for _, delivery in saves if delivery]
        connection.executemany("INSERT INTO deliveries VALUES (?, ?, ?, ?)", deliveries)

    def _items(self, stored: str | list[str]) -> Items:
        items = self._item_store.get_list(stored) if isinstance(stored, str) else self._item_store.get(stored)
        return {item.key: item for item in items}


def _session_row(session: Session, lists: dict[str, Collection[Item]]) -> tuple[object, ...]:
    """The lists of items that the row names are added to `lists`."""
    own: dict[str, Collection[Item]] = {}

    def name_items(items: Collection[Item]) -> str:
        own[name := list_name(items) if items else _EMPTY_LIST] = items
        return name

    state = json.dumps(codec.encode_session(session, name_items))
    lists |= own
    return codec.encode_key(session.key), session.project, session.last_seen, state, json.dumps(list(own))


def _delivery_row(delivery: Delivery) -> tuple[object, ...]:
    return codec.encode_key(delivery.session), delivery.time, delivery.version, without_surrogates(delivery.text)


def _project_and_launch(key: str, project: str, stored: str) -> tuple[str, Launch]:
    return project, codec.decode_launch(json.loads(stored))


class AuthorStore:
    """Keeps the fingerprints of the notes that sessions wrote."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: SessionKey, fingerprints: Iterable[str]) -> None:
        if rows := [(codec.encode_key(key), fingerprint) for fingerprint in fingerprints]:
            statement = "INSERT OR IGNORE INTO authors VALUES (?, ?)"
            self._database.write(lambda connection: connection.executemany(statement, rows))

    def written_by(self, key: SessionKey) -> set[str]:
        rows = self._database.query("SELECT fingerprint FROM authors WHERE session = ?", codec.encode_key(key))
        return {fingerprint for (fingerprint,) in rows}
