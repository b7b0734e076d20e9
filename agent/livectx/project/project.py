"""A project and its rule set."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from loguru import logger

from livectx.clients import CLIENTS
from livectx.guards.in_force import guard_set
from livectx.project.history import History
from livectx.project.interest import Interest
from livectx.project.settings import ProjectSettings
from livectx.rules.model import STORE_PREFIX, Launch, Rule, RuleSet
from livectx.sources import tree
from livectx.sources.disk import Disk
from livectx.sources.memo import Memo
from livectx.sources.native import NativeReading
from livectx.sources.scan import Scan
from livectx.sources.source import Source
from livectx.store.database import Database
from livectx.store.projects import EVER_STORED, LAUNCHES, NESTED, ProjectRecord

LONGEST_WAIT_SECONDS = 0.25
_WAIT_STEP_SECONDS = 0.03
_MANAGED = "managed"


class Snapshot(NamedTuple):
    """A project as it was last read. It is immutable, so any thread may look at it."""

    rule_set: RuleSet = RuleSet()
    interest: Interest = Interest()
    exists: bool = True
    unsettled: bool = False
    """Whether a save was still in progress when the read gave up waiting."""


class Project:
    """Reads a project's rules, and keeps its history. It is used by one thread, which in the daemon is its worker."""

    def __init__(
        self,
        root: str,
        settings: ProjectSettings,
        sources: Iterable[Source],
        database: Database,
        publish: Callable[[Snapshot], None] = lambda snapshot: None,
    ) -> None:
        self.root, self.settings = root, settings
        self.record = ProjectRecord(database, root)
        self.history = History(database, root, self.record)
        self._sources, self._publish, self._snapshot = list(sources), publish, Snapshot()
        self._disk, self._memo = Disk(self.record.last_good), Memo()
        self._usual = [Launch(name, root, client.settings_folder(os.environ)) for name, client in CLIENTS.items()]
        self._last_good: dict[Source, list[Rule]] = {}
        self._failing: set[Source] = set()
        self._inputs: object = None
        self._looked_at: object = None
        self._surveyed = self._completing = False
        self._checked_at: dict[Launch | None, float] = {}
        """When the files of each launch were last found unchanged, or under None those of all."""

    @property
    def rule_set(self) -> RuleSet:
        """The rule set in force, as last read."""
        return self._snapshot.rule_set

    def read(self, launch: Launch | None = None, folders: Iterable[str] = (), asked: float | None = None) -> RuleSet:
        """Return the rule set as the files are now.

        With a `launch`, only its own files and the managed rules are checked, and the `folders` that its session has
        just been in are searched for nested files. With `asked`, a time on the monotonic clock, any check since then
        will do, so that hooks which come together share one.
        """
        asked = asked or time.monotonic()
        if launch:
            self._note_launch(launch, folders)
        revisions = [source.revision() for source in self._sources]
        inputs = (self.settings, self.record.get(LAUNCHES), self.record.get(NESTED), revisions)
        # A check that began after this call did has seen every save that this one must see.
        # But if it gave up on one, it must have begun after this call's own time to wait.
        checked_at = max(self._checked_at.get(launch, -1), self._checked_at.get(None, -1))
        is_shared = checked_at >= asked + (LONGEST_WAIT_SECONDS if self._snapshot.unsettled else 0)
        if inputs != self._inputs or not (is_shared or self._is_unchanged(launch)):
            self._inputs = None
            self._rescan(max(asked + LONGEST_WAIT_SECONDS, time.monotonic() + LONGEST_WAIT_SECONDS / 5))
            self._inputs = inputs
        return self.rule_set

    def survey(self) -> tree.Survey:
        """Walk the project for nested files, which the next read includes."""
        self.take_survey(found := tree.Walk(self.root, self.settings.markers, self.settings.excludes).finish())
        return found

    def take_survey(self, found: tree.Survey) -> None:
        before = self.record.get(NESTED)
        still_marked = frozenset(folder for folder in before if tree.holds_marker(folder, self.settings.markers))
        self.record.set(NESTED, still_marked | found.marked)
        self._completing |= not self._surveyed and self.record.get(NESTED) != before
        self._surveyed = True

    def hold(self, version: str | None) -> None:
        """Roll back to a version, or without one pause at the version in force."""
        rule_set = self.read()
        if version is not None:
            self.history.hold("rolled-back", self.history.find(version), rule_set.disk)
        elif rule_set.hold is None:
            self.history.hold("paused", rule_set, rule_set)
        self._replace_snapshot(self._snapshot._replace(rule_set=self.history.served(rule_set.disk)))

    def resume(self) -> None:
        self.history.resume()
        self._replace_snapshot(self._snapshot._replace(rule_set=self.rule_set.disk))

    def store_again(self) -> None:
        self.record.store_again(self._disk.to_store)
        self.history.store_again()

    def foreign_test(self) -> Callable[[str], bool]:
        """Return a test, for any thread, of whether a mirror's source is in some other machine's rule store."""
        ever_stored = self.record.get(EVER_STORED)
        return lambda origin: origin.startswith(STORE_PREFIX) and origin not in ever_stored

    def keep_launches(self, launches: Collection[Launch]) -> None:
        self.record.set(LAUNCHES, self.record.get(LAUNCHES).intersection(launches))

    def _note_launch(self, launch: Launch, folders: Iterable[str]) -> None:
        if launch not in self._usual and launch not in self.record.get(LAUNCHES):
            self.record.set(LAUNCHES, self.record.get(LAUNCHES) | {launch})
        nested, markers = self.record.get(NESTED), CLIENTS[launch.client].loader.markers + self.settings.bounds.shared
        if marked := {folder for folder in folders if folder not in nested and tree.holds_marker(folder, markers)}:
            self.record.set(NESTED, nested | marked)

    def _is_unchanged(self, launch: Launch | None) -> bool:
        self._checked_at[launch] = time.monotonic()
        return self._disk.unchanged(launch and (launch, _MANAGED)) and self._snapshot.exists == os.path.isdir(self.root)

    def _rescan(self, deadline: float) -> None:
        while True:
            began = time.monotonic()
            self._disk.begin()
            rule_set = self._scan()
            # By when it began, so that a slow pass is followed by one that can take the save in.
            self._disk.end(patient=(patient := began < deadline))
            self._memo.end_scan(forget=not self._disk.ready_at)
            if not (self._disk.ready_at and patient):
                break
            # In steps, so that a file which comes back is not waited for any longer.
            time.sleep(max(0, min(min(self._disk.ready_at, deadline) - time.monotonic(), _WAIT_STEP_SECONDS)))
        self.record.keep_last_good(self._disk.to_store)
        self.history.record(rule_set, completes=self._completing)
        self._checked_at, self._completing, interest = {None: began}, False, self._snapshot.interest
        if self._looked_at != (looked_at := (self._disk.probes.keys(), self._disk.targets, self._disk.listed)):
            self._looked_at, interest = looked_at, Interest.of(self._disk)
        in_force = self.history.served(rule_set)
        self._replace_snapshot(Snapshot(in_force, interest, os.path.isdir(self.root), bool(self._disk.ready_at)))

    def _scan(self) -> RuleSet:
        scan = Scan(self.root, self.settings.bounds, self._disk, self._memo)
        nested = sorted(folder for folder in self.record.get(NESTED) if not self.settings.excludes(folder))
        readings = {}
        for launch in (*self._usual, *sorted(self.record.get(LAUNCHES))):
            self._disk.begin_part(launch)
            readings[launch] = NativeReading(scan, launch, nested)
        self._disk.begin_part(_MANAGED)
        managed = {rule.origin: rule for source in self._sources for rule in self._rules_of(source, scan)}
        own_stored = {key for key, rule in managed.items() if key.startswith(STORE_PREFIX) and not rule.personal}
        self.record.set(EVER_STORED, self.record.get(EVER_STORED) | own_stored)
        native = {launch: reading.rules(managed, self.foreign_test()) for launch, reading in readings.items()}
        rule_set = RuleSet(native, tuple(managed.values()), tuple(scan.problems), commits=scan.commits)
        faulty = [mark.problem for mark in guard_set(rule_set).faulty]
        return replace(rule_set, problems=(*rule_set.problems, *faulty)) if faulty else rule_set

    def _rules_of(self, source: Source, scan: Scan) -> list[Rule]:
        try:
            self._last_good[source] = list(source.rules(scan))
            self._failing.discard(source)
        except Exception as error:
            if source not in self._failing:
                logger.exception("The source '{}' could not be read for {}", source.name, self.root)
            self._failing.add(source)
            scan.report(source.name, f"failed ({type(error).__name__}), so its last good rules stay; the log says why")
        return self._last_good.get(source, [])

    def _replace_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._publish(snapshot)
