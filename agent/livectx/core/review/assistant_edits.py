"""Telling an assistant's own change to a rule file from the user's, and whether it weakens what holds it."""

import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from livectx.core.clients.actions import Edit
from livectx.core.guards.in_force import guard_set
from livectx.core.review.assistant_calls import AssistantCalls, ChangeTime
from livectx.core.rules.model import MOST_RULE_BYTES, Rule, RuleSet
from livectx.core.sources.disk import Content

# The user may take long to answer a client's prompt. If it is longer, the hook after the tool reports the edit again.
KEPT_SECONDS = 600
_MOST_KEPT = 100
_MOST_SCANS = 4


class Comparison(NamedTuple):
    """The rules in force before a scan, those that it found on disk, and the files that differ between them."""

    in_force: RuleSet
    on_disk: RuleSet
    changed: frozenset[str] = frozenset()

    def may_weaken(self, path: str, before: Content | None, after: Content | None) -> bool:
        """Before a project's first scan there is nothing to compare with."""
        return before is None or not self.in_force.native or self.weakens(path, before, after)

    def weakens(self, path: str, before: Content | None, after: Content | None) -> bool:
        """Whether a file's change costs a guard or an absolute rule: its own, or that of a file it unloads."""
        kept = _protections(self.on_disk)
        losers = [rule for protection, rule in _protections(self.in_force).items() if protection not in kept]
        names = {path, *(content.real_path for content in (before, after) if content)}
        if any(rule.path in names or rule.real_path in names for rule in losers):
            return True
        # Imports, front matter and settings say which other files load, and a new or deleted file may hide another.
        may_unload = (
            before is None or after is None or "@" in before.text or path.endswith(".json") or "---" in after.text
        )
        return may_unload and any(rule.path and rule.path not in self.changed for rule in losers)


class _RecentChange(NamedTuple):
    before: Content | None
    after: Content | None
    comparison: Comparison
    when: ChangeTime
    is_assistants: bool


class AssistantEdits:
    """Remembers the edits that assistants have lately asked for. All projects share it, as they share some files."""

    def __init__(self) -> None:
        self.calls, self._notes = AssistantCalls(), 0
        self._lock, self._recent = threading.Lock(), tuple[tuple[float, Edit], ...]()

    @property
    def revision(self) -> int:
        return self._notes + self.calls.revision

    def note(self, edits: Iterable[Edit]) -> None:
        """Each must have the real path of its file."""
        now = time.monotonic()
        new = [(now, edit) for edit in edits if len(edit.old or "") + len(edit.new) <= 2 * MOST_RULE_BYTES]
        with self._lock:
            self._recent = (*(one for one in self._recent if now - one[0] < KEPT_SECONDS), *new)[-_MOST_KEPT:]
            self._notes += 1

    def are_about(self, *real_paths: str) -> bool:
        """Whether an assistant has lately changed the file in any way."""
        return bool(self._of(*real_paths)) or self.calls.name(real_paths, since=time.time() - KEPT_SECONDS)

    def _of(self, *real_paths: str) -> list[Edit]:
        return [edit for at, edit in self._recent if edit.path in real_paths and time.monotonic() - at < KEPT_SECONDS]

    def explain(self, path: str, before: Content | None, after: Content | None, when: ChangeTime) -> bool:
        """Whether a change to a file has an assistant's edit in it."""
        names = {path, *(content.real_path for content in (before, after) if content)}
        edits = self._of(*names)
        # Only a part of a settings file is kept, in which the edit's own words may not be.
        return self.calls.explain(names, when) or any(
            path.endswith(".json") or _explains(one, before and before.text, after and after.text) for one in edits
        )


class RecentChanges:
    """Keeps the last changes that came into force, since an assistant's edit may be reported only after it is made."""

    def __init__(self, edits: AssistantEdits) -> None:
        self._edits, self._revision = edits, edits.revision
        self._changes: dict[str, _RecentChange] = {}

    def add(
        self, path: str, before: Content | None, after: Content | None, comparison: Comparison, *, is_assistants: bool
    ) -> None:
        self._changes.pop(path, None)
        self._changes[path] = _RecentChange(before, after, comparison, ChangeTime.of(path), is_assistants)

    def has_new_report(self) -> bool:
        if self._revision != (revision := self._edits.revision) and not self._by_assistants():
            self._revision = revision
        return self._revision != revision

    def take_weakening_edits(self) -> list[tuple[str, Content | None, Content | None]]:
        """Return the path of each, with its text before and after."""
        self._revision = self._edits.revision
        taken = {path: self._changes.pop(path) for path in self._by_assistants()}
        # Each comparison keeps two rule sets alive.
        latest = list(self._changes.items())[-_MOST_KEPT:]
        scans = list(dict.fromkeys(change.comparison for _, change in latest))[-_MOST_SCANS:]
        self._changes = {path: change for path, change in latest if change.comparison in scans}
        return [
            (path, one.before, one.after)
            for path, one in taken.items()
            if one.comparison.weakens(path, one.before, one.after)
        ]

    def _by_assistants(self) -> list[str]:
        recent = ((path, one) for path, one in self._changes.items() if time.time() - one.when.seen < KEPT_SECONDS)
        return [
            path
            for path, one in recent
            if one.is_assistants or self._edits.explain(path, one.before, one.after, one.when)
        ]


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


def _protections(rule_set: RuleSet) -> dict[object, Rule]:
    """Return the rule of each guard and each absolute rule of each client, by a value that changes if that does."""
    found = dict[object, Rule]()
    for launch in rule_set.native:
        own = guard_set(rule_set, launch, frozenset(rule_set.skills))
        found |= {(launch, guard.wording_id, guard.rule.scope): guard.rule for guard in own.guards}
        found |= {(launch, rule.item.terms, tuple(one.id for one in rule.blocks)): rule for rule in own.absolute_rules}
    return found
