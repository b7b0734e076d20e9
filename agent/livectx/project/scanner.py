"""Making a rule set from a project's files and sources."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from loguru import logger

from livectx.clients import CLIENTS
from livectx.guards.in_force import guard_set
from livectx.project.settings import ProjectSettings
from livectx.review.readings import Readings
from livectx.review.review import StandIns
from livectx.review.texts import with_stored_stand_ins
from livectx.rules.model import STORE_PREFIX, Launch, Rule, RuleSet
from livectx.sources.disk import Disk
from livectx.sources.memo import Memo
from livectx.sources.native import NativeReading
from livectx.sources.protected import explained_problems
from livectx.sources.scan import Scan
from livectx.sources.source import Source
from livectx.store.projects import EVER_STORED, LAUNCHES, NESTED, ProjectRecord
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

    def scan_when_still(
        self, settings: ProjectSettings, stand_ins: StandIns, deadline: float
    ) -> tuple[float, RuleSet, Readings]:
        """Return when the last pass began, the rules with those stand-ins, and what the pass read."""
        while True:
            began, readings = time.monotonic(), Readings()
            self.disk.begin()
            rule_set = self.scan(settings, {}, readings)
            if stand_ins:
                rule_set = replace(self.scan(settings, stand_ins, readings), _disk=rule_set)
            # By when it began, so that a slow pass is followed by one that can take the save in.
            self.disk.end(patient=(patient := began < deadline))
            self._memo.end_scan(forget=not self.disk.ready_at)
            if not (self.disk.ready_at and patient):
                return began, rule_set, readings
            # In steps, so that a file which comes back is not waited for any longer.
            time.sleep(max(0, min(min(self.disk.ready_at, deadline) - time.monotonic(), _WAIT_STEP_SECONDS)))

    def scan(self, settings: ProjectSettings, stand_ins: StandIns, readings: Readings | None = None) -> RuleSet:
        """Within a pass, or after it, every scan sees each file as the first one did."""
        scan = Scan(self._root, settings.bounds, self.disk, self._memo, stand_ins)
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
        if readings:
            readings.add(scan, managed.values())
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
        return replace(rule_set, problems=(*rule_set.problems, *faulty)) if faulty else rule_set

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
