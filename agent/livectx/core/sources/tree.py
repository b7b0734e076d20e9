"""The folders of a project in which rule files may appear."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

MOST_FOLDERS = 20_000
UNLISTED = frozenset({".git", "node_modules", ".venv"})
"""The folders that `all_files` leaves out."""
_FOLDERS_AT_A_TIME = 100

_SKIPPED = frozenset(
    {"node_modules", "bower_components", "__pycache__", "site-packages", "venv", "vendor", "Pods"}
    | {"build", "dist", "target"}
)
# Another repository, a virtual environment, or a cache that says it is one.
_NOT_OURS = frozenset({".git", "pyvenv.cfg", "CACHEDIR.TAG"})


class Survey(NamedTuple):
    folders: frozenset[str]
    marked: frozenset[str]
    """Those that may hold native or shared files."""
    complete: bool


def is_skipped(name: str) -> bool:
    return name in _SKIPPED or name.startswith(".")


def holds_marker(folder: str, markers: Iterable[str]) -> bool:
    return any(os.access(f"{folder}/{marker}", os.F_OK) for marker in markers)


def all_files(root: str) -> list[str]:
    """Every file under a folder, except those of git and of installed packages."""
    found: list[str] = []
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name not in UNLISTED]
        found += (os.path.join(folder, name) for name in names)
    return found


class Walk:
    """Walks a project, nearest folders first. A file in a skipped folder is found when a session goes there.

    It goes a few folders at a time, so that hooks get their turn on the project's worker in between.
    `before_listing` is called with each folder, so that it can be watched before anything is missed.
    """

    def __init__(
        self,
        root: str,
        markers: frozenset[str],
        excludes: Callable[[str], bool],
        before_listing: Callable[[str], None] = lambda folder: None,
    ) -> None:
        self._root, self._markers, self._excludes, self._before_listing = root, markers, excludes, before_listing
        self._folders, self._marked, self._queue = set[str](), set[str](), deque([root])

    def advance(self) -> Survey | None:
        """Return the survey once the walk is over."""
        for _ in range(_FOLDERS_AT_A_TIME):
            if not self._queue or len(self._folders) >= MOST_FOLDERS:
                return Survey(frozenset(self._folders), frozenset(self._marked), complete=not self._queue)
            if not self._excludes(folder := self._queue.popleft()):
                self._list(folder)
        return None

    def finish(self) -> Survey:
        while (survey := self.advance()) is None:
            pass
        return survey

    def _list(self, folder: str) -> None:
        self._before_listing(folder)
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            return
        if folder != self._root and not _NOT_OURS.isdisjoint(entries):
            return
        self._folders.add(folder)
        if not self._markers.isdisjoint(entries):
            self._marked.add(folder)
        self._queue += (os.path.join(folder, name) for name, inner in entries.items() if inner and not is_skipped(name))
