"""The step between what is on disk and what is in force: which of a project's changes wait for the user."""

import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from livectx.core import git
from livectx.core.review.assistant_calls import ChangeTime
from livectx.core.review.assistant_edits import AssistantEdits, Comparison, RecentChanges
from livectx.core.review.decisions import Decision, Decisions
from livectx.core.review.inquiry import Answers, Case, GitAnswers, Inquiry, link_statements, may_be_fetched
from livectx.core.review.origins import Question, Suspect
from livectx.core.review.readings import Readings, reviewed_content
from livectx.core.review.records import RecordStore, text_id
from livectx.core.review.repository import may_have_remote
from livectx.core.review.statements import StatementChange, change_between, statements, together
from livectx.core.review.texts import comparable_content, is_file, is_same, name_of, shown_text, text_of
from livectx.core.review.untraced import is_users_own
from livectx.core.review.verdicts import MOVED, ReviewFacts, assistants_hold, verdicts
from livectx.core.rules.model import HeldChange, RuleSet
from livectx.core.sources.disk import Content, look
from livectx.core.sources.scan import Scan, shown_path
from livectx.core.store.database import Database
from livectx.plumbing.errors import Problem
from livectx.text.paths import is_within

Contents = Mapping[str, Content | None]
"""Texts by a file's path or a stored rule's origin. None stands for one that is not there."""


@dataclass(frozen=True)
class ReviewSetup:
    """What all the projects whose changes are reviewed have in common."""

    database: Database
    edits: AssistantEdits
    git_seconds: float
    """How long a read waits for git. After that, the changes that git is asked about wait for a later read."""
    move_proposals: Callable[[str, str], None] = lambda old, new: None
    is_read_only: bool = False
    _decisions: dict[str, Decisions] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def decisions_of(self, repository: str) -> Decisions:
        with self._lock:
            if repository not in self._decisions:
                self._decisions[repository] = Decisions(self.database, repository)
            return self._decisions[repository]

    def forget_decisions(self, repository: str) -> None:
        """Have them loaded anew, since another repository's have been stored under that path."""
        with self._lock:
            self._decisions.pop(repository, None)


class Policy(NamedTuple):
    mode: str
    trusted_branches: tuple[str, ...]


class Review:
    """Keeps the text in force of each file and stored rule, and what is held. It belongs to the project's worker.

    A scan calls `decide` with what is on disk, reads the rules with any `stand_ins`, and calls `finish`.
    """

    def __init__(self, root: str, setup: ReviewSetup) -> None:
        self.edits = setup.edits
        self.stand_ins: dict[str, Content | None] = {}
        """What is read in place of each file or stored rule that is held, or that git has yet to answer for."""
        self._root, self._setup = root, setup
        self._git, self._recent = GitAnswers(setup.git_seconds), RecentChanges(setup.edits)
        self._store = RecordStore(setup.database, root, is_read_only=setup.is_read_only)
        self._records = self._store.load()
        self._decisions = setup.decisions_of(git.repository(root) or self._records.repository or f"{root}/.git")
        self._is_new = not (self._records.since or self._records.is_from_before_review)
        """Whether git has yet to be asked which rules the branch that is checked out has deleted."""
        self._policy, self._readings, self._comparison = Policy("", ()), Readings(), Comparison(RuleSet(), RuleSet())
        self._decided_with: object = None
        self._awaited: set[str] = set()
        self._without_stand_in: set[str] = set()
        self._git_failure = ""

    @property
    def is_waiting_for_git(self) -> bool:
        return self._git.is_waiting

    @property
    def undecided(self) -> frozenset[str]:
        """The origins of the rules whose text in force is not known."""
        paths = self._awaited | self._without_stand_in.intersection(self._records.held)
        return frozenset(shown_path(path, self._root) for path in paths)

    @property
    def problems(self) -> list[Problem]:
        if not self._git_failure:
            return []
        message = f"could not say where a rule's change comes from ({self._git_failure})"
        return [Problem("git", f"{message}, so what a checkout may have changed waits for review")]

    def has_news(self) -> bool:
        """Whether `decide` may decide otherwise now, though no file has changed."""
        is_outdated = self._decided_with is not self._decisions.made
        return is_outdated or self._git.has_late_answer or self._recent.has_new_report()

    def knows(self, path: str) -> bool:
        return path in self._records.in_force

    def reconsider(self) -> None:
        """Have the next scan ask git again about what is held, since its branch may have been merged."""
        self._decided_with = None if self._records.held else self._decided_with

    def decide(self, scan: Scan, policy: Policy, in_force: RuleSet, on_disk: RuleSet) -> None:
        """Decide on each change in what a scan has read. `in_force` is the rule set from before it."""
        readings = Readings.of(scan, on_disk.managed, self._readings)
        records, changes = self._records, self._changes(readings)
        self._decisions = self._setup.decisions_of(git.repository(self._root) or self._decisions.repository)
        is_outdated = policy != self._policy or self._decided_with is not self._decisions.made
        changes = {
            key: held.content
            for key, held in records.held.items()
            if is_outdated or key in self._awaited or held.explanation == MOVED
            if key in readings.contents or readings.is_gone(key)
        } | changes
        self._policy, self._readings, self._decided_with = policy, readings, self._decisions.made
        self._comparison = Comparison(in_force, on_disk, frozenset((*changes, *records.held)))
        self._awaited, self.stand_ins = set(), {}
        is_first_read, records.since = not records.since, records.since or time.time()
        self._git.begin_scan()
        self._decide_on(changes, is_first_read=is_first_read, looks_for_deleted=True)

    def meet(self, path: str, content: Content, *, is_personal: bool, is_settings: bool) -> None:
        """Decide on a file that only a stand-in leads to, as by an import, before it is read."""
        readings, records = self._readings, self._records
        if path not in readings.contents:
            readings.personal.update([path] if is_personal else ())
            readings.settings_files.update([path] if is_settings else ())
            reviewed = readings.contents[path] = reviewed_content(path, content, is_settings=is_settings)
            if path in records.held or not is_same(reviewed, records.in_force.get(path)):
                self._decide_on({path: reviewed})

    def finish(self, used_stand_ins: Collection[str]) -> None:
        """Nothing waits for a file that no client reads. If it is read again, it is decided on anew."""
        records = self._records
        for key in [key for key in records.held if is_file(key) and key not in used_stand_ins]:
            if key not in self._readings.contents:
                records.put_back(key, None if self._readings.is_gone(key) else records.in_force.get(key))
        self._git.end_scan()
        if not self._setup.is_read_only:
            found = (held.change for key in records.unsaved if (held := records.held.get(key)) and held.change)
            self._decisions.remember(change for change in found if change.commit or change.is_assistants)
        if records.unsaved or records.repository != self._decisions.repository:
            records.repository = self._decisions.repository
            self._store.save(records)

    def held_changes(self) -> tuple[HeldChange, ...]:
        """A file that is read under several names is one change, named as it really is."""
        found, records = dict[str, HeldChange](), self._records
        for key in sorted(records.held, key=lambda key: (records.real_path(key) != key, key)):
            held, change_id = records.held[key], records.held_id(key)
            texts = shown_text(key, records.in_force.get(key)), shown_text(key, held.content)
            origin = shown_path(key, self._root) if is_file(key) else key
            explanation = held.explanation + ("; your own edit to the file waits with it" if held.own else "")
            change = HeldChange(
                change_id, origin, held.reason, explanation, *texts, self._is_rejected(key), bool(held.own)
            )
            found.setdefault(change_id, change)
        return tuple(found.values())

    def ids_for(self, path: str) -> list[str]:
        return [self._records.held_id(key) for key in self._records.held if path in (key, self._records.real_path(key))]

    def accept(self, ids: Collection[str]) -> None:
        for key in self._record_decision(ids, is_accepted=True):
            self._records.put_in_force(key, self._records.held[key].content)
        self._records.accepted_at = time.time()
        self._store.save(self._records)

    def reject(self, ids: Collection[str]) -> None:
        self._record_decision(ids, is_accepted=False)

    def store_again(self) -> None:
        self._records.unsaved.update(self._records.in_force, self._records.held)
        self._store.save(self._records)
        self._decisions.save()

    def _changes(self, readings: Readings) -> dict[str, Content | None]:
        """Return the texts that are new since the last scan. A file that has been put back needs no decision."""
        records, changes = self._records, dict[str, Content | None]()
        unread = {*records.in_force, *records.held}.difference(readings.contents)
        for key, content in (*readings.contents.items(), *((key, None) for key in unread if readings.is_gone(key))):
            earlier, held = records.in_force.get(key), records.held.get(key)
            if content is earlier and not held:
                continue
            if is_same(content, earlier):
                self._end_hold(key)
                records.put_back(key, content)
            elif not (held and is_same(content, held.content)):
                changes[key] = content
        return changes

    def _decide_on(self, changes: Contents, *, is_first_read: bool = False, looks_for_deleted: bool = False) -> None:
        records = self._records
        answers, awaited = self._ask(changes, looks_for_deleted=looks_for_deleted)
        deleted = dict.fromkeys(path for path in (*answers.findings, *answers.stand_ins) if path not in changes)
        decided = {
            key: self._facts(key, content, answers, is_first_read=is_first_read)
            for key, content in (deleted | dict(changes)).items()
            if key not in awaited
        }
        for key, held in verdicts(decided, self._policy.mode, records).items():
            if held:
                records.hold(key, decided[key].stand_in, held)
            elif key in changes:
                self._deliver(decided[key])
        self._without_stand_in = self._without_stand_in.difference(decided) | answers.without_text
        self._hold_weakening_edits()
        meanwhile = self._texts_meanwhile(awaited)
        self._awaited.update(meanwhile)
        for key in changes:
            self.stand_ins.pop(key, None)
        self.stand_ins |= meanwhile | {key: records.in_force.get(key) for key in records.held}

    def _ask(self, changes: Contents, *, looks_for_deleted: bool) -> tuple[Answers, set[str]]:
        """Return what is known of where the changes come from, and the files that git has yet to answer for."""
        if self._policy.mode == "none" or not (changes or self._is_new):
            return Answers.empty(), set()
        records, readings = self._records, self._readings
        cases = [self._case(key, content) for key, content in changes.items() if is_file(key)]
        traced = may_be_fetched(case for case in cases if case.path not in readings.personal)
        trees: tuple[str, ...] = ()
        if looks_for_deleted and (traced or self._is_new):
            trees = (self._root, *git.superprojects(self._root))
        long_accepted = StatementChange(added=statements(*(text for _, text in records.accepted)))
        inquiry = Inquiry(
            self._root,
            tuple(case for case in cases if case.path in traced),
            self._policy.trusted_branches,
            frozenset(readings.settings_files),
            self._decisions.held,
            accepted=together((self._decisions.changes(is_accepted=True), long_accepted)),
            main_trees=tuple(filter(may_have_remote, trees)),
            known=frozenset(records.in_force.keys() & readings.contents.keys() if trees else ()),
        )
        local = Answers.empty()
        local.findings.update(inquiry.without_git([case for case in cases if case.path not in traced]))
        if not (inquiry.cases or inquiry.main_trees):
            self._is_new = False
            return local, set()
        if (answers := self._git.ask(inquiry)) is None:
            return local, traced
        if self._git_failure and not answers.failure:
            self.reconsider()
        self._is_new, self._git_failure = self._is_new and not looks_for_deleted, answers.failure
        answers = self._with_untraced(answers, changes) if answers.untraced else answers
        return answers._replace(findings=answers.findings | local.findings), set()

    def _with_untraced(self, answers: Answers, changes: Contents) -> Answers:
        """Have each change wait that may be a stranger's. It may be the user's, so sessions keep what they have."""
        records, borrowed = self._records, self._borrowed_texts()
        waiting = {path for path in borrowed if not os.path.lexists(path)}
        for path, tree in answers.untraced.items():
            held, is_first_sight = records.held.get(path), self._is_first_sight(path, is_first_read=False)
            is_own = is_users_own(path, tree, max(records.since, records.accepted_at), is_first_sight=is_first_sight)
            if (held and held.is_untraced) or not (
                is_own or (path in borrowed and is_same(changes[path], borrowed[path]))
            ):
                waiting.add(path)
        waiting -= answers.findings.keys()
        return answers._replace(
            findings=answers.findings | dict.fromkeys(waiting, Suspect(StatementChange())),
            stand_ins=answers.stand_ins | {path: borrowed[path].text for path in waiting & borrowed.keys()},
            without_text=answers.without_text | waiting,
        )

    def _case(self, path: str, content: Content | None) -> Case:
        records, held = self._records, self._records.held.get(path)
        real_path = content.real_path if content else os.path.realpath(path)
        texts = text_of(records.in_force.get(path)), text_of(content)
        was_in_force = text_id(path, content) in records.once_in_force
        question = Question(name_of(real_path, self._root), *texts, was_in_force, held and held.change)
        return Case(path, real_path, question)

    def _facts(self, key: str, content: Content | None, answers: Answers, *, is_first_read: bool) -> ReviewFacts:
        records, decisions = self._records, self._decisions
        in_force, held, finding = records.in_force.get(key), records.held.get(key), answers.findings.get(key)
        is_first_sight = self._is_first_sight(key, is_first_read=is_first_read)
        is_from_upgrade = (key, comparable_content(content)) in records.accepted or (
            is_first_sight and records.is_from_before_review and not is_file(key)
        )
        is_accepted = decisions.has(self._shared_id(key, content), is_accepted=True) or bool(
            held and is_same(content, held.content) and decisions.covers(held.change, is_accepted=True)
        )
        text = answers.stand_ins.get(key)
        if finding and finding.change.is_assistants:
            text = None if in_force else finding.change.before
        return ReviewFacts(
            key,
            content,
            in_force,
            stand_in=in_force if text is None else Content(text, content.real_path if content else key),
            was_held=held,
            finding=None if is_from_upgrade else finding,
            git_failure=answers.failure,
            is_first_sight=is_first_sight,
            is_accepted=is_accepted or is_from_upgrade,
            was_in_force=text_id(key, content) in records.once_in_force,
            is_saved_by_assistant=bool(held and self.edits.explain(key, held.content, content, ChangeTime.of(key))),
            may_weaken=partial(self._comparison.may_weaken, key, in_force, content),
        )

    def _deliver(self, facts: ReviewFacts) -> None:
        key, held = facts.key, facts.was_held
        if is_file(key) and not (facts.is_first_sight or (held and facts.is_accepted)):
            # Neither a later save nor the removal of hidden characters makes an assistant's edit the user's own.
            is_assistants = bool(held and held.change and held.change.is_assistants)
            if held and held.reason == "hidden-characters":
                is_assistants = self.edits.are_about(key, self._records.real_path(key))
            self._recent.add(key, facts.in_force, facts.content, self._comparison, is_assistants=is_assistants)
        self._end_hold(key)
        self._records.put_in_force(key, facts.content)

    def _hold_weakening_edits(self) -> None:
        """An assistant's edit may be reported only after it has come into force, so it is taken back."""
        for key, before, after in self._recent.take_weakening_edits():
            if self._policy.mode != "none" and key not in self._records.held:
                name = name_of(next((one.real_path for one in (after, before) if one), key), self._root)
                self._records.hold(key, before, held := assistants_hold(name, before, after, self._head_log()))
                if held.change and not self._setup.is_read_only:
                    self._decisions.ask_again(self._shared_id(key, after), held.change)

    def _end_hold(self, key: str) -> None:
        """An assistant's edit that was never committed or stashed cannot come back, and the user may make the same."""
        held = self._records.held.get(key)
        if held and held.change and held.head_log == self._head_log() and not self._setup.is_read_only:
            self._decisions.forget(held.change)

    def _head_log(self) -> int:
        found = look(f"{git.own_folder(self._root)}/logs/HEAD")
        return 0 if isinstance(found, int) else found.size

    def _texts_meanwhile(self, awaited: Collection[str]) -> dict[str, Content | None]:
        texts = {path: self._records.in_force.get(path) for path in awaited}
        return texts | self._borrowed_texts() if self.is_waiting_for_git else texts

    def _borrowed_texts(self) -> dict[str, Content]:
        """A new worktree borrows the texts of the others, so that a session which enters it keeps its guards."""
        texts = dict[str, Content]()
        if not any(is_within(path, self._root) for path in self._records.in_force):
            main = git.main_work_tree(self._root)
            for other in sorted(git.other_work_trees(self._root), key=lambda other: other == main):
                theirs = RecordStore(self._setup.database, other, is_read_only=True).load()
                for path, content in theirs.in_force.items():
                    if is_within(path, other):
                        here = self._root + path.removeprefix(other)
                        texts[here] = Content(content.text, content.real_path.replace(other, self._root, 1))
        return texts

    def _is_first_sight(self, key: str, *, is_first_read: bool) -> bool:
        if key in self._records.in_force or key in self._records.held:
            return False
        if not is_file(key):
            return is_first_read
        found = look(key)
        return not isinstance(found, int) and found.ctime_ns / 1e9 <= self._records.since

    def _record_decision(self, ids: Collection[str], *, is_accepted: bool) -> list[str]:
        records, made = self._records, []
        keys = [key for key in records.held if records.held_id(key) in ids]
        for key in keys:
            held = records.held[key]
            texts = shown_text(key, records.in_force.get(key)), shown_text(key, held.content)
            links = StatementChange(added=link_statements(key, self._root))
            change = together((change_between("", *texts), held.change or StatementChange(), links))
            made.append(Decision(self._shared_id(key, held.content), change, is_accepted))
        self._decisions.add(*made)
        return keys

    def _shared_id(self, key: str, content: Content | None) -> str:
        return text_id(name_of(key, self._root), content)

    def _is_rejected(self, key: str) -> bool:
        """A rejection outlasts a rebase or a formatter, but the user is told of an edit of their own that waits."""
        held = self._records.held[key]
        return (
            self._records.held_id(key) in self._records.rejected
            or self._decisions.has(self._shared_id(key, held.content), is_accepted=False)
            or self._decisions.covers(held.change, held.own, is_accepted=False)
        )
