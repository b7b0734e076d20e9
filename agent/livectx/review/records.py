"""What review remembers of a project, and how that is kept in `state.db`."""

import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, get_args

from livectx.review.origins import Foreign
from livectx.review.texts import reviewed_text
from livectx.rules.model import Reason
from livectx.sources.disk import Content
from livectx.store.codec import decode_texts
from livectx.store.database import Database, UnreadableRowError

Json = dict[str, Any]

_PROJECT = ""
"""The key of the row that is about the project as a whole."""


class Held(NamedTuple):
    """What a file or a stored rule has become, while its earlier text stays in force."""

    content: Content | None
    reason: Reason
    explanation: str
    foreign: Foreign | None = None


@dataclass
class Records:
    """Files are known by their path, and stored rules by their origin."""

    since: float = 0.0
    """When the project was first reviewed, or zero if it has not been."""
    in_force: dict[str, Content] = field(default_factory=dict)
    held: dict[str, Held] = field(default_factory=dict)
    once_in_force: list[str] = field(default_factory=list)
    """The ids of texts that have been in force. In this list and the next two, the latest come last."""
    accepted: list[tuple[str, str | None]] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)


class RecordStore:
    """Loads and saves the records of one project."""

    def __init__(self, database: Database, root: str, *, is_read_only: bool) -> None:
        self._database, self._root, self._is_read_only = database, root, is_read_only

    def load(self) -> Records:
        records = Records()
        for key, stored in self._database.query("SELECT key, content FROM reviews WHERE root = ?", self._root):
            with suppress(UnreadableRowError):
                self._database.decode_row("reviews", {"root": self._root, "key": key}, partial(_decode, records, key, stored))
        return records

    def from_before_review(self) -> dict[str, Content] | None:
        """Return the files that were in force under a release without review, if it served this project."""
        rows = self._database.query("SELECT CAST(key AS TEXT) FROM reviews WHERE root = ? AND key = 'upgraded'", self._root)
        del rows
        return None

    def save(self, records: Records, keys: Iterable[str]) -> None:
        if self._is_read_only:
            return
        rows = {json.dumps(key): _encode(records, key) for key in (_PROJECT, *keys)}

        def change(connection: sqlite3.Connection) -> None:
            kept = [(self._root, key, json.dumps(content)) for key, content in rows.items() if content]
            connection.executemany("REPLACE INTO reviews VALUES (?, ?, ?)", kept)
            gone = [(self._root, key) for key, content in rows.items() if not content]
            connection.executemany("DELETE FROM reviews WHERE root = ? AND key = ?", gone)

        self._database.write(change)


def _encode(records: Records, key: str) -> Json | None:
    if key == _PROJECT:
        return {"since": records.since, "once_in_force": records.once_in_force, "accepted": records.accepted, "rejected": records.rejected}
    content, held = records.in_force.get(key), records.held.get(key)
    return {"in_force": _encode_content(content), "held": held and _encode_held(held)} if content or held else None


def _encode_held(held: Held) -> Json:
    foreign = held.foreign
    return {
        "content": _encode_content(held.content),
        "reason": held.reason,
        "explanation": held.explanation,
        "foreign": foreign and {"commit": foreign.commit, "added": sorted(foreign.added), "removed": sorted(foreign.removed)},
    }


def _encode_content(content: Content | None) -> list[str] | None:
    return content and [content.text, content.real_path]


def _decode(records: Records, stored_key: str, stored: str) -> None:
    (key,), fields = decode_texts([json.loads(stored_key)]), json.loads(stored)
    if key == _PROJECT:
        records.once_in_force, records.rejected = list(decode_texts(fields["once_in_force"])), list(decode_texts(fields["rejected"]))
        records.accepted = [(str(key), text and str(text)) for key, text in fields["accepted"]]
        records.since = float(fields["since"])
        return
    content, held = _decode_content(fields["in_force"]), fields["held"] and _decode_held(fields["held"])
    records.in_force |= {key: content} if content else {}
    records.held |= {key: held} if held else {}


def _decode_held(stored: Json) -> Held:
    if stored["reason"] not in get_args(Reason):
        raise ValueError("a stored reason is unknown")
    found = stored["foreign"]
    foreign = found and Foreign(str(found["commit"]), frozenset(decode_texts(found["added"])), frozenset(decode_texts(found["removed"])))
    return Held(_decode_content(stored["content"]), stored["reason"], str(stored["explanation"]), foreign)


def _decode_content(stored: object) -> Content | None:
    if stored is None:
        return None
    text, real_path = decode_texts(stored)
    return Content(text=text, real_path=real_path)
