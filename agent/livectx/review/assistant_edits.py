"""Telling an assistant's own change to a rule file from the user's, and whether it weakens what holds it."""

import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from livectx.clients.events import Edit
from livectx.guards.in_force import guard_set
from livectx.rules.model import MOST_RULE_BYTES, RuleSet
from livectx.sources.disk import Content

# The user may take long to answer a client's prompt. If it is longer, the hook after the tool reports the edit again.
KEPT_SECONDS = 600
_MOST_KEPT = 100


class _Change(NamedTuple):
    """One change to a file."""

    before: Content | None
    after: Content | None
    time: float
    is_assistants: bool

    @property
    def real_path(self) -> str:
        return next((content.real_path for content in (self.after, self.before) if content), "")


class AssistantEdits:
    """Remembers the edits that assistants have lately asked for. All projects share it, as they share some files."""

    def __init__(self) -> None:
        self.revision = 0
        self._lock, self._recent = threading.Lock(), tuple[tuple[float, Edit], ...]()

    def note(self, edits: Iterable[Edit]) -> None:
        """Each must have the real path of its file."""
        now = time.monotonic()
        new = [(now, edit) for edit in edits if len(edit.old or "") + len(edit.new) <= 2 * MOST_RULE_BYTES]
        with self._lock:
            self._recent = (*(one for one in self._recent if now - one[0] < KEPT_SECONDS), *new)[-_MOST_KEPT:]
            self.revision += 1

    def of(self, *real_paths: str) -> list[Edit]:
        return [edit for at, edit in self._recent if edit.path in real_paths and time.monotonic() - at < KEPT_SECONDS]


class RecentChanges:
    """Keeps the last changes that came into force, since an assistant's edit may be reported only after it is made."""

    def __init__(self, edits: AssistantEdits) -> None:
        self._edits, self._revision = edits, edits.revision
        self._changes: dict[str, _Change] = {}

    def add(self, path: str, before: Content | None, after: Content | None, *, is_assistants: bool) -> None:
        self._changes.pop(path, None)
        self._changes[path] = _Change(before, after, time.monotonic(), is_assistants)

    def has_new_report(self) -> bool:
        if self._revision != (revision := self._edits.revision) and not self._by_assistants():
            self._revision = revision
        return self._revision != revision

    def take_those_of_assistants(self) -> list[dict[str, Content | None]]:
        """Return each file's earlier text, under all the names by which it is read."""
        self._revision, by_file = self._edits.revision, dict[str, dict[str, Content | None]]()
        for path in self._by_assistants():
            change = self._changes.pop(path)
            by_file.setdefault(change.real_path, {})[path] = change.before
        self._changes = dict(list(self._changes.items())[-_MOST_KEPT:])
        return list(by_file.values())

    def _by_assistants(self) -> list[str]:
        def is_reported(path: str, change: _Change) -> bool:
            before, after = (content and content.text for content in (change.before, change.after))
            edits = self._edits.of(path, change.real_path) if time.monotonic() - change.time < KEPT_SECONDS else ()
            # Only a part of a settings file is kept, in which the edit's own words may not be.
            return any(path.endswith(".json") or _explains(edit, before, after) for edit in edits)

        return [path for path, change in self._changes.items() if change.is_assistants or is_reported(path, change)]


def _explains(edit: Edit, before: str | None, after: str | None) -> bool:
    """Whether a change has this edit in it. Clients forgive differences in spaces, so those do not count."""
    old, new, earlier, later = (" ".join((text or "").split()) for text in (edit.old, edit.new, before, after))
    if edit.old is None or not (old or earlier):
        # The file may also hold a mirror, which review leaves out.
        return later == new or ("<!-- livectx:begin" in new and later in new)
    if old == new:
        return edit.new in (after or "") and edit.new not in (before or "")
    is_old_gone, is_new_added = earlier.count(old) > later.count(old), later.count(new) > earlier.count(new)
    return old in earlier and new in later and (is_old_gone or (bool(new) and is_new_added))


def protections(rule_set: RuleSet) -> set[object]:
    """Return a value for each guard and each absolute rule of each client, which changes if that does."""
    found = set[object]()
    for launch in rule_set.native:
        own = guard_set(rule_set, launch)
        found.update((launch, guard.wording_id, guard.rule.scope) for guard in own.guards)
        found.update((launch, rule.item.terms, tuple(block.id for block in rule.blocks)) for rule in own.absolute_rules)
    return found
