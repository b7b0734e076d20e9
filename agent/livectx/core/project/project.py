"""A project and its rule set."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from livectx.core.clients.actions import Edit
from livectx.core.project.history import History
from livectx.core.project.interest import Interest
from livectx.core.project.places import (
    follow_move,
    follow_repository,
    identity_of,
    nested_in_other_work_trees,
    origin_of,
)
from livectx.core.project.scanner import MANAGED, Scanner
from livectx.core.project.settings import ProjectSettings
from livectx.core.review.assistant_calls import AssistantCalls
from livectx.core.review.review import Review, ReviewSetup
from livectx.core.rules.model import HeldChange, Launch, RuleSet
from livectx.core.sources import tree
from livectx.core.sources.folders import is_managed_name
from livectx.core.sources.protected import folder_exists
from livectx.core.sources.source import Source
from livectx.core.store.database import Database
from livectx.core.store.moves import keep_for_predecessor
from livectx.core.store.projects import IDENTITY, LAUNCHES, NESTED, PAUSE, PAUSED_ORIGIN, SKILLS, WAITING, ProjectRecord

LONGEST_WAIT_SECONDS = 0.25


class Snapshot(NamedTuple):
    """A project as it was last read. It is immutable, so any thread may look at it."""

    rule_set: RuleSet = RuleSet()
    interest: Interest = Interest()
    exists: bool = True
    unsettled: bool = False
    """Whether a save was still in progress when the read gave up waiting, or git had yet to answer."""


class Project:
    """Reads a project's rules, and keeps its history. It is used by one thread, which in the daemon is its worker."""

    def __init__(
        self,
        root: str,
        settings: ProjectSettings,
        sources: Iterable[Source],
        database: Database,
        publish: Callable[[Snapshot], None] = lambda snapshot: None,
        review: ReviewSetup | None = None,
    ) -> None:
        """Without `review`, the rules follow the files whatever their changes are."""
        follow_move(database, root, review)
        self._review = Review(root, review) if review else None
        self.root, self.settings, self._database, self._review_setup = root, settings, database, review
        self.record = ProjectRecord(database, root)
        self._note_identity()
        # A session that enters a new worktree must find its nested files there before any walk has.
        self._note_nested(set(nested_in_other_work_trees(database, root)))
        self.history = History(database, root, self.record)
        self._scanner, self._publish, self._snapshot = Scanner(root, self.record, sources), publish, Snapshot()
        self._disk = self._scanner.disk
        self._reviewed = RuleSet()
        """What is in force, unless there is a pause or a rollback."""
        self._inputs: object = None
        self._looked_at: object = None
        self._surveyed = self._completing = False
        self._checked_at: dict[Launch | None, float] = {}
        """When the files of each launch were last found unchanged, or under None those of all."""

    @property
    def rule_set(self) -> RuleSet:
        """The rule set in force, as last read."""
        return self._snapshot.rule_set

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot

    def read(self, launch: Launch | None = None, folders: Iterable[str] = (), asked: float | None = None) -> RuleSet:
        """Return the rule set as the files are now.

        With a `launch`, only its own files and the managed rules are checked, and the `folders` that its session has
        just been in are searched for nested files. With `asked`, a time on the monotonic clock, any check since then
        will do, so that hooks which come together share one.
        """
        asked = asked or time.monotonic()
        if launch:
            self._note_launch(launch, folders)
        revisions = [source.revision() for source in self._scanner.sources]
        inputs = (self.settings, self.record.get(LAUNCHES), self.record.get(NESTED), self.record.get(SKILLS), revisions)
        # A check that began after this call did has seen every save that this one must see.
        # But if it gave up on one, it must have begun after this call's own time to wait.
        checked_at = max(self._checked_at.get(launch, -1), self._checked_at.get(None, -1))
        is_shared = checked_at >= asked + (LONGEST_WAIT_SECONDS if self._snapshot.unsettled else 0)
        has_news = self._review is not None and self._review.has_news()
        if inputs != self._inputs or has_news or not (is_shared or self._is_unchanged(launch)):
            only_files, self._inputs = inputs == self._inputs, None
            deadline = max(asked + LONGEST_WAIT_SECONDS, time.monotonic() + LONGEST_WAIT_SECONDS / 5)
            self._rescan(deadline, only_files=only_files)
            self._inputs = inputs
        return self.rule_set

    def read_for_review(self) -> RuleSet:
        """Return the rule set with all that is held now, nested files too."""
        self.survey()
        if self._review:
            self._review.reconsider()
        return self.read()

    def accept(self, ids: Collection[str]) -> list[HeldChange]:
        """Let held changes come into force, and return those that there were of these ids."""
        return self._decide_on(ids, Review.accept)

    def reject(self, ids: Collection[str]) -> list[HeldChange]:
        """Keep changes held without asking about them any more."""
        return self._decide_on(ids, Review.reject)

    def accept_file(self, path: str | os.PathLike[str]) -> None:
        """Let in what livectx itself has written to a file since the last read, unless it was already held."""
        real_path = os.path.realpath(path)
        if self._review and not self._review.ids_for(real_path):
            self.read()
            self.accept(self._review.ids_for(real_path))

    def may_be_rule_file(self, path: str) -> bool:
        name = os.path.basename(path)
        return (
            is_managed_name(name or ".")
            or name.startswith("settings.")
            or bool(self._review and self._review.knows(path))
        )

    def note_assistant_edits(self, edits: Iterable[Edit]) -> None:
        if self._review:
            self._review.edits.note(edits)

    @property
    def assistant_calls(self) -> AssistantCalls | None:
        return self._review.edits.calls if self._review else None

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

    def pause(self, version: str | None) -> None:
        """Roll back to a version, or without one pause at the version in force."""
        rule_set = self.read()
        # The folder may have become a repository since it was opened.
        self._note_identity()
        self.record.set(PAUSED_ORIGIN, origin_of(self.root))
        if version is not None:
            self.history.pause("rolled-back", self.history.find(version), rule_set)
        elif rule_set.pause is None:
            self.history.pause("paused", rule_set, rule_set)
        self._replace_snapshot(self._snapshot._replace(rule_set=self.history.served(self._reviewed)))

    def resume(self) -> None:
        self.history.resume()
        self._replace_snapshot(self._snapshot._replace(rule_set=self._reviewed))

    def store_again(self) -> None:
        self.record.store_again(self._disk.to_store)
        self.history.store_again()
        if self._review:
            self._review.store_again()

    def foreign_test(self) -> Callable[[str], bool]:
        return self._scanner.foreign_test()

    def keep_launches(self, launches: Collection[Launch]) -> None:
        self.record.set(LAUNCHES, self.record.get(LAUNCHES).intersection(launches))

    def follow_skills(self, origins: Iterable[str]) -> None:
        """Have the next read include these skills."""
        self.record.set(SKILLS, self.record.get(SKILLS).union(origins))

    def keep_skills(self, origins: Collection[str]) -> None:
        self.record.set(SKILLS, self.record.get(SKILLS).intersection(origins))

    def _note_identity(self) -> None:
        if identity := identity_of(self.root):
            if self.record.get(IDENTITY) not in ("", identity):
                keep_for_predecessor(self._database, self.root)
                if self.record.get(PAUSE) and self.record.get(PAUSED_ORIGIN) not in ("", origin_of(self.root)):
                    self.record.set(PAUSE, None)
            self.record.set(IDENTITY, identity)

    def _note_launch(self, launch: Launch, folders: Iterable[str]) -> None:
        if launch not in self._scanner.usual_launches and launch not in self.record.get(LAUNCHES):
            self.record.set(LAUNCHES, self.record.get(LAUNCHES) | {launch})
        self._note_nested(folders)

    def _note_nested(self, folders: Iterable[str]) -> None:
        nested = self.record.get(NESTED)
        markers = self.settings.markers
        if marked := {folder for folder in folders if folder not in nested and tree.holds_marker(folder, markers)}:
            self.record.set(NESTED, nested | marked)

    def _is_unchanged(self, launch: Launch | None) -> bool:
        self._checked_at[launch] = time.monotonic()
        return self._disk.unchanged(launch and (launch, MANAGED)) and self._snapshot.exists == folder_exists(self.root)

    def _decide_on(self, ids: Collection[str], decide: Callable[[Review, Collection[str]], None]) -> list[HeldChange]:
        changes = [change for change in self.read().held_changes if change.id in ids]
        if self._review and changes:
            decide(self._review, [change.id for change in changes])
            self._inputs = None
            self.read()
        return changes

    def _rescan(self, deadline: float, *, only_files: bool) -> None:
        follow_repository(self._database, self.root, self._review_setup)
        review = self._review
        rule_set = self._scanner.scan(self.settings, review, self._reviewed, deadline, only_files=only_files)
        self.record.keep_last_good(self._disk.to_store)
        # A new worktree's texts are only borrowed until git has answered. A folder that is gone may have moved.
        if (exists := folder_exists(self.root)) and not (review and review.is_waiting_for_git):
            self.history.record(rule_set, completes=self._completing)
            self.record.set(WAITING, bool(rule_set.waiting))
            self._completing = False
        self._checked_at, interest = {None: self._disk.began}, self._snapshot.interest
        if self._looked_at != (looked_at := (self._disk.probes.keys(), self._disk.targets, self._disk.listed)):
            self._looked_at, interest = looked_at, Interest.of(self._disk)
        self._reviewed, unsettled = rule_set, bool(self._disk.ready_at or (review and review.is_waiting_for_git))
        self._replace_snapshot(Snapshot(self.history.served(rule_set), interest, exists, unsettled))

    def _replace_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._publish(snapshot)
