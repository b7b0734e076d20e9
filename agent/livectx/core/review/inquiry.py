"""Asking git where some changed files come from. This runs on a thread of its own, since git may be slow."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from livectx.core import git
from livectx.core.git.commands import GitError, GitTimeoutError
from livectx.core.review.origins import Evidence, Question, Suspect, Trusted, find_suspect
from livectx.core.review.repository import LINK_PREFIX, NOT_HERE, Repository, may_have_remote
from livectx.core.review.spellings import folded
from livectx.core.review.stand_ins import first_text, with_newer_trusted_lines
from livectx.core.review.statements import StatementChange, change_between, statements, traces
from livectx.core.review.texts import name_of, reviewed_text
from livectx.core.rules.model import MOST_RULE_BYTES
from livectx.core.sources.disk import text_fault
from livectx.core.sources.folders import is_managed_name
from livectx.plumbing.workers import SerialWorker
from livectx.text.paths import is_within

_MOST_LINKS = 20
_MOST_RELATED = 200


class Case(NamedTuple):
    """One changed file. Its question is about the file that really holds its text."""

    path: str
    real_path: str
    question: Question

    def trees(self, work_tree: Callable[[str], str | None] = git.work_tree) -> set[str]:
        """A link may lead into another work tree, such as a submodule's."""
        return set(filter(None, (work_tree(os.path.dirname(path)) for path in {self.path, self.real_path})))

    def path_in(self, tree: str) -> str:
        return _inside(self.path if is_within(self.path, tree) else self.real_path, tree)


class Answers(NamedTuple):
    """What git had to say, by path. That includes files which a branch has deleted before any scan had read them."""

    findings: dict[str, Suspect]
    stand_ins: dict[str, str]
    """The text that should stay in force if a file is held, where its earlier one is missing or out of date."""
    without_text: set[str]
    """The held files that a trusted branch has, though none of its texts is on this machine."""
    untraced: dict[str, str]
    """The work tree of each file that git could not be asked about, since it is missing or refuses."""
    failure: str = ""

    @classmethod
    def empty(cls) -> "Answers":
        return cls({}, {}, set(), {})


class Inquiry(NamedTuple):
    """All that one scan needs to know of git."""

    root: str
    cases: tuple[Case, ...]
    trusted_branches: tuple[str, ...]
    settings_files: frozenset[str]
    held: tuple[StatementChange, ...]
    accepted: StatementChange
    main_trees: tuple[str, ...]
    """The work trees in which to look for deleted rules too."""
    known: frozenset[str]
    """The files that cannot be among those."""

    def answer(self) -> Answers:
        by_tree: dict[str, list[Case]] = {tree: [] for tree in self.main_trees}
        for case in self.cases:
            for tree in sorted(filter(may_have_remote, case.trees())) or [""]:
                by_tree.setdefault(tree, []).append(case)
        answers = Answers.empty()
        for tree, cases in by_tree.items():
            try:
                if tree and self._ask_git(tree, cases, answers):
                    continue
            except GitTimeoutError:
                answers.findings.update({case.path: Suspect(StatementChange()) for case in cases})
                continue
            except GitError as error:
                # A worktree that was removed meanwhile is no fault of git's.
                if git.work_tree(tree) == tree:
                    answers = answers._replace(failure=str(error))
                    answers.untraced.update({case.path: tree for case in cases})
            answers.findings.update(self.without_git(cases))
        return answers

    def without_git(self, cases: Sequence[Case]) -> dict[str, Suspect]:
        """Where git has nothing to add, what was found earlier stands."""
        if not (self.held or any(case.question.held for case in cases)):
            return {}
        each = ((case.path, find_suspect(case.question, Evidence(self.held, self.accepted))) for case in cases)
        return {path: finding for path, finding in each if finding}

    def _ask_git(self, tree: str, cases: Sequence[Case], answers: Answers) -> bool:
        """Add to the answers, and return whether git had a say."""
        settings_files = {_inside(path, tree) for path in self.settings_files if is_within(path, tree)}
        repository = Repository(tree, self.trusted_branches, settings_files)
        is_any_held = self.held or any(case.question.held for case in cases)
        if not (repository.has_fetched_commits or (is_any_held and repository.has_remote)):
            return False
        # Words may have come from another file, as by `git mv`.
        related = [path for path in repository.changed_in_head() if is_managed_name(os.path.basename(path))]
        related.sort(key=lambda path: _is_readable(f"{tree}/{path}"))
        del related[_MOST_RELATED:]
        if tree in self.main_trees:
            cases = [*cases, *self._lost((f"{tree}/{path}" for path in related), {folded(case.path) for case in cases})]
        asked = [(case, path, question) for case in cases for path, question in self._questions(case, tree)]
        if not asked:
            return False

        def name(path: str) -> str:
            return name_of(f"{tree}/{path}", self.root)

        paths = list({*(path for _, path, _ in asked), *(case.path_in(tree) for case in cases)})
        repository.find_spellings(paths)
        trusted = repository.trusted(list({*related, *paths}))
        fetched, own = repository.changes(trusted, name)
        evidence = Evidence(
            (*fetched, *self.held), self.accepted, own, {name(path): one for path, one in trusted.items()}
        )
        in_head = {one.name: one for one in fetched if one.is_in_head}
        converted = repository.converted([path for _, path, _ in asked if name(path) in in_head])
        suspects = []
        for case, path, question in asked:
            if path in converted:
                # A checkout writes another text than the commit has, so all of it may be that commit's.
                question = question._replace(held=in_head[question.name]._replace(added=statements(question.text)))
            if finding := find_suspect(question, evidence):
                suspects.append((case, path, question, finding))
        # The trusted branches' history can be long, so it is read last, and only where it could clear a file.
        unsure = {path for _, path, _, found in suspects if found.change.added and not found.change.is_in_head}
        repository.read_past(unsure)
        for case, path, question, suspected in suspects:
            once_trusted = traces(*repository.past_texts(path)) if path in unsure else None
            if finding := find_suspect(question, evidence, once_trusted) if once_trusted else suspected:
                answers.findings.setdefault(case.path, finding)
        answers.findings.update(self._gone_with_submodule(cases, tree, repository))
        if answers.findings:
            _add_stand_ins(answers, cases, tree, repository, evidence, trusted)
        return True

    def _gone_with_submodule(
        self, cases: Sequence[Case], tree: str, repository: Repository
    ) -> Iterator[tuple[str, Suspect]]:
        """No commit here has the text of such a file, so the one that removes its submodule removes all of it."""
        gone = [case for case in cases if case.question.text is None and is_within(case.real_path, tree)]
        tops = {_inside(case.real_path, tree).partition("/")[0] for case in gone}
        for folder, commit in repository.removed_submodules(sorted(tops)).items():
            for case in (case for case in gone if is_within(case.real_path, f"{tree}/{folder}")):
                change = change_between(case.question.name, case.question.earlier, None)._replace(commit=commit)
                if finding := find_suspect(case.question, Evidence([change], self.accepted)):
                    yield case.path, finding

    def _lost(self, paths: Iterable[str], asked: Collection[str]) -> Iterator[Case]:
        """Yield the files that no scan has read, since a branch has deleted them or made them unreadable."""
        for path in paths:
            if folded(path) not in asked and path not in self.known and not _is_readable(path):
                yield Case(path, path, Question(name_of(path, self.root), None, None))

    def _questions(self, case: Case, tree: str) -> Iterator[tuple[str, Question]]:
        """A branch can change a rule through the file that holds its text, or through a link on the way there."""
        if is_within(case.real_path, tree):
            yield _inside(case.real_path, tree), case.question
        for link, target in _links(f"{tree}/{case.path_in(tree)}", tree):
            name, was_in_force = name_of(link, self.root), case.question.was_in_force
            yield _inside(link, tree), Question(name, None, LINK_PREFIX + target, was_in_force)


def _add_stand_ins(
    answers: Answers,
    cases: Iterable[Case],
    tree: str,
    repository: Repository,
    evidence: Evidence,
    trusted: Mapping[str, Trusted],
) -> None:
    for case in cases:
        path = case.path_in(tree)
        # The file may lie in a linked folder. But a link that the branch has made says nothing of what is trusted.
        if trusted[path].base is None and not os.path.islink(case.path) and is_within(case.real_path, tree):
            path = _inside(case.real_path, tree)
        texts = trusted[path]
        if texts.base and texts.base.startswith(LINK_PREFIX):
            path = os.path.normpath(os.path.join(os.path.dirname(path), texts.base.removeprefix(LINK_PREFIX)))
            texts = Trusted(None, ()) if path.startswith(("/", "..")) else repository.trusted([path])[path]
        if case.question.earlier is None:
            text = first_text(case.question.name, texts, repository.own_texts.get(path, ()), evidence)
        else:
            text = with_newer_trusted_lines(case.question, texts, partial(repository.past_texts, path))
        if text == NOT_HERE:
            answers.without_text.add(case.path)
        elif text is not None and not text.startswith(LINK_PREFIX) and "\0" not in text:
            answers.stand_ins[case.path] = text


def may_be_fetched(cases: Iterable[Case]) -> set[str]:
    """Return the paths of those that are in a repository with a remote, as far as can be told without running git."""
    work_tree, has_remote = cache(git.work_tree), cache(may_have_remote)
    return {case.path for case in cases if any(map(has_remote, case.trees(work_tree)))}


def link_statements(path: str, root: str) -> frozenset[str]:
    """Return what the links on the way to a file say, which is accepted with its text."""
    links = _links(path, root) if is_within(path, root) else ()
    return statements(*(LINK_PREFIX + target for _, target in links))


def _is_readable(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= MOST_RULE_BYTES:
            text, fault = text_fault(Path(path).read_bytes())
            return fault is None and reviewed_text(path, text, is_settings=False) is not None
    return False


def _links(path: str, tree: str) -> Iterator[tuple[str, str]]:
    current, rest, count = tree, _inside(path, tree).split("/"), 0
    while rest and count < _MOST_LINKS:
        current = os.path.normpath(os.path.join(current, rest.pop(0)))
        with suppress(OSError):
            target = os.readlink(current)
            if is_within(current, tree):
                yield current, target
            current = "/" if target.startswith("/") else os.path.dirname(current)
            rest, count = [*target.split("/"), *rest], count + 1


def _inside(path: str, tree: str) -> str:
    return path[len(tree) :].lstrip("/")


class GitAnswers:
    """Waits a little for git, and takes its answer later if it is slow. It belongs to the project's worker.

    An inquiry stays open for as long as each scan asks the same.
    """

    def __init__(self, patience_seconds: float) -> None:
        self._patience, self._worker, self._deadline = patience_seconds, SerialWorker("git"), 0.0
        self._open: dict[Inquiry, Future[Answers]] = {}
        self._earlier: dict[Inquiry, Future[Answers]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._open)

    @property
    def has_late_answer(self) -> bool:
        return any(future.done() for future in self._open.values())

    def begin_scan(self) -> None:
        """A git that is still at work on the last scan's inquiry is not waited for again."""
        is_slow = not all(future.done() for future in self._open.values())
        self._earlier, self._open = self._open, {}
        self._deadline = time.monotonic() + (0 if is_slow else self._patience)

    def ask(self, inquiry: Inquiry) -> Answers | None:
        """Return None if there is no answer yet. Asking the same in a later scan gives it, once it is there."""
        future = self._earlier.pop(inquiry, None) or self._worker.submit(inquiry.answer)
        wait([future], max(0, self._deadline - time.monotonic()))
        if future.done():
            return future.result()
        self._open[inquiry] = future
        return None

    def end_scan(self) -> None:
        while self._earlier:
            self._earlier.popitem()[1].cancel()
