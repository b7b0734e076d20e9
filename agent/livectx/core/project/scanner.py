"""Making a rule set from a project's files and sources."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from loguru import logger

from livectx.core.clients import CLIENTS
from livectx.core.guards.in_force import guard_set
from livectx.core.project.settings import ProjectSettings
from livectx.core.review.review import Policy, Review
from livectx.core.review.texts import with_stored_stand_ins
from livectx.core.rules.model import STORE_PREFIX, Launch, Rule, RuleSet
from livectx.core.sources.disk import Content, Disk
from livectx.core.sources.memo import Memo
from livectx.core.sources.native import NativeReading
from livectx.core.sources.protected import explained_problems
from livectx.core.sources.scan import Scan
from livectx.core.sources.skills import read_skills
from livectx.core.sources.source import Source
from livectx.core.store.projects import EVER_STORED, LAUNCHES, NESTED, SKILLS, ProjectRecord
from livectx.text.paths import folders_down_to, is_within

MANAGED = "managed"
"""The part of a pass that reads the managed rules and the loaded skills. Each launch is a part of its own."""
_WAIT_STEP_SECONDS = 0.03


class _Pass(NamedTuple):
    """What a pass has found, kept for the saves that follow it."""

    scan: Scan
    native: dict[Launch, NativeReading]
    unreadable: frozenset[str]
    skills: list[Rule]


class Scanner:
    """Reads the saved files, or if need be those of every launch and source. It belongs to the project's worker."""

    def __init__(self, root: str, record: ProjectRecord, sources: Iterable[Source]) -> None:
        self.sources, self.disk = list(sources), Disk(record.last_good)
        self.usual_launches = [
            Launch(name, root, client.settings_folder(os.environ), client.loader.usual_extras())
            for name, client in CLIENTS.items()
        ]
        self._root, self._record, self._memo = root, record, Memo()
        self._last: _Pass | None = None
        self._managed: dict[Source, list[Rule]] = {}
        """The rules of each source, from the last time that it could be read."""
        self._failing: set[Source] = set()

    def scan(
        self, settings: ProjectSettings, review: Review | None, before: RuleSet, deadline: float, *, only_files: bool
    ) -> RuleSet:
        """Return the rules in force. `before` is those of the last scan.

        `only_files` says that the settings, the launches and the sources are the same as they were then.
        """
        last, self._last = self._last, None
        saves_read = self._with_saves(last) if last and only_files and not self._failing else None
        reading = saves_read or self._read_when_still(settings, deadline)
        scan, rule_set = reading.scan, self._rule_set(reading, {})
        if review:
            review.decide(scan, Policy(settings.review, settings.trusted_branches), before, rule_set)
            if review.stand_ins:
                # Within a pass, the disk gives each file as it did the first time.
                in_force = self._read(settings, review)
                scan, rule_set = in_force.scan, replace(self._rule_set(in_force, review.stand_ins), _disk=rule_set)
            review.finish(scan.used_stand_ins)
            if (changes := review.held_changes()) or review.problems or review.undecided:
                problems = (*rule_set.problems, *review.problems)
                rule_set = replace(rule_set, held_changes=changes, problems=problems, undecided=review.undecided)
        self.disk.end()
        if saves_read:
            self._memo.end_save()
        else:
            self._memo.end_scan(forget=not self.disk.ready_at)
        # A pass with stand-ins has looked at other files, which the reading of the disk does not account for.
        self._last = reading if scan is reading.scan else None
        return rule_set

    def _with_saves(self, last: _Pass) -> _Pass | None:
        if (saved := last.scan.read_saves()) is None:
            self._memo.end_scan(forget=False)
            return None
        for native in last.native.values():
            native.replace(saved)
        self._managed = {source: [saved.get(rule, rule) for rule in rules] for source, rules in self._managed.items()}
        return last._replace(skills=[saved.get(rule, rule) for rule in last.skills])

    def _read_when_still(self, settings: ProjectSettings, deadline: float) -> _Pass:
        while True:
            self.disk.begin()
            reading = self._read(settings, None)
            # By when it began, so that a slow pass is followed by one that can take the save in.
            if is_patient := self.disk.began < deadline:
                self.disk.await_missing_files()
            if not (self.disk.ready_at and is_patient):
                return reading
            self._memo.end_scan(forget=False)
            # In steps, so that a file which comes back is not waited for any longer.
            time.sleep(max(0, min(min(self.disk.ready_at, deadline) - time.monotonic(), _WAIT_STEP_SECONDS)))

    def _read(self, settings: ProjectSettings, review: Review | None) -> _Pass:
        """Read the files as they are on disk, or with `review` as they are in force."""
        scan = Scan(self._root, settings.bounds, self.disk, self._memo, review)
        stand_ins = review.stand_ins if review else {}
        # A nested file that a held change has deleted no longer marks its folder.
        inside = (os.path.dirname(path) for path in stand_ins if is_within(path, self._root))
        folders = self._record.get(NESTED).union(*(folders_down_to(folder, self._root) for folder in inside))
        nested, of_launches = sorted(folder for folder in folders if not settings.excludes(folder)), {}
        for launch in (*self.usual_launches, *sorted(self._record.get(LAUNCHES))):
            self.disk.begin_part(launch)
            of_launches[launch] = NativeReading(scan, launch, nested)
        self.disk.begin_part(MANAGED)
        origins = sorted(self._record.get(SKILLS))
        skills = list(read_skills(scan, origins, [launch.settings for launch in of_launches], settings.excludes))
        scan.nested, of_clients = nested, scan.unreadable
        for source in self.sources:
            self._read_source(source, scan)
        return _Pass(scan, of_launches, frozenset(scan.unreadable - of_clients), skills)

    def _rule_set(self, reading: _Pass, stand_ins: Mapping[str, Content | None]) -> RuleSet:
        managed = {rule.origin: rule for source in self.sources for rule in self._managed.get(source, ())}
        own_stored = {key for key, rule in managed.items() if key.startswith(STORE_PREFIX) and not rule.personal}
        self._record.set(EVER_STORED, self._record.get(EVER_STORED) | own_stored)
        managed, scan = with_stored_stand_ins(managed, stand_ins), reading.scan
        native = {launch: own.rules(managed, self.foreign_test()) for launch, own in reading.native.items()}
        problems = tuple(explained_problems(scan))
        rule_set = RuleSet(
            native, tuple(managed.values()), problems, commits=scan.commits, unreadable=reading.unreadable
        )
        skills = {rule.origin: rule for rule in reading.skills}
        rule_set = replace(rule_set, skills=skills, main_work_tree=scan.main_work_tree(self._root))
        faulty = [mark.problem for mark in guard_set(rule_set).faulty]
        return replace(rule_set, problems=(*rule_set.problems, *faulty)) if faulty else rule_set

    def foreign_test(self) -> Callable[[str], bool]:
        """Return a test, for any thread, of whether a mirror's source is in some other machine's rule store."""
        ever_stored = self._record.get(EVER_STORED)
        return lambda origin: origin.startswith(STORE_PREFIX) and origin not in ever_stored

    def _read_source(self, source: Source, scan: Scan) -> None:
        try:
            self._managed[source] = list(source.rules(scan))
            self._failing.discard(source)
        except Exception as error:
            if source not in self._failing:
                logger.exception("The source '{}' could not be read for {}", source.name, self._root)
            self._failing.add(source)
            scan.report(source.name, f"failed ({type(error).__name__}), so its last good rules stay; the log says why")
