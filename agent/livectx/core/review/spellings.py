"""Where a file system ignores letter case, git may know a file by another name than the one by which it was read."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from livectx.core.git.commands import Blob, Difference, Git
from livectx.plumbing.grouping import grouped


def folded(path: str) -> str:
    """Return the same for all the spellings that some file system takes alike."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).casefold())


class Spellings:
    """Asks git about files under all their names, and answers with the names that were asked about."""

    def __init__(self, git: Git) -> None:
        self._git, self._others = git, dict[str, list[str]]()

    def find(self, paths: Sequence[str], commit: str) -> None:
        """Look for their other names in the index and in that commit."""
        by_folded = grouped(self._git.names_like(paths, commit), folded)
        for path in paths:
            others = (name for name in by_folded.get(folded(path), ()) if name != path)
            self._others[path] = [name for name in others if not self._are_two_files(name, path)]

    def of(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """Return each name that git may have for those paths, with the paths that it stands for."""
        found: dict[str, list[str]] = {}
        for path in paths:
            for name in (path, *self._others.get(path, ())):
                found.setdefault(name, []).append(path)
        return found

    def differences(self, commits: Iterable[str], paths: Sequence[str]) -> Iterator[Difference]:
        names = self.of(paths)
        for one in self._git.differences(commits, [*names]):
            yield from (one._replace(path=path) for path in names.get(one.path, ()))

    def tree(self, commit: str, paths: Sequence[str]) -> dict[str, Blob | None]:
        names = self.of(paths)
        found = self._git.tree(commit, [*names])
        return {path: blob for name, blob in found.items() for path in names.get(name, ())} | found

    def _are_two_files(self, one: str, other: str) -> bool:
        try:
            return not os.path.samestat(*(os.lstat(f"{self._git.work_tree}/{name}") for name in (one, other)))
        except OSError:
            return False
