"""The guards that the default branch has gained since this checkout left it, which hold here all the same."""

import math
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from livectx.core import git
from livectx.core.clients import NATIVE_NAMES
from livectx.core.git.commands import Git, GitError
from livectx.core.guards.guard import OF_DEFAULT_BRANCH, Guard
from livectx.core.guards.in_force import GuardSet, guard_set, read_guards
from livectx.core.project.project import Project
from livectx.core.review.commits import default_branch_tips
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.globs import Scope
from livectx.core.rules.marks import lines_in_file
from livectx.core.rules.model import Launch, Rule, RuleSet, describe_scope
from livectx.core.sources.disk import look, text_fault
from livectx.plumbing.workers import SerialWorker
from livectx.text.limits import PastLimitError

_WAIT_SECONDS = 0.5
_MOST_FILES = 500
_IN_RULE_FOLDER = re.compile(
    r"(?:(?P<owner>.*)/)?\.(?:(?:claude|cursor|livectx|qwen)/(?:rules/.*|CLAUDE\.md)|github/(?:copilot-)?instructions.*)"
)


class _Gained(NamedTuple):
    guard: Guard
    is_rule_file: bool
    """Otherwise it counts only if this checkout imports the file."""


class _DefaultBranch:
    """Asks git again only when a ref has moved. It belongs to the project's worker."""

    def __init__(self, root: str) -> None:
        self.root, self._worker, self._paths = root, SerialWorker("default branch"), ref_paths(root)
        self._signatures: object = None
        self._looked_at = 0.0
        self.asking: Future[list[_Gained]] | None = None
        self._gained: list[_Gained] = []
        self._sets: dict[Launch | None, tuple[GuardSet, GuardSet]] = {}

    def added_to(self, own: GuardSet, launch: Launch | None) -> GuardSet:
        if not self._gained:
            return own
        if (known := self._sets.get(launch)) is None or known[0] is not own:
            paths, present = {rule.path for rule in own.rules}, {(one.mark, one.rule.scope) for one in own.guards}
            more = {
                (guard.mark, guard.rule.scope): guard
                for guard, is_rule_file in reversed(self._gained)
                if (is_rule_file or guard.rule.path in paths) and (not launch or guard.rule.is_for(launch.client))
            }
            known = self._sets[launch] = (
                own,
                GuardSet(own.rules, [one for key, one in more.items() if key not in present], own.main_work_tree),
            )
        return known[1]

    def catch_up(self, asked: float) -> None:
        """A slow git holds up one hook for a moment. Its answer is taken up by a later one."""
        if self._looked_at < asked:
            self._looked_at = time.monotonic()
            if (signatures := list(map(look, self._paths))) != self._signatures:
                self._signatures, self.asking = signatures, self._worker.submit(partial(_gained_guards, self.root))
                wait([self.asking], _WAIT_SECONDS)
        if self.asking and self.asking.done():
            done, self.asking = self.asking, None
            if not isinstance(done.exception(), GitError):
                self._gained, self._sets = done.result(), {}


_OF_PROJECTS: WeakKeyDictionary[Project, _DefaultBranch] = WeakKeyDictionary()
_BY_ROOT: WeakValueDictionary[str, _DefaultBranch] = WeakValueDictionary()


def guards_in_force(
    project: Project, launch: Launch | None = None, skills: frozenset[str] = frozenset(), asked: float = math.inf
) -> GuardSet:
    """Return those that `guard_set` gives of the project as it was last read, and those of the default branch.

    As in `Project.read`, any look at the refs since the time `asked` will do.
    """
    if project not in _OF_PROJECTS:
        _OF_PROJECTS[project] = _BY_ROOT[project.root] = _DefaultBranch(project.root)
    _OF_PROJECTS[project].catch_up(asked)
    return _OF_PROJECTS[project].added_to(guard_set(project.rule_set, launch, skills), launch)


def is_asking_git(project: Project) -> bool:
    """Whether `guards_in_force` may still lack some."""
    return _OF_PROJECTS[project].asking is not None


def guards_last_known(root: str, rule_set: RuleSet, launch: Launch | None = None) -> GuardSet:
    """The same for a snapshot, on any thread, without the disk."""
    branch, own = _BY_ROOT.get(root), guard_set(rule_set, launch)
    return branch.added_to(own, launch) if branch else own


def ref_paths(root: str) -> list[str]:
    """One of these changes whenever `HEAD` or a default branch moves, since git replaces a ref by renaming a file."""
    own = git.own_folder(root)
    names = ("packed-refs", "reftable", "refs/heads", "refs/remotes/origin", "refs/remotes/upstream")
    return [f"{own}/HEAD", f"{own}/logs/HEAD", *(f"{git.repository(root) or own}/{name}" for name in names)]


def _gained_guards(root: str) -> list[_Gained]:
    if git.work_tree(root) != root:
        return []
    repository = Git(root)
    names = {ref.commit: ref.name.split("/", 2)[2] for ref in reversed(default_branch_tips(repository.refs()))}
    if not names or names.keys() == {head := repository.head()} or not head:
        return []
    found: list[_Gained] = []
    for tip in repository.newest_of(list(names)):
        if (base := repository.merge_base(head, [tip])) in ("", tip):
            continue
        changes = [one for one in repository.differences([f"{tip} {base}"], ()) if one.path.endswith((".md", ".mdc"))]
        changes = sorted(changes, key=lambda one: _owner_of(one.path) is None)[:_MOST_FILES]
        data = repository.contents(blob for one in changes for blob in (one.before, one.after) if blob)
        had, has = (
            [
                gained
                for one in changes
                if (blob := getattr(one, side))
                for gained in _guards_in(data.get(blob.id, b""), one.path, names[tip], root)
            ]
            for side in ("before", "after")
        )
        old = {one.guard.mark for one in had}
        found += (one for one in has if one.guard.mark not in old)
    return found


def _guards_in(data: bytes, path: str, branch: str, root: str) -> Iterator[_Gained]:
    whole, fault = text_fault(data)
    if fault or "livectx" not in whole.lower():
        return
    (settings, text), owner = read_front_matter(whole), _owner_of(path)
    try:
        lines = lines_in_file(text, whole)
    except PastLimitError:
        return
    is_scoped = bool(settings.globs or owner)
    rule = Rule(
        f"{branch}:{path}",
        path,
        text,
        (),
        path=os.path.join(root, path),
        scope=Scope(os.path.normpath(os.path.join(root, owner or "")), settings.globs) if is_scoped else None,
        scope_words=describe_scope(owner or "", settings.globs) if is_scoped else "",
        clients=settings.clients,
        kind=OF_DEFAULT_BRANCH,
        mark_lines=lines,
    )
    yield from (
        _Gained(one, owner is not None) for one in read_guards([rule]) if isinstance(one, Guard) and one.mark.trigger
    )


def _owner_of(path: str) -> str | None:
    """Return the folder that a rule file is for, which is empty for the root, or None if the file is no rule file."""
    if found := _IN_RULE_FOLDER.fullmatch(path):
        return found["owner"] or ""
    return os.path.dirname(path) if os.path.basename(path) in NATIVE_NAMES else None
