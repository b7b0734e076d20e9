"""Rules that have gone stale: they name what git once had, and what is there no longer."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from livectx.core.project.past_files import PastFiles, with_folders
from livectx.core.project.past_tasks import PastTasks
from livectx.core.review.git_commands import Git, GitError
from livectx.core.rules.model import Rule
from livectx.core.rules.references import Reference, base_folders, is_of_project, possible_paths, references_in
from livectx.core.sources.git import work_tree
from livectx.text.paths import is_within

_COMMIT_DIGITS = 7


class Stale(NamedTuple):
    origin: str
    line: int
    message: str


class Staleness(NamedTuple):
    findings: list[Stale]
    is_shallow: bool
    """Whether the clone lacks part of its history, so that there may be more than was found."""


def find_stale(root: str, rules: Iterable[Rule]) -> Staleness:
    """Only the project's own rules are judged. Where git has nothing to say, nothing is found."""
    top = work_tree(root)
    own = {rule.real_path: rule for rule in rules if is_of_project(rule, root)}
    named = [(rule, one) for rule in own.values() for one in _references_in_file(rule)] if top else []
    if not (top and named):
        return Staleness([], is_shallow=False)
    try:
        past = PastFiles(Git(top))
        judge = _Judge(root, past)
        found = {Stale(rule.origin, one.line, message) for rule, one in named if (message := judge.fault(rule, one))}
        return Staleness(sorted(found), past.git.is_shallow() or past.lacks_trees)
    except (GitError, subprocess.TimeoutExpired, OSError):
        return Staleness([], is_shallow=False)


def _references_in_file(rule: Rule) -> list[Reference]:
    """A rule's text is not all of its file, and only the file can tell the line."""
    names = {one.name for one in references_in(rule.text)}
    try:
        text = Path(rule.path or "").read_text(encoding="utf-8-sig", errors="replace") if names else ""
    except OSError:
        return []
    return [one for one in references_in(text) if one.name in names]


class _Judge:
    def __init__(self, root: str, past: PastFiles) -> None:
        self._root, self._top, self._past, self._tasks = root, past.git.work_tree, past, PastTasks(past)

    def fault(self, rule: Rule, reference: Reference) -> str | None:
        bases = base_folders(rule, self._root)
        if reference.kind in ("path", "link"):
            return self._fault_of_path(rule, reference, possible_paths(reference, bases))
        if removed := self._tasks.removal_of(reference, [self._in_git(base) for base in bases]):
            what = "script" if reference.kind == "script" else "make target"
            return f"the {what} `{reference.name}` was removed from `{removed.file}` {_when(removed.commit)}"
        return None

    def _fault_of_path(self, rule: Rule, reference: Reference, meanings: list[str]) -> str | None:
        past, name = self._past, reference.name
        paths = [self._in_git(path) for path in meanings if is_within(path, self._top)]
        if any(path in past.present or not path for path in paths):
            return None
        slash = "/" if name.endswith("/") else ""
        for path in paths:
            other_case = past.in_other_case(path)
            # Where letter case does not count, the disk has a file under any spelling.
            if not other_case and (not past.was_there(path) or any(map(os.path.lexists, meanings))):
                continue
            tail = os.path.normpath(name)
            namesakes = [] if reference.kind == "link" else past.namesakes(tail, path.removesuffix(tail).rstrip("/"))
            if len(namesakes) > 1 or self._is_ignored(path):
                return None
            if other_case:
                return None if namesakes else f"`{name}` is there only as `{other_case}{slash}`"
            commit, moved_to = past.fate_of(path)
            if namesakes and not (namesakes == [moved_to] and self._meant_old_place(rule, tail, commit, moved_to)):
                return None
            return f"`{name}` {f'moved to `{moved_to}{slash}`' if moved_to else 'was removed'} {_when(commit)}"
        return None

    def _meant_old_place(self, rule: Rule, name: str, commit: str, moved_to: str) -> bool:
        """After a move of `src/a.ts` to `web/src/a.ts`, a rule about `web` is right to say `src/a.ts`."""
        new_folder = os.path.basename(moved_to.removesuffix(f"/{name}"))
        if "/" not in name or f"{new_folder}/" in rule.text or f"{new_folder}`" in rule.text:
            return False
        return name in self._past.text_before(commit, self._in_git(rule.real_path or ""))

    def _is_ignored(self, path: str) -> bool:
        """git refuses to say what is behind a link, and a pattern for folders needs the slash."""
        is_behind_link = any(os.path.islink(f"{self._top}/{above}") for above in with_folders(path))
        return is_behind_link or bool(self._past.git.ignored([path, f"{path}/"]))

    def _in_git(self, path: str) -> str:
        return path.removeprefix(self._top).lstrip("/")


def _when(commit: str) -> str:
    return f"in {commit[:_COMMIT_DIGITS]}" if commit else "in a change that is not committed yet"
