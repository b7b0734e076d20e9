"""What review remembers of a project, and how that is kept in `state.db`."""

import json
import sqlite3
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, get_args

from livectx.core.review.decisions import decode_change, encode_change
from livectx.core.review.statements import StatementChange, change_between, statements
from livectx.core.review.texts import comparable_content, name_of, reviewed_text, shown_text, with_stored_stand_ins
from livectx.core.rules.model import Reason
from livectx.core.sources.disk import Content
from livectx.core.store.codec import decode_texts
from livectx.core.store.database import Database, UnreadableRowError
from livectx.core.store.projects import last_good_texts
from livectx.text.json_text import Json
from livectx.text.measure import digest

_PROJECT = ""
"""The key of the row that is about the project as a whole."""
_MOST_IDS = 200


class Held(NamedTuple):
    """What a file or a stored rule has become, while its earlier text stays in force."""

    content: Content | None
    reason: Reason
    explanation: str
    change: StatementChange | None = None
    """The part of it that is a stranger's or an assistant's."""
    own: frozenset[str] = frozenset()
    """The statements that the user has added or removed beside that."""
    head_log: int | None = None
    """The size of `HEAD`'s reflog when an assistant made the edit here."""

    @property
    def is_untraced(self) -> bool:
        """Whether it waits only because git did not say where it comes from."""
        return self.reason == "foreign" and self.change == StatementChange()


@dataclass
class Records:
    """Files are known by their path, and stored rules by their origin."""

    since: float = 0.0
    """When the project was first reviewed, or zero if it has not been."""
    accepted_at: float = 0.0
    """When the user last accepted a change."""
    in_force: dict[str, Content] = field(default_factory=dict)
    held: dict[str, Held] = field(default_factory=dict)
    once_in_force: list[str] = field(default_factory=list)
    """The ids of texts that have been in force. The latest come last."""
    repository: str = ""
    """Where the decisions that it shares with other worktrees are kept."""
    accepted: list[tuple[str, str | None]] = field(default_factory=list)
    """This and `rejected` are from the first release, whose decisions were the project's. Nothing is added to them."""
    rejected: list[str] = field(default_factory=list)

    unsaved: set[str] = field(default_factory=set)
    is_from_before_review: bool = False

    def real_path(self, key: str) -> str:
        return next((one.real_path for one in (self.held[key].content, self.in_force.get(key)) if one), key)

    def held_id(self, key: str) -> str:
        return text_id(self.real_path(key), self.held[key].content)

    def hold(self, key: str, earlier: Content | None, held: Held) -> None:
        if (self.in_force.get(key), self.held.get(key)) != (earlier, held):
            self._set(key, earlier)
            self.held[key] = held
            self.unsaved.add(key)

    def put_in_force(self, key: str, content: Content | None) -> None:
        if earlier := self.in_force.get(key):
            own = text_id(key, earlier)
            self.once_in_force = [*(one for one in self.once_in_force if one != own), own][-_MOST_IDS:]
        self._set(key, content)
        self.unsaved.add(key)

    def put_back(self, key: str, content: Content | None) -> None:
        """The text is the one in force, so nothing is held for it any more."""
        self.unsaved.update([key] if key in self.held else ())
        self._set(key, content)

    def _set(self, key: str, content: Content | None) -> None:
        self.held.pop(key, None)
        if content:
            self.in_force[key] = content
        else:
            self.in_force.pop(key, None)


def text_id(key: str, content: Content | None) -> str:
    text = comparable_content(content)
    return digest(key, "absent" if text is None else f"text {text}")


class RecordStore:
    def __init__(self, database: Database, root: str, *, is_read_only: bool) -> None:
        self._database, self._root, self._is_read_only = database, root, is_read_only

    def load(self) -> Records:
        records, is_damaged = Records(), False
        rows = self._database.query("SELECT key, content FROM reviews WHERE root = ?", self._root)
        for key, stored in rows:
            try:
                self._database.decode_row(
                    "reviews", {"root": self._root, "key": key}, partial(_decode, records, self._root, key, stored)
                )
            except UnreadableRowError:
                is_damaged = True
        if is_damaged:
            # What the lost rows were about is then traced anew, as in a project that is read for the first time.
            records.since = 0.0
        return records if rows else self._from_before_review()

    def save(self, records: Records) -> None:
        keys, records.unsaved = records.unsaved, set()
        if self._is_read_only:
            return
        rows = {json.dumps(key): _encode(records, key) for key in (_PROJECT, *keys)}

        def change(connection: sqlite3.Connection) -> None:
            kept = [(self._root, key, json.dumps(content)) for key, content in rows.items() if content]
            connection.executemany("REPLACE INTO reviews VALUES (?, ?, ?)", kept)
            gone = [(self._root, key) for key, content in rows.items() if not content]
            connection.executemany("DELETE FROM reviews WHERE root = ? AND key = ?", gone)

        self._database.write(change)

    def _from_before_review(self) -> Records:
        """What a release without review had in force counts as accepted."""
        texts = last_good_texts(self._database, self._root)
        was_served = self._database.query("SELECT 1 FROM versions WHERE root = ? LIMIT 1", self._root)
        reviewed = {path: reviewed_text(path, text, is_settings=False) for path, text in texts.items()}
        in_force = {path: Content(text, path) for path, text in reviewed.items() if text is not None}
        return Records(in_force=in_force, unsaved=set(in_force), is_from_before_review=bool(texts or was_served))


def _encode(records: Records, key: str) -> Json | None:
    if key == _PROJECT:
        return {
            "since": records.since,
            "accepted_at": records.accepted_at,
            "repository": records.repository,
            "once_in_force": records.once_in_force,
            "accepted": records.accepted,
            "rejected": records.rejected,
        }
    content, held = records.in_force.get(key), records.held.get(key)
    return {"in_force": _encode_content(content), "held": held and _encode_held(held)} if content or held else None


def _encode_held(held: Held) -> Json:
    return {
        "content": _encode_content(held.content),
        "reason": held.reason,
        "explanation": held.explanation,
        "change": held.change and encode_change(held.change),
        "own": sorted(held.own),
        "head_log": held.head_log,
    }


def _encode_content(content: Content | None) -> list[str] | None:
    return content and [content.text, content.real_path]


def _decode(records: Records, root: str, stored_key: str, stored: str) -> None:
    (key,), fields = decode_texts([json.loads(stored_key)]), json.loads(stored)
    if key == _PROJECT:
        once_in_force, rejected = decode_texts(fields["once_in_force"]), decode_texts(fields["rejected"])
        records.once_in_force, records.rejected = list(once_in_force), list(rejected)
        records.accepted = [(str(key), text and str(text)) for key, text in fields["accepted"]]
        records.since, records.repository = float(fields["since"]), str(fields.get("repository", ""))
        records.accepted_at = float(fields.get("accepted_at", 0))
        return
    content = _decode_content(fields["in_force"])
    held = fields["held"] and _decode_held(fields["held"], name_of(key, root), content)
    for one in (content, held and held.content):
        # A stored rule's text must fail here, where its row is set aside, and not in every scan.
        shown_text(key, one or None)
        with_stored_stand_ins({}, {key: one or None})
    records.in_force |= {key: content} if content else {}
    records.held |= {key: held} if held else {}


def _decode_held(stored: Json, name: str, earlier: Content | None) -> Held:
    if stored["reason"] not in get_args(Reason):
        raise ValueError("a stored reason is unknown")
    held = Held(_decode_content(stored["content"]), stored["reason"], str(stored["explanation"]))
    if "change" not in stored:
        return held._replace(change=_change_of_first_release(stored["foreign"], name, earlier, held))
    change = stored["change"] and decode_change(stored["change"])
    head_log = stored["head_log"] and int(stored["head_log"])
    return held._replace(change=change, own=frozenset(decode_texts(stored["own"])), head_log=head_log)


def _change_of_first_release(
    lines: Json | None, name: str, earlier: Content | None, held: Held
) -> StatementChange | None:
    """It kept the lines that a fetched commit had added and removed, and nothing of an assistant's edit."""
    before = earlier and earlier.text
    change = change_between(name, before, held.content and held.content.text)
    if held.reason == "assistant-edit":
        return change._replace(is_assistants=True, before=before)
    if not lines:
        return None
    theirs = statements(*decode_texts(lines["added"]))
    added = frozenset(one for one in change.added if not theirs or any(part in one for part in theirs))
    return change._replace(added=added, commit=str(lines["commit"]))


def _decode_content(stored: object) -> Content | None:
    if stored is None:
        return None
    text, real_path = decode_texts(stored)
    return Content(text=text, real_path=real_path)
