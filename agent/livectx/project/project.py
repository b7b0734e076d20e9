"""A project and its rule set."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from livectx.clients import CLIENTS, MARKERS
from livectx.problems import Problem
from livectx.project.history import History
from livectx.project.settings import ProjectSettings
from livectx.rules.model import MOST_RULES, STORE_PREFIX, Launch, Rule, RuleSet
from livectx.sources import git, tree
from livectx.sources.disk import Disk
from livectx.sources.files import Memo, Scan
from livectx.sources.qdrant.layouts import StoredRule, project_ids
from livectx.sources.qdrant.store import RuleStore
from livectx.store.database import Database
from livectx.store.projects import ProjectRecord
from livectx.text.paths import folders_down_to

LONGEST_WAIT_SECONDS = 0.25


class Interest(NamedTuple):
    """What a watcher should look at for a project."""

    folders: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    listed: frozenset[str] = frozenset()

    def covers(self, path: str) -> bool:
        # By name, since a folder that is reached through a link may report under either path.
        folder, name = os.path.split(path)
        return name in self.names or folder in self.listed


class Project:
    """Thread-safe. Reading blocks, so it belongs on a worker thread."""

    def __init__(self, root: str, settings: ProjectSettings, store: RuleStore, database: Database) -> None:
        self.root = root
        self.store = store
        self.record = ProjectRecord(database, root)
        self.rule_set = RuleSet()
        """The rule set in force, as last read."""
        self.history = History(database, root, self.record)
        self.interest = Interest()
        self.unsettled = False
        """Whether a save was still in progress when the last read gave up waiting."""
        self.on_change: Callable[[], None] = lambda: None
        """Called, on the reader's thread, when a read finds something new."""
        self.settings = settings
        self._lock = threading.Lock()
        self._disk, self._memo = Disk(self.record.last_good), Memo()
        self._usual = [Launch(name, root, client.settings_folder(os.environ)) for name, client in CLIENTS.items()]
        self._launches = frozenset(Launch(*launch) for launch in self.record.get("launches") or ())
        self._nested = frozenset[str](self.record.get("nested") or ())
        self._ever_stored = frozenset[str](self.record.get("ever stored") or ())
        self._inputs: object = None
        self._looked_at: object = None
        self._surveyed = self._completing = False
        self._checked_at = float("-inf")

    def read(self, launch: Launch | None = None, folders: Iterable[str] = (), asked: float | None = None) -> RuleSet:
        """The rule set as the files are now, for a session with that launch which has been in those folders.

        With `asked`, a time on the monotonic clock, any check since then will do, so that many reads share one.
        """
        asked = asked or time.monotonic()
        marked = {folder for folder in folders if folder not in self._nested and tree.holds_marker(folder)}
        with self._lock:
            if launch and launch not in self._usual and launch not in self._launches:
                self._set_launches(self._launches | {launch})
            self._set_nested(self._nested | marked if marked else self._nested)
            inputs = (self.settings, self._launches, self._nested, self.store.snapshot)
            # A check that began after this call did has seen every save that this one must see.
            # But if it gave up on one, it must have begun after this call's own time to wait.
            shared = self._checked_at >= asked + (LONGEST_WAIT_SECONDS if self.unsettled else 0)
            if inputs != self._inputs or not (shared or self._unchanged()):
                self._rescan(max(asked + LONGEST_WAIT_SECONDS, time.monotonic() + LONGEST_WAIT_SECONDS / 5))
                self._inputs = inputs
            return self.rule_set

    def survey(self) -> tree.Survey:
        """Walk the project for nested files, which the next read includes."""
        found = tree.survey(self.root, self.settings.excludes)
        with self._lock:
            before = self._nested
            self._set_nested(frozenset(filter(tree.holds_marker, self._nested)) | found.marked)
            self._completing |= not self._surveyed and self._nested is not before
            self._surveyed = True
        return found

    def hold(self, version: str | None) -> None:
        """Roll back to a version, or without one pause at the version in force."""
        self.read()
        with self._lock:
            if version is not None:
                self.history.hold("rolled-back", self.history.find(version), self.rule_set.disk)
            elif self.rule_set.hold is None:
                self.history.hold("paused", self.rule_set, self.rule_set)
            self.rule_set = self.history.served(self.rule_set.disk)

    def resume(self) -> None:
        with self._lock:
            self.history.resume()
            self.rule_set = self.rule_set.disk

    def store_again(self) -> None:
        with self._lock:
            self.record.store_again(self._disk.to_store)
            self.history.store_again()

    def is_foreign(self, origin: str) -> bool:
        """Whether a mirror's source is in some other machine's rule store."""
        return origin.startswith(STORE_PREFIX) and origin not in self._ever_stored

    def keep_launches(self, launches: Collection[Launch]) -> None:
        with self._lock:
            self._set_launches(self._launches.intersection(launches))

    def _set_launches(self, launches: frozenset[Launch]) -> None:
        if launches != self._launches:
            self._launches = launches
            self.record.set("launches", sorted(launches))

    def _set_nested(self, nested: frozenset[str]) -> None:
        if nested is not self._nested and nested != self._nested:
            self._nested = nested
            self.record.set("nested", sorted(nested))

    def _unchanged(self) -> bool:
        self._checked_at = time.monotonic()
        return self._disk.unchanged()

    def _rescan(self, deadline: float) -> None:
        while True:
            self._checked_at = time.monotonic()
            self._disk.begin()
            rule_set = self._scan()
            # By when it began, so that a slow pass is followed by one that can take the save in.
            self._disk.end(patient=(patient := self._checked_at < deadline))
            self._memo.turn(forget=not self._disk.ready_at)
            if not (self._disk.ready_at and patient):
                break
            # In steps, so that a file which comes back is not waited for any longer.
            time.sleep(max(0, min(min(self._disk.ready_at, deadline) - time.monotonic(), 0.03)))
        self.record.keep_last_good(self._disk.to_store)
        self.history.record(rule_set, completes=self._completing)
        self.rule_set, self.unsettled, self._completing = (
            self.history.served(rule_set),
            bool(self._disk.ready_at),
            False,
        )
        if self._looked_at != (looked_at := (self._disk.probes.keys(), self._disk.targets, self._disk.listed)):
            self._looked_at, self.interest = looked_at, self._interest()
        self.on_change()

    def _scan(self) -> RuleSet:
        scan = Scan(self.root, self.settings.bounds, self._disk, self._memo)
        nested = sorted(folder for folder in self._nested if not self.settings.excludes(folder))
        native = {launch: scan.native(launch, nested) for launch in (*self._usual, *sorted(self._launches))}
        managed = scan.managed()
        stored = self._stored_rules()
        room = max(0, MOST_RULES - scan.count)
        problems = scan.problems
        if len(stored) > room:
            problems.append(Problem("qdrant", f"{len(stored) - room:,} are past the limit of {MOST_RULES:,} rules"))
        rules: dict[str, Rule] = {}
        for entry in stored[:room]:
            rule = self._memo(StoredRule.to_rule, entry, self.root)
            # One name under two of the project's ids.
            if rule.origin in rules:
                rule = self._memo(StoredRule.to_rule, entry._replace(name=f"{entry.name} ({entry.project})"), self.root)
            rules[rule.origin] = rule
        if unseen := {origin for origin, rule in rules.items() if not rule.personal} - self._ever_stored:
            self._ever_stored |= unseen
            self.record.set("ever stored", sorted(self._ever_stored))
        rules = {rule.origin: rule for rule in managed} | rules
        native = {launch: (*own, *scan.mirrors(launch, rules, self.is_foreign)) for launch, own in native.items()}
        return RuleSet(native, tuple(rules.values()), tuple(problems), commits=scan.commits)

    def _stored_rules(self) -> list[StoredRule]:
        rules = self.store.snapshot.rules
        ids: tuple[str, ...] = ()
        if any(rule.project for rule in rules):
            config = git.config_file(self.root)
            ids = project_ids(self.root, self._memo(_remote, config, self._disk.probe(config)), self.settings.id)
        own = (rule for rule in rules if rule.project is None or rule.project in ids)
        return sorted(own, key=lambda rule: (rule.authority != "absolute", -rule.priority, rule.name))

    def _interest(self) -> Interest:
        paths = (*self._disk.probes, *self._disk.targets)
        folders = {path.rpartition("/")[0] or "/" for path in paths} | self._disk.listed
        names = {path.rpartition("/")[2] for path in paths}
        names.update(os.path.basename(above) for folder in folders for above in folders_down_to(folder))
        return Interest(frozenset(folders), frozenset(names) | MARKERS, frozenset(self._disk.listed))


def ids_of(root: str, own_id: str | None) -> tuple[str, ...]:
    """The ids by which stored rules may name a project."""
    return project_ids(root, git.remote_url(git.config_file(root)), own_id)


def _remote(config_file: str, signature: object) -> str | None:
    """The signature is only there to make a changed file a new call."""
    return git.remote_url(config_file)
