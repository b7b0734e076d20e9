"""Making a rule set from a project's files and sources."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from loguru import logger

from livectx.core.clients import CLIENTS
from livectx.core.guards.in_force import guard_set
from livectx.core.project.settings import ProjectSettings
from livectx.core.review.readings import Readings
from livectx.core.review.review import Policy, Review
from livectx.core.review.texts import with_stored_stand_ins
from livectx.core.rules.model import STORE_PREFIX, Launch, Rule, RuleSet
from livectx.core.sources.disk import Disk
from livectx.core.sources.memo import Memo
from livectx.core.sources.native import NativeReading
from livectx.core.sources.protected import explained_problems
from livectx.core.sources.scan import Scan
from livectx.core.sources.source import Source
from livectx.core.store.projects import EVER_STORED, LAUNCHES, NESTED, ProjectRecord
from livectx.text.paths import folders_down_to, is_within

MANAGED = "managed"
"""The part of a pass that reads the managed rules. Each launch is a part of its own."""
_WAIT_STEP_SECONDS = 0.03


class Scanner:
    """Goes through the files of every launch, and then the sources. It belongs to the project's worker."""

    def __init__(self, root: str, record: ProjectRecord, sources: Iterable[Source]) -> None:
        self.sources, self.disk = list(sources), Disk(record.last_good)
        self.usual_launches = [
            Launch(name, root, client.settings_folder(os.environ)) for name, client in CLIENTS.items()
        ]
        self._root, self._record, self._memo = root, record, Memo()
        self._last_good: dict[Source, list[Rule]] = {}
        self._failing: set[Source] = set()

    def scan(
        self, settings: ProjectSettings, review: Review | None, before: RuleSet, deadline: float
    ) -> tuple[float, RuleSet]:
        """Return when the files were read, and the rules in force. `before` is those of the last scan."""
        began, rule_set, scan = self._read_when_still(settings, deadline)
        if review:
            review.decide(
                Readings.of(scan, rule_set.managed),
                Policy(settings.review, settings.trusted_branches),
                before,
                rule_set,
            )
            if review.stand_ins:
                # Within a pass, the disk gives each file as it did the first time.
                in_force, scan = self._read(settings, review)
                rule_set = replace(in_force, _disk=rule_set)
            review.finish(scan.used_stand_ins)
            if (changes := review.held_changes()) or review.problems or review.undecided:
                problems = (*rule_set.problems, *review.problems)
                rule_set = replace(rule_set, held_changes=changes, problems=problems, undecided=review.undecided)
        self.disk.end()
        self._memo.end_scan(forget=not self.disk.ready_at)
        return began, rule_set

    def _read_when_still(self, settings: ProjectSettings, deadline: float) -> tuple[float, RuleSet, Scan]:
        while True:
            began = time.monotonic()
            self.disk.begin()
            rule_set, scan = self._read(settings, None)
            # By when it began, so that a slow pass is followed by one that can take the save in.
            if is_patient := began < deadline:
                self.disk.await_missing_files()
            if not (self.disk.ready_at and is_patient):
                return began, rule_set, scan
            self._memo.end_scan(forget=False)
            # In steps, so that a file which comes back is not waited for any longer.
            time.sleep(max(0, min(min(self.disk.ready_at, deadline) - time.monotonic(), _WAIT_STEP_SECONDS)))

    def _read(self, settings: ProjectSettings, review: Review | None) -> tuple[RuleSet, Scan]:
        """Return the rules as they are on disk, or with `review` those in force."""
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
        scan.nested, of_clients = nested, scan.unreadable
        managed = {rule.origin: rule for source in self.sources for rule in self._rules_of(source, scan)}
        unreadable = frozenset(scan.unreadable - of_clients)
        own_stored = {key for key, rule in managed.items() if key.startswith(STORE_PREFIX) and not rule.personal}
        self._record.set(EVER_STORED, self._record.get(EVER_STORED) | own_stored)
        managed = with_stored_stand_ins(managed, stand_ins)
        native = {launch: reading.rules(managed, self.foreign_test()) for launch, reading in of_launches.items()}
        rule_set = RuleSet(
            native,
            tuple(managed.values()),
            tuple(explained_problems(scan)),
            commits=scan.commits,
            unreadable=unreadable,
        )
        faulty = [mark.problem for mark in guard_set(rule_set).faulty]
        return replace(rule_set, problems=(*rule_set.problems, *faulty)) if faulty else rule_set, scan

    def foreign_test(self) -> Callable[[str], bool]:
        """Return a test, for any thread, of whether a mirror's source is in some other machine's rule store."""
        ever_stored = self._record.get(EVER_STORED)
        return lambda origin: origin.startswith(STORE_PREFIX) and origin not in ever_stored

    def _rules_of(self, source: Source, scan: Scan) -> list[Rule]:
        try:
            self._last_good[source] = list(source.rules(scan))
            self._failing.discard(source)
        except Exception as error:
            if source not in self._failing:
                logger.exception("The source '{}' could not be read for {}", source.name, self._root)
            self._failing.add(source)
            scan.report(source.name, f"failed ({type(error).__name__}), so its last good rules stay; the log says why")
        return self._last_good.get(source, [])
