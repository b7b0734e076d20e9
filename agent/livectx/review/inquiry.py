"""Asking git where some changed files come from. This runs on a thread of its own, since git may be slow."""

import os
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from livectx.review.git_commands import GitError
from livectx.review.origins import FileHistory, Foreign, Question, find_foreign, in_head
from livectx.review.repository import LINK_PREFIX, Repository, may_have_remote
from livectx.review.texts import lines_of
from livectx.rules.model import MOST_RULE_BYTES
from livectx.sources import git
from livectx.sources.disk import text_fault
from livectx.sources.folders import is_managed_name
from livectx.text.paths import is_within

_MOST_LINKS = 20
_MOST_LOST = 200


class Case(NamedTuple):
    """A case is one changed file."""

    path: str
    real_path: str
    question: Question
    has_moved: bool
    """Whether its links may lead somewhere else than before."""
    is_first_sight: bool
    """Whether it has no earlier text only because livectx had not looked yet."""
    is_unreadable: bool = False
    """Whether it is there, but is no text that a rule could be made of."""


class Finding(NamedTuple):
    """A finding says that a file's change is foreign."""

    foreign: Foreign
    base_text: str | None = None
    """For a file at first sight: the text that stands in for it."""


class Answers(NamedTuple):
    """What git had to say. Its findings may include files that are not there, which were not asked about."""

    findings: dict[str, Finding]
    failure: str | None = None


class Inquiry(NamedTuple):
    """An inquiry is all that one scan needs to know of git."""

    cases: tuple[Case, ...] = ()
    trusted_branches: tuple[str, ...] = ()
    settings_files: frozenset[str] = frozenset()
    new_project: str | None = None
    """The root of a project that is read for the first time, in which a branch may have deleted rules."""

    def answer(self) -> Answers:
        by_tree: dict[str, list[Case]] = {git.work_tree(self.new_project) or "": []} if self.new_project else {}
        for case in self.cases:
            by_tree.setdefault(git.work_tree(os.path.dirname(case.path)) or "", []).append(case)
        findings, failure = dict[str, Finding](), None
        for tree, cases in ((tree, cases) for tree, cases in by_tree.items() if tree):
            try:
                findings |= self._findings(tree, cases)
            except GitError as error:
                failure = str(error)
                findings |= _still_held(cases)
            except subprocess.TimeoutExpired:
                findings |= {case.path: Finding(Foreign("", frozenset(), frozenset())) for case in cases}
        return Answers(findings, failure)

    def _findings(self, tree: str, cases: Sequence[Case]) -> dict[str, Finding]:
        settings_files = {_inside(path, tree) for path in self.settings_files if is_within(path, tree)}
        repository, is_any_held = (
            Repository(tree, self.trusted_branches, settings_files),
            any(case.question.held for case in cases),
        )
        if not (repository.has_fetched_commits or (is_any_held and repository.has_remote)):
            return _still_held(cases)
        if tree == self.new_project:
            cases = [*cases, *_lost(repository, tree, {case.path for case in cases})]
        questions = {case: dict(_questions(case, tree)) for case in cases}
        paths = list({path: None for own in questions.values() for path in own})
        histories, found = repository.histories(paths, also_untouched=is_any_held) if paths else {}, {}
        for case, own in questions.items():
            each = (_find(case, question, histories[path]) for path, question in own.items() if path in histories)
            if foreign := next(filter(None, each), None):
                base_text = repository.base_text(_inside(case.path, tree)) if case.is_first_sight else None
                found[case.path] = Finding(foreign, base_text)
        return found


def may_be_fetched(paths: Iterable[str]) -> list[str]:
    """Return those that are in a repository with a remote, as far as can be told without running git."""
    work_tree, has_remote = cache(git.work_tree), cache(may_have_remote)
    return [path for path in paths if (tree := work_tree(os.path.dirname(path))) and has_remote(tree)]


def _find(case: Case, question: Question, history: FileHistory) -> Foreign | None:
    if case.is_unreadable:
        commit = in_head(history)
        return commit and Foreign(commit.id, frozenset(), frozenset(lines_of(history.base)))
    return find_foreign(question._replace(earlier=history.base) if case.is_first_sight else question, history)


def _still_held(cases: Iterable[Case]) -> dict[str, Finding]:
    """Where git has nothing to add, what was found earlier stands."""
    questions = {case.path: case.question for case in cases if not case.question.was_in_force}
    return {path: Finding(one.held) for path, one in questions.items() if one.held and one.held.remains_in(one.text)}


def _lost(repository: Repository, tree: str, present: Collection[str]) -> list[Case]:
    """Return the files that no scan has read, since the branch has deleted them or made them unreadable."""
    paths = (f"{tree}/{path}" for path in repository.changed_in_head() if is_managed_name(os.path.basename(path)))
    lost = [path for path in paths if path not in present and not _is_readable(path)][:_MOST_LOST]
    return [
        Case(path, path, Question(None, None), has_moved=True, is_first_sight=True, is_unreadable=os.path.isfile(path))
        for path in lost
    ]


def _is_readable(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= MOST_RULE_BYTES:
            return text_fault(Path(path).read_bytes())[1] is None
    return False


def _questions(case: Case, tree: str) -> Iterator[tuple[str, Question]]:
    """A branch can change a rule through the file that holds its text, or through a link on the way there."""
    if is_within(case.real_path, tree):
        yield _inside(case.real_path, tree), case.question
    for link, target in _links(case.path, tree) if case.has_moved else ():
        question = Question(None, LINK_PREFIX + target, was_in_force=case.question.was_in_force)
        yield _inside(link, tree), question


def _links(path: str, tree: str) -> Iterator[tuple[str, str]]:
    current, rest, count = tree, _inside(path, tree).split("/"), 0
    while rest and count < _MOST_LINKS:
        current = os.path.normpath(os.path.join(current, rest.pop(0)))
        with suppress(OSError):
            target = os.readlink(current)
            if is_within(current, tree):
                yield current, target
            current, rest, count = (
                "/" if target.startswith("/") else os.path.dirname(current),
                [*target.split("/"), *rest],
                count + 1,
            )


def _inside(path: str, tree: str) -> str:
    return path[len(tree) :].lstrip("/")
