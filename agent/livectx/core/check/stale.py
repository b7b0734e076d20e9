"""Rules that have gone stale: they name what git once had, and what is there no longer."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from livectx.core.check.past_files import MOST_COMMITS, PastFiles
from livectx.core.check.past_tasks import PastTasks
from livectx.core.git import work_tree
from livectx.core.git.commands import Git, GitError
from livectx.core.rules.model import Rule
from livectx.core.rules.references import Reference, base_folders, is_of_project, possible_paths, references_in
from livectx.text.paths import is_within

_COMMIT_DIGITS = 7


class Stale(NamedTuple):
    origin: str
    line: int
    message: str


class Staleness(NamedTuple):
    findings: list[Stale]
    caveat: str = ""
    """A sentence for the user that says why there may be more than was found."""


def find_stale(root: str, rules: Iterable[Rule], is_asked_for: Callable[[str], bool] = lambda path: True) -> Staleness:
    """Only the project's own rules are judged. Outside a git repository, nothing is found."""
    own = {rule.real_path or rule.path: rule for rule in rules if is_of_project(rule, root)}
    if not (own and (top := work_tree(root))):
        return Staleness([])
    try:
        past = PastFiles(Git(top))
        judged = (rule for rule in own.values() if is_asked_for(rule.path or ""))
        return Staleness(_Judge(root, past).findings(judged), _caveat(past))
    except (GitError, OSError) as error:
        return Staleness([], f"Stale rules were not looked for: {error}")


def _caveat(past: PastFiles) -> str:
    if past.git.is_shallow():
        return "This clone is shallow, so stale rules may be missed. `git fetch --unshallow` gets the whole history."
    if past.lacks_trees:
        return "This clone is treeless, so stale rules may be missed."
    if len(past.commits) == MOST_COMMITS:
        return f"Stale rules were looked for in the last {MOST_COMMITS:,} commits only."
    return ""


def _references_in_file(rule: Rule) -> list[Reference]:
    """A rule's text is not all of its file, and only the file can tell the line."""
    names = {one.name for one in references_in(rule.text)}
    try:
        text = Path(rule.path or "").read_text(encoding="utf-8-sig", errors="replace") if names else ""
    except OSError:
        return []
    return [one for one in references_in(text) if one.name in names]


class _Fault(NamedTuple):
    path: str
    """What git once tracked. If git ignores it today, it may be generated, and the fault is none."""
    message: str


class _Judge:
    def __init__(self, root: str, past: PastFiles) -> None:
        self._root, self._top, self._past, self._tasks = root, past.git.work_tree, past, PastTasks(past)

    def findings(self, rules: Iterable[Rule]) -> list[Stale]:
        named = ((rule, reference) for rule in rules for reference in _references_in_file(rule))
        faults = [(rule.origin, one.line, fault) for rule, one in named if (fault := self._fault(rule, one))]
        ignored = self._past.ignored({fault.path for _, _, fault in faults})
        return sorted({Stale(origin, line, one.message) for origin, line, one in faults if one.path not in ignored})

    def _fault(self, rule: Rule, reference: Reference) -> _Fault | None:
        bases = base_folders(rule, self._root)
        if reference.is_path:
            meanings = [self._in_git(one) for one in possible_paths(reference, bases) if is_within(one, self._top)]
            return self._fault_of_path(rule, reference, meanings) if meanings else None
        if removed := self._tasks.removal_of(reference, [self._in_git(base) for base in bases]):
            what = "script" if reference.kind == "script" else "make target"
            message = f"the {what} `{reference.name}` was removed from `{removed.file}` {_when(removed.commit)}"
            return _Fault(removed.file, message)
        return None

    def _fault_of_path(self, rule: Rule, reference: Reference, meanings: list[str]) -> _Fault | None:
        past, name, is_link = self._past, reference.name.lstrip("/"), reference.kind == "link"
        if is_link and (meanings[0] in past.present or past.was_there(meanings[0])):
            # A link counts from its own file, unless it has never led anywhere from there.
            meanings = meanings[:1]
        if any(path in past.present or not path for path in meanings):
            return None
        tail = os.path.normpath(name)
        for path in meanings:
            # A rule often leaves out the start of a path.
            namesakes = [] if is_link else past.namesakes(tail, path.removesuffix(tail).rstrip("/"))
            if spelt := past.in_other_case(path):
                return None if namesakes else _Fault(path, f"`{name}` is there only as `{_like(name, spelt)}`")
            if past.was_there(path):
                is_on_disk = any(os.path.lexists(f"{self._top}/{one}") for one in meanings)
                is_meant = not is_on_disk and (not namesakes or self._meant_old_place(rule, tail, path, namesakes))
                return self._gone(name, path) if is_meant else None
        if is_link or "/" not in tail or past.namesakes(tail, ""):
            return None
        # Only the rule's age can show that it meant a longer path, such as one in some package.
        longer = past.last_removed_namesake(tail, self._in_git(rule.scope.folder if rule.scope else self._root))
        return self._gone(name, longer) if longer and self._was_named_before(rule, tail, longer) else None

    def _gone(self, name: str, path: str) -> _Fault:
        commit, moved_to = self._past.fate_of(path)
        fate = f"moved to `{_like(name, moved_to)}`" if moved_to else "was removed"
        return _Fault(path, f"`{name}` {fate} {_when(commit)}")

    def _meant_old_place(self, rule: Rule, name: str, path: str, namesakes: list[str]) -> bool:
        """After a move of `src/a.ts` to `web/src/a.ts`, a rule about `web` is right to say `src/a.ts`."""
        if "/" not in name or namesakes != [self._past.fate_of(path).moved_to]:
            return False
        folder = os.path.basename(namesakes[0].removesuffix(f"/{name}"))
        return not (f"{folder}/" in rule.text or f"{folder}`" in rule.text) and self._was_named_before(rule, name, path)

    def _was_named_before(self, rule: Rule, name: str, path: str) -> bool:
        """Whether the rule had the name while the path was still there."""
        return name in self._past.text_before(self._past.removed_by[path], self._in_git(rule.real_path or ""))

    def _in_git(self, path: str) -> str:
        return path.removeprefix(self._top).lstrip("/")


def _like(name: str, path: str) -> str:
    return f"{path}/" if name.endswith("/") else path


def _when(commit: str) -> str:
    return f"in {commit[:_COMMIT_DIGITS]}" if commit else "in a change that is not committed yet"
