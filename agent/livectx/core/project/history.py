"""A project's versions, and the pause or rollback that keeps one of them in force."""

import time
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from livectx.core.project import versions
from livectx.core.rules.model import Pause, Rule, RuleSet, changed_origins
from livectx.core.sources.disk import look
from livectx.core.store.codec import HistoryEntry, encode_entry
from livectx.core.store.database import Database
from livectx.core.store.projects import PAUSE, PAUSED_SKILLS, SKILLS, ProjectRecord
from livectx.core.store.versions import VersionStore
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import timestamp


class History:
    """Records the versions of a project, and keeps its pause. It belongs to the project's worker."""

    def __init__(self, database: Database, root: str, record: ProjectRecord) -> None:
        self._store, self._record = VersionStore(database, root), record
        self._latest: RuleSet | None = None
        self._paused_at: tuple[Pause, RuleSet] | None = None
        if (pause := record.get(PAUSE)) and (rule_set := self._store.load(pause.version)):
            self._paused_at = pause, rule_set

    def record(self, disk: RuleSet, *, completes: bool = False) -> None:
        """Note what is on disk. If it only `completes` the very first version, it takes that one's place."""
        if self._latest is None and (entries := self._store.entries()):
            self._latest = self._store.load(entries[0].version)
        before, self._latest = self._latest, disk
        if before and before.version == disk.version:
            return
        replacing = bool(
            completes and before and before.hashes.items() <= disk.hashes.items() and len(self._store.entries()) == 1
        )
        if before is None or replacing:
            changes, cost = sorted(disk.hashes), disk.tokens
        else:
            changes = changed_origins(before.hashes, disk.hashes)
            cost = versions.cost(before, disk, set(changes))
        entry = HistoryEntry(disk.version, time.time(), len(disk.rules), disk.tokens, changes, cost)
        self._store.add(entry, disk, keep=self._paused_at[0].version if self._paused_at else None, replacing=replacing)

    def store_again(self) -> None:
        """The versions that are needed, if the store has missed or lost them."""
        stored, keep = (
            {entry.version for entry in self._store.entries()},
            self._paused_at and self._paused_at[0].version,
        )
        for one in filter(None, (self._paused_at and self._paused_at[1], self._latest)):
            if one.version not in stored:
                stored.add(one.version)
                entry = HistoryEntry(one.version, time.time(), len(one.rules), one.tokens, [], 0)
                self._store.add(entry, one, keep=keep or None, replacing=False)

    def served(self, disk: RuleSet) -> RuleSet:
        if self._paused_at is None:
            return disk
        pause, paused = self._paused_at
        read_at = cache(lambda: next((one.time for one in self._store.entries() if one.version == pause.version), 0))

        def predates(rule: Rule) -> bool:
            found = look(rule.path or "")
            return not isinstance(found, int) and found.ctime_ns / 1e9 < read_at()

        loaded = self._record.get(SKILLS)
        skills = {rule.origin: rule for rule in self._record.get(PAUSED_SKILLS) if rule.origin in loaded}
        return replace(versions.paused_at(paused, disk, pause, predates), skills={**disk.skills, **skills})

    def pause(self, state: Literal["paused", "rolled-back"], rule_set: RuleSet, in_force: RuleSet) -> None:
        """A rollback is of one project, so the user's own skills go on."""
        self._paused_at = Pause(state, rule_set.version, dict(in_force.disk.hashes)), rule_set
        skills = (rule for rule in in_force.skills.values() if state == "paused" or not rule.personal)
        self._record.set(PAUSED_SKILLS, tuple(skills))
        self._record.set(PAUSE, self._paused_at[0])

    def resume(self) -> None:
        self._paused_at = None
        self._record.set(PAUSE, None)
        self._record.set(PAUSED_SKILLS, ())

    def find(self, start: str, in_memory: RuleSet | None = None) -> RuleSet:
        """The version that begins with those digits."""
        found = {entry.version for entry in self._store.entries() if start and entry.version.startswith(start.lower())}
        if len(found) > 1:
            raise LivectxError(f"Several versions begin with {start!r}; give more digits.")
        if not found or (rule_set := self._store.load(found.pop(), in_memory)) is None:
            raise LivectxError(f"This project has no version {start!r}; `livectx history` lists them.")
        return rule_set

    def left_as_they_are(self, served: RuleSet) -> list[str]:
        """The user's own files that differ from the version that was rolled back to, and stay in force."""
        return changed_origins(self._paused_at[1].hashes, served.hashes) if self._paused_at else []

    def report(self, served: RuleSet) -> list[dict[str, Any]]:
        entries, in_force = self._store.entries(), (served.pause or served).version
        marked = next((entry for entry in entries if entry.version == in_force), None)
        mark = {"in_force": True, "in_force_as": served.version, "left": self.left_as_they_are(served)}
        no_mark: dict[str, Any] = {"in_force": False, "in_force_as": None, "left": []}
        return [
            encode_entry(entry) | {"time": timestamp(entry.time)} | (mark if entry is marked else no_mark)
            for entry in entries
        ]

    def compare(self, older: str | None, newer: str | None) -> dict[str, Any]:
        """By default the newer is the latest, and the older the one before the latest."""
        recent = [entry.version for entry in self._store.entries()[:2]] or [""]
        before, after = self.find(older or recent[-1], self._latest), self.find(newer or recent[0], self._latest)
        return versions.compare(before, after)
