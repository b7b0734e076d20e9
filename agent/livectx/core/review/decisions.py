"""What has been held, accepted and rejected in a repository. All its worktrees share that."""

import json
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from livectx.core.review.statements import StatementChange, together
from livectx.core.store.codec import decode_texts
from livectx.core.store.database import Database

_KEY = json.dumps("decisions")
_MOST_KEPT = 200


class Decision(NamedTuple):
    """The user's word on one text, and on the change that it makes."""

    text_id: str
    change: StatementChange
    is_accepted: bool


class Decisions:
    """Any project's worker may use it. In `state.db` it is one row, under the repository's folder."""

    def __init__(self, database: Database, repository: str) -> None:
        self.repository = repository
        self.held: tuple[StatementChange, ...] = ()
        """These are remembered after their files are put back, since their commits may outlast their branches."""
        self.made: tuple[Decision, ...] = ()
        self._database, self._lock = database, threading.Lock()
        if stored := database.load("reviews", "content", {"root": repository, "key": _KEY}, _decode):
            self.held, self.made = stored

    def changes(self, *, is_accepted: bool) -> StatementChange:
        return together(one.change for one in self.made if one.is_accepted == is_accepted)

    def covers(self, change: StatementChange | None, own: frozenset[str] = frozenset(), *, is_accepted: bool) -> bool:
        """Whether the user has so decided on every statement of a change, and on those of their `own` beside it."""
        if not (change and (change.added or change.removed)):
            return False
        decided = self.changes(is_accepted=is_accepted)
        is_covered = change.added <= decided.added and change.removed <= decided.removed
        return is_covered and own <= decided.added | decided.removed

    def has(self, text_id: str, *, is_accepted: bool) -> bool:
        return any(one.text_id == text_id and one.is_accepted == is_accepted for one in self.made)

    def remember(self, changes: Iterable[StatementChange]) -> None:
        with self._lock:
            held = tuple(dict.fromkeys((*self.held, *(one._replace(is_in_head=False) for one in changes))))
            if held != self.held:
                self.held = held[-_MOST_KEPT:]
                self.save()

    def forget(self, change: StatementChange) -> None:
        with self._lock:
            self.held = tuple(one for one in self.held if one != change)
            self.save()

    def add(self, *decisions: Decision) -> None:
        with self._lock:
            ids = {one.text_id for one in decisions}
            self.made = (*(one for one in self.made if one.text_id not in ids), *decisions)[-_MOST_KEPT:]
            self.save()

    def ask_again(self, text_id: str, change: StatementChange) -> None:
        """Drop the acceptance of a removal that has since been undone, and is now being made anew."""
        with self._lock:
            stale = [one for one in self.made if one.text_id == text_id or one.change.removed & change.removed]
            self.made = tuple(one for one in self.made if not (one.is_accepted and one in stale))
            self.save()

    def save(self) -> None:
        made = [[one.text_id, encode_change(one.change), one.is_accepted] for one in self.made]
        row = (self.repository, _KEY, json.dumps({"held": list(map(encode_change, self.held)), "made": made}))
        self._database.write(lambda connection: connection.execute("REPLACE INTO reviews VALUES (?, ?, ?)", row))


def encode_change(change: StatementChange) -> dict[str, Any]:
    return {
        "name": change.name,
        "added": sorted(change.added),
        "removed": sorted(change.removed),
        "commit": change.commit,
        "time": change.time,
        "by_assistant": change.is_assistants,
        "before": change.before,
    }


def decode_change(stored: dict[str, Any]) -> StatementChange:
    return StatementChange(
        name=str(stored["name"]),
        added=frozenset(decode_texts(stored["added"])),
        removed=frozenset(decode_texts(stored["removed"])),
        commit=str(stored["commit"]),
        time=float(stored["time"]),
        is_assistants=bool(stored["by_assistant"]),
        before=None if stored["before"] is None else str(stored["before"]),
    )


def _decode(stored: str) -> tuple[tuple[StatementChange, ...], tuple[Decision, ...]]:
    fields = json.loads(stored)
    made = (Decision(str(text_id), decode_change(change), bool(verdict)) for text_id, change, verdict in fields["made"])
    return tuple(map(decode_change, fields["held"])), tuple(made)
