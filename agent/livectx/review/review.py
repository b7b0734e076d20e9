"""Deciding, for one project, which changes come into force and which wait for the user."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from livectx.problems import Problem
from livectx.review import explanations
from livectx.review.assistant_edits import AssistantEdits, RecentChanges, protections
from livectx.review.git_answers import GitAnswers
from livectx.review.inquiry import Answers, Case, Finding, Inquiry, may_be_fetched
from livectx.review.origins import Question
from livectx.review.readings import Readings
from livectx.review.records import Held, RecordStore, text_id
from livectx.review.texts import comparable_content, is_file, shown_text
from livectx.rules.model import HeldChange, RuleSet
from livectx.sources import git
from livectx.sources.disk import Content, look
from livectx.sources.folders import MANAGED_FOLDER
from livectx.sources.scan import shown_path
from livectx.store.database import Database
from livectx.text.hidden import newly_hidden

StandIns = Mapping[str, Content | None]
"""The text that is read in place of each held file or stored rule. None makes it absent."""


class ReviewSetup(NamedTuple):
    """What a project is given if its changes are to be reviewed."""

    database: Database
    edits: AssistantEdits
    git_seconds: float
    """How long a read waits for git. After that, the changes that git is asked about wait for a later read."""
    is_read_only: bool = False


class Policy(NamedTuple):
    """The settings for review."""

    mode: str
    trusted_branches: tuple[str, ...]


class Review:
    """Keeps the text in force of each file and stored rule, and what is held. It belongs to the project's worker."""

    def __init__(self, root: str, setup: ReviewSetup) -> None:
        self.edits = setup.edits
        self._root, self._git, self._recent = root, GitAnswers(setup.git_seconds), RecentChanges(setup.edits)
        self._store = RecordStore(setup.database, root, is_read_only=setup.is_read_only)
        self._records = self._store.load()
        self._is_new = not (self._records.since or self._records.is_from_before_review)
        """Whether git has yet to be asked which rules the branch that is checked out has deleted."""
        self._undecided: dict[str, Content | None] = {}
        """The stand-ins for the changes that git has yet to answer for."""
        self._policy: Policy | None = None
        self._git_failure = ""

    @property
    def stand_ins(self) -> StandIns:
        return {key: self._records.in_force.get(key) for key in self._records.held} | self._undecided

    @property
    def is_waiting_for_git(self) -> bool:
        return self._git.is_waiting

    @property
    def problems(self) -> list[Problem]:
        return [Problem("git", explanations.git_failure(self._git_failure))] if self._git_failure else []

    def has_news(self) -> bool:
        """Whether `update` may decide otherwise now, though no file has changed."""
        return self._policy is None or self._git.has_late_answer or self._recent.has_new_report()

    def knows(self, path: str) -> bool:
        return path in self._records.in_force

    def reconsider(self) -> None:
        """Have the next `update` ask git again about what is held, since its branch may have been merged."""
        self._policy = None if self._records.held else self._policy

    def update(self, readings: Readings, policy: Policy, rules_with: Callable[[StandIns], RuleSet]) -> bool:
        """Decide on each change in what a scan has read, and return whether the stand-ins are now others."""
        before, records, is_first_read = self.stand_ins, self._records, not self._records.since
        changes = self._changes(readings, is_policy_new=policy != self._policy)
        self._policy, self._undecided, records.since = policy, {}, records.since or time.time()
        inquiry = self._inquiry(changes, readings, policy)
        answers = self._answers(inquiry)
        for case in () if answers else inquiry.cases:
            self._undecided[case.path] = self._stand_in_meanwhile(case, changes.pop(case.path))
        findings = answers.findings if answers else {}
        for key, content in (dict.fromkeys(findings) | changes).items():
            is_known = key in records.in_force or key in records.held
            is_first_sight = self._is_first_sight(key) if is_file(key) else is_first_read and not is_known
            self._decide(key, content, findings.get(key), policy.mode, is_first_sight=is_first_sight)
        self._hold_weakening_edits(rules_with, policy.mode)
        if (is_settled := self.stand_ins == before) and records.held:
            self._drop_unused_holds(readings)
        if records.unsaved or is_first_read:
            self._store.save(records)
        return not is_settled

    def held_changes(self) -> tuple[HeldChange, ...]:
        """A file that is read under several names is one change, named as it really is."""
        found, records = dict[str, HeldChange](), self._records
        for key in sorted(records.held, key=lambda key: (records.real_path(key) != key, key)):
            held, change_id = records.held[key], records.held_id(key)
            texts = shown_text(key, records.in_force.get(key)), shown_text(key, held.content)
            origin = shown_path(key, self._root) if is_file(key) else key
            change = HeldChange(change_id, origin, held.reason, held.explanation, *texts, change_id in records.rejected)
            found.setdefault(change_id, change)
        return tuple(found.values())

    def ids_for(self, path: str) -> list[str]:
        return [self._records.held_id(key) for key in self._records.held if path in (key, self._records.real_path(key))]

    def accept(self, ids: Collection[str]) -> None:
        self._records.accept(ids)
        self._store.save(self._records)

    def reject(self, ids: Collection[str]) -> None:
        self._records.reject(ids)
        self._store.save(self._records)

    def store_again(self) -> None:
        self._records.unsaved.update(self._records.in_force, self._records.held)
        self._store.save(self._records)

    def _changes(self, readings: Readings, *, is_policy_new: bool) -> dict[str, Content | None]:
        """Return those that need a decision. A file that has been put back needs none."""
        records, changes = self._records, dict[str, Content | None]()
        unread = {*records.in_force, *records.held}.difference(readings.contents)
        for key, content in (*readings.contents.items(), *((key, None) for key in unread if readings.is_gone(key))):
            earlier, held = records.in_force.get(key), records.held.get(key)
            if self._is_new and not (content or earlier or held or key in readings.settings_files):
                # A branch may have made a rule look like a file that livectx wrote.
                changes[key] = None
            elif content is earlier and not held:
                continue
            elif _is_same(content, earlier):
                records.put_back(key, content)
            elif not held or is_policy_new or key in self._undecided or not _is_same(content, held.content):
                changes[key] = content
        return changes

    def _inquiry(self, changes: Mapping[str, Content | None], readings: Readings, policy: Policy) -> Inquiry:
        if policy.mode == "none":
            return Inquiry()
        paths = may_be_fetched(key for key in changes if is_file(key) and key not in readings.personal)
        # A submodule's own files are not traced, but those of the repository around it are.
        tree = (self._root, *git.superprojects(self._root))[-1] if self._is_new else None
        new_project = tree if tree and may_be_fetched([f"{tree}/."]) else None
        cases = tuple(self._case(path, changes[path]) for path in paths)
        return Inquiry(cases, policy.trusted_branches, frozenset(readings.settings_files), new_project)

    def _answers(self, inquiry: Inquiry) -> Answers | None:
        if not (inquiry.cases or inquiry.new_project):
            self._git.give_up()
            self._is_new = False
            return Answers({})
        if answers := self._git.ask(inquiry):
            self._is_new, self._git_failure = False, answers.failure or ""
        return answers

    def _case(self, path: str, content: Content | None) -> Case:
        records, earlier, held = self._records, self._records.in_force.get(path), self._records.held.get(path)
        question = Question(
            comparable_content(earlier),
            comparable_content(content),
            accepted=tuple(text for key, text in records.accepted if key == path),
            was_in_force=text_id(path, content) in records.once_in_force,
            held=held and held.foreign,
        )
        real_path = content.real_path if content else os.path.realpath(path)
        has_moved = earlier is None or earlier.real_path != real_path
        return Case(path, real_path, question, has_moved, self._is_first_sight(path))

    def _is_first_sight(self, path: str) -> bool:
        """Whether a file is unknown only because no scan had come to it, and is as it was when review began."""
        if path in self._records.in_force or path in self._records.held:
            return False
        found = look(path)
        return not isinstance(found, int) and found.ctime_ns / 1e9 <= self._records.since

    def _stand_in_meanwhile(self, case: Case, content: Content | None) -> Content | None:
        """At first sight a client has loaded its own files anyway, and must not be told that they are all withdrawn."""
        is_native = f"/{MANAGED_FOLDER}/" not in case.path
        return content if case.is_first_sight and is_native else self._records.in_force.get(case.path)

    def _decide(
        self, key: str, content: Content | None, finding: Finding | None, mode: str, *, is_first_sight: bool
    ) -> None:
        records, was_held = self._records, self._records.held.get(key)
        if finding and finding.base_text is not None:
            records.in_force[key] = Content(finding.base_text, content.real_path if content else key)
        earlier = records.in_force.get(key)
        hidden = newly_hidden(shown_text(key, earlier) or "", shown_text(key, content) or "")
        if (
            mode == "none"
            or not (content or earlier)
            or (is_first_sight and records.is_from_before_review and not is_file(key))
        ):
            records.put_in_force(key, content)
        elif finding:
            explanation = explanations.foreign(finding.foreign.commit, hidden)
            records.hold(key, Held(content, "foreign", explanation, finding.foreign))
        elif hidden and text_id(key, content) not in records.once_in_force:
            records.hold(key, Held(content, "hidden-characters", explanations.hidden(hidden)))
        elif mode == "all" and not is_first_sight:
            records.hold(key, Held(content, "review-all", explanations.EVERY_CHANGE))
        else:
            records.put_in_force(key, content)
            if is_file(key) and not is_first_sight:
                is_assistants = was_held is not None and self._has_assistants_edit(key, was_held)
                self._recent.add(key, earlier, content, is_assistants=is_assistants)

    def _has_assistants_edit(self, path: str, held: Held) -> bool:
        """A later save does not make an assistant's edit the user's own, nor does the removal of hidden characters."""
        if held.reason == "hidden-characters" and held.content:
            return bool(self.edits.of(path, held.content.real_path))
        return held.reason == "assistant-edit"

    def _hold_weakening_edits(self, rules_with: Callable[[StandIns], RuleSet], mode: str) -> None:
        """Guards can also be lost through an import or a setting, so whole rule sets are compared."""
        records = self._records
        for earlier in self._recent.take_those_of_assistants():
            if mode != "none" and protections(rules_with({**self.stand_ins, **earlier})) - protections(
                rules_with(self.stand_ins)
            ):
                for key, content in earlier.items():
                    records.take_back(key, content, "assistant-edit", explanations.ASSISTANTS_EDIT)

    def _drop_unused_holds(self, readings: Readings) -> None:
        """Nothing waits for a file that no client reads. If it is read again, it is decided on anew."""
        for key in [key for key in self._records.held if is_file(key) and key not in readings.used_stand_ins]:
            if key not in readings.contents:
                self._records.put_back(key, None if readings.is_gone(key) else self._records.in_force.get(key))


def _is_same(one: Content | None, other: Content | None) -> bool:
    return one == other or comparable_content(one) == comparable_content(other)
