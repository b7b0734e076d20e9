"""What git knows of the files that a work tree has, and of those that it once had.

A stale finding needs git's evidence, since a false one costs more than a missed one: what git never had, or ignores
today, is none. A name that is still the end of some path is reported only if the file moved to that one place after
the rule was written.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from livectx.core.git.commands import Git, GitError, Removal
from livectx.plumbing.cached import cached_property
from livectx.plumbing.grouping import grouped

MOST_COMMITS = 20_000
UNCOMMITTED = ""
"""In place of a commit, for a change that is only on the disk or in the index."""

_SIMILAR, _IDENTICAL = 50, 100


class Fate(NamedTuple):
    """What became of a file or folder that is gone."""

    commit: str
    moved_to: str = ""
    """Where it is today, after however many moves. The commit is then that of the last."""


class _ByLastName:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = grouped(paths, posixpath.basename)

    def ending_in(self, name: str, folder: str) -> list[str]:
        paths = self._paths.get(posixpath.basename(name), ())
        return [path for path in paths if path.endswith(f"/{name}") and path.startswith(folder and f"{folder}/")]


class PastFiles:
    """It asks git each thing when it is first needed. Paths count from the work tree, and folders are paths too."""

    def __init__(self, git: Git) -> None:
        self.git, self.head = git, git.head()
        self.tracked, untracked = git.files()
        self.files = self.tracked | untracked
        self.present = {path for file in self.files for path in _with_folders(file)}
        self._removals: dict[str, list[Removal]] = {}
        self._texts: dict[tuple[str, str], str] = {}

    @cached_property
    def lacks_trees(self) -> bool:
        return self.git.remotes()[2]

    @cached_property
    def commits(self) -> list[str]:
        """The newest first. A merge only repeats what its branch did."""
        if not self.head or self.lacks_trees:
            return []
        return list(self.git.commits([self.head], (), "--no-merges", "--date-order", f"--max-count={MOST_COMMITS}"))

    def in_other_case(self, path: str) -> str | None:
        return self._by_lower_case.get(path.lower())

    def namesakes(self, name: str, folder: str) -> list[str]:
        """Return the paths of today that are below a folder and end in a relative path."""
        return self._present_by_name.ending_in(name, folder)

    def last_removed_namesake(self, name: str, folder: str) -> str | None:
        return next(filter(self.was_there, self._removed_by_name.ending_in(name, folder)), None)

    def ignored(self, paths: Collection[str]) -> set[str]:
        """git knows a folder that is gone only by a file in it, and refuses to say what is behind a link."""
        top = self.git.work_tree
        linked = {path for path in paths if any(os.path.islink(f"{top}/{one}") for one in _with_folders(path))}
        found = self.git.ignored(one for path in paths if path not in linked for one in (path, f"{path}/file"))
        return linked | {path for path in paths if path in found or f"{path}/file" in found}

    def was_there(self, path: str) -> bool:
        """Below a submodule or a link, this repository cannot tell what is there."""
        return path in self.removed_by and not any(above in self.files for above in _with_folders(path))

    def fate_of(self, path: str) -> Fate:
        """The path must be one that was there, and is gone."""
        seen = {path}
        while True:
            commit = self.removed_by[path]
            path = _destination(path, self._removals_in(commit))
            if path in self.present:
                return Fate(commit, path)
            if path in seen or path not in self.removed_by:
                return Fate(commit)
            seen.add(path)

    def text_before(self, commit: str, path: str) -> str:
        """It is empty if there was no such file, or a partial clone lacks it."""
        if (commit, path) not in self._texts:
            blob = self.git.tree(f"{commit}^" if commit else self.head, [path]).get(path)
            data = self.git.contents([blob]).get(blob.id, b"") if blob else b""
            self._texts[commit, path] = data.decode("utf-8-sig", "replace")
        return self._texts[commit, path]

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {path.lower(): path for file in sorted(self.tracked) for path in _with_folders(file)}

    @cached_property
    def _present_by_name(self) -> _ByLastName:
        return _ByLastName(self.present)

    @cached_property
    def _removed_by_name(self) -> _ByLastName:
        return _ByLastName(self.removed_by)

    @cached_property
    def _gone_since_head(self) -> list[str]:
        return [path for path in self.git.tree(self.head, []) if path not in self.files] if self.head else []

    @cached_property
    def removed_by(self) -> dict[str, str]:
        """The last commit that removed each file, or a file of each folder. The latest come first."""
        found = {path: UNCOMMITTED for file in self._gone_since_head for path in _with_folders(file)}
        for removal in self.git.removals(self.commits):
            for path in _with_folders(removal.path):
                found.setdefault(path, removal.commit)
        return found

    def _removals_in(self, commit: str) -> list[Removal]:
        if commit not in self._removals:
            if commit == UNCOMMITTED:
                staged = {one.path: one.moved_to for one in _with_moves(self.git.staged_removals)}
                found = [Removal(commit, path, staged.get(path, "")) for path in self._gone_since_head]
            else:
                found = _with_moves(lambda similarity: self.git.removals([commit], similarity))
            self._removals[commit] = found
        return self._removals[commit]


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _with_moves(removals: Callable[[int], Iterable[Removal]]) -> list[Removal]:
    try:
        return list(removals(_SIMILAR))
    except GitError:
        # A partial clone lacks the old texts, and can still tell a file that moved unchanged.
        return list(removals(_IDENTICAL))


def _destination(path: str, removals: Iterable[Removal]) -> str:
    """A folder has moved to where most of its files went under their old names. Return nothing for a deletion."""
    places = Counter[str]()
    for removal in (one for one in removals if f"{one.path}/".startswith(f"{path}/")):
        rest = removal.path[len(path) :]
        places[removal.moved_to.removesuffix(rest) if removal.moved_to.endswith(rest) else ""] += 1
    return next((place for place, count in places.items() if 2 * count > places.total()), "")
