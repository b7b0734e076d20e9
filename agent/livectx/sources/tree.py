"""The folders of a project in which rule files may appear."""

import os
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from livectx.clients import MARKERS

MOST_FOLDERS = 20_000

_SKIPPED = frozenset(
    {"node_modules", "bower_components", "__pycache__", "site-packages", "venv", "vendor", "Pods"}
    | {"build", "dist", "target"}
)
# Another repository, a virtual environment, or a cache that says it is one.
_NOT_OURS = frozenset({".git", "pyvenv.cfg", "CACHEDIR.TAG"})


class Survey(NamedTuple):
    folders: frozenset[str]
    marked: frozenset[str]
    """Those that may hold native files."""
    complete: bool


def is_skipped(name: str) -> bool:
    return name in _SKIPPED or name.startswith(".")


def holds_marker(folder: str) -> bool:
    return any(os.access(f"{folder}/{marker}", os.F_OK) for marker in MARKERS)


def all_files(root: str) -> list[str]:
    """Every file under a folder, except those of git and of installed packages."""
    found: list[str] = []
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name not in (".git", "node_modules", ".venv")]
        found += (os.path.join(folder, name) for name in names)
    return found


def survey(root: str, excludes: Callable[[str], bool]) -> Survey:
    """Walk a project, nearest folders first. A file in a skipped folder is found when a session goes there."""
    folders, marked, queue = set[str](), set[str](), deque([root])
    while queue and len(folders) < MOST_FOLDERS:
        folder = queue.popleft()
        if excludes(folder):
            continue
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            continue
        if folder != root and not _NOT_OURS.isdisjoint(entries):
            continue
        folders.add(folder)
        if not MARKERS.isdisjoint(entries):
            marked.add(folder)
        queue += (os.path.join(folder, name) for name, inner in entries.items() if inner and not is_skipped(name))
    return Survey(frozenset(folders), frozenset(marked), complete=not queue)
