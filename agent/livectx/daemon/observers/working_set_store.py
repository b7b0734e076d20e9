"""Working sets in `state.db`. They stay beside their sessions, so that no hook ever waits for Redis."""

import json
import sqlite3
from collections.abc import Sequence

from livectx.chat.working_set import Visit, WorkingSet
from livectx.core.sessions.state import SessionKey
from livectx.core.store.codec import decode_texts, encode_key
from livectx.core.store.database import Database


class WorkingSetStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self, key: SessionKey) -> WorkingSet:
        return self._database.load("working_sets", "content", {"session": encode_key(key)}, _decode) or WorkingSet()

    def add(self, key: SessionKey, visits: Sequence[Visit], symbols: Sequence[str]) -> None:
        def change(connection: sqlite3.Connection) -> None:
            connection.execute(
                """INSERT INTO working_sets (session, content) VALUES (?, ?)
                ON CONFLICT DO UPDATE SET content = excluded.content""",
                (encode_key(key), _encode(self.load(key).after(visits, symbols))),
            )

        self._database.write_soon(change)

    def clear(self, key: SessionKey) -> None:
        statement = "DELETE FROM working_sets WHERE session = ?"
        self._database.write_soon(lambda connection: connection.execute(statement, (encode_key(key),)))

    def words(self, key: SessionKey, compacted_at: float) -> str | None:
        statement = "SELECT CAST(words AS TEXT) FROM working_sets WHERE session = ? AND compacted_at = ?"
        return next((words for (words,) in self._database.query(statement, encode_key(key), compacted_at)), None)

    def keep_words(self, key: SessionKey, compacted_at: float, words: str) -> None:
        statement = """INSERT INTO working_sets (session, compacted_at, words) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET compacted_at = excluded.compacted_at, words = excluded.words"""
        self._database.write_soon(
            lambda connection: connection.execute(statement, (encode_key(key), compacted_at, words))
        )


def _encode(working: WorkingSet) -> str:
    return json.dumps([[[one.path, one.edited, one.lines, one.symbols] for one in working.files], working.symbols])


def _decode(stored: str) -> WorkingSet:
    files, symbols = json.loads(stored)
    visits = tuple(
        Visit(path=str(path), edited=bool(edited), lines=str(lines), symbols=decode_texts(own))
        for path, edited, lines, own in files
    )
    return WorkingSet(files=visits, symbols=decode_texts(symbols))
