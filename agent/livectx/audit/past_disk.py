"""What guards may ask about the disk, answered for a session of the past."""

import os
import subprocess
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, cast

from livectx.core.clients.mentions import PathFinder
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.git.commands import Git, GitError
from livectx.text.paths import is_within

T = TypeVar("T")

_MOST_KEPT = 4096


class PastFinder(PathFinder):
    """Gives the paths of a session's own worktree as those of the project that is audited."""

    def __init__(self, cwd: str, root: str, tree: str) -> None:
        self._tree = tree
        super().__init__(cwd, root, _moved(_real_path(cwd), tree, root))

    def real_path(self, path: str) -> str:
        return _moved(_real_path(path), self._tree, self.root)

    def look_up(self, lookup: Callable[[str], T], path: str) -> T | None:
        return cast("T", _looked_up(lookup, path))


class IgnoredPaths:
    """Asks one git process about all paths. Today's ignore files stand in for those of the time."""

    def __init__(self, root: str) -> None:
        self._git, self.includes = Git(root), lru_cache(_MOST_KEPT)(self._ask)
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._process:
            self._process.communicate()
        self._process = None

    def _ask(self, path: str) -> bool:
        if not os.path.exists(f"{self._git.work_tree}/.git"):
            return False
        try:
            process = self._process = self._process or self._git.start_ignore_checker()
            assert process.stdin
            assert process.stdout
            process.stdin.write(os.fsencode(path) + b"\0")
            answer = b""
            while answer.count(b"\0") < 4 and (more := process.stdout.read(4096)):
                answer += more
            _, _, pattern, _, _ = answer.split(b"\0")
        except (GitError, OSError, ValueError):
            # git gives up at a path in a submodule or behind a link.
            self.close()
            return False
        return pattern[:1] not in (b"", b"!")


class PastSurroundings(DiskSurroundings):
    """Today's disk says nothing of what a file held then, or which branch was checked out."""

    def __init__(self, root: str, tree: str, ignored: IgnoredPaths) -> None:
        super().__init__(root, PastFinder(root, root, tree))
        self.tree, self.branch, self._ignored = tree, "", ignored
        self._in_project = lru_cache(_MOST_KEPT)(super().in_project)

    def in_project(self, path: str) -> str | None:
        return self._in_project(path)

    def branch_at(self, path: str) -> str:
        return self.branch

    def is_ignored(self, path: str) -> bool:
        return self._ignored.includes(path)

    def signature_of(self, path: str) -> object:
        return None

    def text_of(self, path: str) -> str | None:
        return ""

    def is_late(self) -> bool:
        return False


@lru_cache(_MOST_KEPT)
def _looked_up(lookup: Callable[[str], object], path: str) -> object:
    return lookup(path)


@lru_cache(_MOST_KEPT)
def _real_path(path: str) -> str:
    return path if "\0" in path else os.path.realpath(path)


def _moved(path: str, tree: str, root: str) -> str:
    is_moved = is_within(path, tree) and not (is_within(root, tree) and is_within(path, root))
    return root + path[len(tree) :] if is_moved else path
