"""What is stored for guards: each session's record and work, counts, refusals, and what the user has allowed."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar, get_args

from livectx.core.guards.record import Record
from livectx.core.guards.step import Allowance
from livectx.core.guards.work import Attempt, Work
from livectx.core.sessions.state import SessionKey
from livectx.core.store.codec import decode_hashes, decode_texts, encode_key
from livectx.core.store.database import Database
from livectx.text.json_text import Json

T = TypeVar("T")

# A session's record belongs to no project, and its work to the one that it was done in.
_RECORD = ""
MOST_REFUSALS = 200


class Counts(NamedTuple):
    """How often a guard matched a call, refused one, and was followed by the same call."""

    matched: int = 0
    refused: int = 0
    insisted: int = 0


class Refusal(NamedTuple):
    """A row of the log. It has nothing of the call but a fingerprint."""

    time: float
    client: str
    session: str
    origin: str
    line: int
    pattern: str
    guard: str
    fingerprint: str


class GuardStore:
    """Reads wait for the database, and writes do not."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def load_record(self, key: SessionKey) -> Record:
        return self._load(key, _RECORD, _decode_record) or Record()

    def save_record(self, key: SessionKey, record: Record) -> None:
        self._save(key, _RECORD, _encode_record(record))

    def load_work(self, key: SessionKey, root: str) -> Work:
        return self._load(key, root, _decode_work) or Work()

    def save_work(self, key: SessionKey, root: str, work: Work) -> None:
        self._save(key, root, _encode_work(work))

    def counts(self, root: str) -> dict[str, Counts]:
        """Return those of a project, by the guard's id."""
        statement = """SELECT guard, CAST(matched AS INTEGER), CAST(refused AS INTEGER), CAST(insisted AS INTEGER)
            FROM guard_counts WHERE root = ?"""
        return {guard: Counts(*counts) for guard, *counts in self._database.query(statement, root)}

    def add_counts(self, root: str, counts: Iterable[tuple[str, Counts]]) -> None:
        statement = """INSERT INTO guard_counts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
            matched = matched + excluded.matched, refused = refused + excluded.refused,
            insisted = insisted + excluded.insisted"""
        rows = [(root, guard, one.matched, one.refused, one.insisted) for guard, one in counts]
        self._database.write_soon(lambda connection: connection.executemany(statement, rows))

    def refusals(self, repository: str) -> list[Refusal]:
        """Return the newest first."""
        statement = f"SELECT {', '.join(Refusal._fields)} FROM refusals WHERE repository = ? ORDER BY rowid DESC"
        return [Refusal(*row) for row in self._database.query(statement, repository)]

    def add_refusals(self, repository: str, refusals: Sequence[Refusal]) -> None:
        def write(connection: sqlite3.Connection) -> None:
            rows = [(repository, *one) for one in refusals]
            connection.executemany("INSERT INTO refusals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            old = "SELECT rowid FROM refusals WHERE repository = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?"
            connection.execute(f"DELETE FROM refusals WHERE rowid IN ({old})", (repository, MOST_REFUSALS))

        self._database.write_soon(write)

    def allowances(self, repository: str) -> dict[Allowance, float]:
        """Return those in force, each with its end."""
        statement = "SELECT until, fingerprint, guard FROM allowances WHERE repository = ? AND until > ?"
        return {Allowance(*row): until for until, *row in self._database.query(statement, repository, time.time())}

    def allow(self, repository: str, allowances: Iterable[Allowance], until: float) -> None:
        """A time in the past ends them."""

        def write(connection: sqlite3.Connection) -> None:
            rows = [(repository, *one, until) for one in allowances]
            connection.executemany("REPLACE INTO allowances VALUES (?, ?, ?, ?)", rows)
            connection.execute("DELETE FROM allowances WHERE until < ?", (time.time(),))

        self._database.write(write)

    def _load(self, key: SessionKey, root: str, decode: Callable[[Json], T]) -> T | None:
        where: dict[str, object] = {"session": encode_key(key), "root": root}
        return self._database.load("guard_states", "content", where, lambda stored: decode(json.loads(stored)))

    def _save(self, key: SessionKey, root: str, content: Json) -> None:
        row = (encode_key(key), root, json.dumps(content))
        self._database.write_soon(
            lambda connection: connection.execute("REPLACE INTO guard_states VALUES (?, ?, ?)", row)
        )


def _encode_record(record: Record) -> Json:
    return {
        "compacted_at": record.compacted_at,
        "told": sorted(record.told),
        "interrupted_in_batch": sorted(record.interrupted_in_batch),
        "tripped": sorted(record.tripped),
        "refusals_in_a_row": record.refusals_in_a_row,
        "counted_from": record.counted_from,
        "seen_lately": record.seen_lately,
        "in_force": record.in_force,
        "faults": sorted(record.faults),
    }


def _decode_record(stored: Json) -> Record:
    return Record(
        compacted_at=float(stored["compacted_at"]),
        told=frozenset(decode_texts(stored["told"])),
        interrupted_in_batch=frozenset(decode_texts(stored["interrupted_in_batch"])),
        tripped=frozenset(decode_texts(stored["tripped"])),
        refusals_in_a_row={guard: int(count) for guard, count in dict(stored["refusals_in_a_row"]).items()},
        counted_from=None if stored["counted_from"] is None else int(stored["counted_from"]),
        seen_lately=decode_texts(stored["seen_lately"]),
        in_force=decode_hashes(stored.get("in_force", {})),
        faults=frozenset(decode_texts(stored.get("faults", []))),
    )


def _encode_work(work: Work) -> Json:
    return {
        "has_edited": work.has_edited,
        "attempts": work.attempts,
        "edited_in_turn": work.edited_in_turn,
        "jobs": work.jobs,
        "was_asked_to_go_on": work.was_asked_to_go_on,
        "was_prompted_since": work.was_prompted_since,
    }


def _decode_work(stored: Json) -> Work:
    attempts: Json = decode_hashes(stored["attempts"])
    return Work(
        has_edited=bool(stored["has_edited"]),
        attempts={words: attempt for words, attempt in attempts.items() if attempt in get_args(Attempt)},
        edited_in_turn=decode_texts(stored["edited_in_turn"]),
        jobs={job: decode_texts(met) for job, met in dict(stored.get("jobs", {})).items()},
        was_asked_to_go_on=bool(stored["was_asked_to_go_on"]),
        was_prompted_since=bool(stored["was_prompted_since"]),
    )
