"""The disk and the clock, as guards ask for them."""

import os
import time
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from livectx.core import git
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.tools import path_in
from livectx.core.git.commands import Git, GitError
from livectx.core.guards.expressions import MOST_TEXT_BYTES
from livectx.core.sources.disk import look
from livectx.text.paths import is_within

DECISION_SECONDS = 0.3
_GIT_SECONDS = 0.3
# A session edits the same files again and again, and asking git takes a process.
_IGNORED_FOR_SECONDS = 30
_ON_BRANCH = "ref: refs/heads/"

# The paths of a call have their links resolved, and on some systems `/home` is a link.
_real_home = cache(os.path.realpath)


class DiskSurroundings:
    """Serves the decision on one event, which may take `DECISION_SECONDS` of processor time once it asks."""

    def __init__(self, root: str, finder: PathFinder) -> None:
        self.root, self.user_home = root, _real_home(os.path.expanduser("~"))
        self._finder = finder
        self._began: tuple[float, float] | None = None
        self._trees: dict[str, str | None] = {}

    def path_in(self, folder: str | None, word: str) -> str:
        return path_in(folder, word, self._finder)

    def in_project(self, path: str) -> str | None:
        tree, own_tree = self.work_tree_of(path), self.work_tree_of(self.root)
        if tree is None or own_tree is None or tree == own_tree:
            return path if is_within(path, self.root) else None
        repository, own = self._finder.look_up(git.repository, tree) or "", git.repository(own_tree) or own_tree
        if repository == own:
            return own_tree + path.removeprefix(tree)
        # git keeps a submodule's repository inside that of the project.
        return path if is_within(path, self.root) and is_within(repository, own) else None

    def work_tree_of(self, path: str) -> str | None:
        if path not in self._trees:
            self._trees[path] = self._finder.look_up(git.work_tree, path)
        return self._trees[path]

    def branch_at(self, path: str) -> str:
        head = (tree := self.work_tree_of(path)) and self._finder.look_up(_head_of, tree)
        return head.removeprefix(_ON_BRANCH) if head and head.startswith(_ON_BRANCH) else ""

    def is_ignored(self, path: str) -> bool:
        tree = self.work_tree_of(path)
        return bool(tree) and _is_ignored(tree or "", path, time.monotonic() // _IGNORED_FOR_SECONDS)

    def signature_of(self, path: str) -> object:
        return self._finder.look_up(look, path)

    def text_of(self, path: str) -> str | None:
        if not self._finder.is_file(path):
            return ""
        with suppress(OSError):
            if os.path.getsize(path) <= MOST_TEXT_BYTES:
                return Path(path).read_text(encoding="utf-8-sig", errors="replace")
        return None

    def is_late(self) -> bool:
        """The thread's own time counts, so that a busy machine does not change what is decided.

        Reading it takes a system call, so the ordinary clock, which is never behind it, is asked first.
        """
        self._began = clock, own = self._began or (time.monotonic(), time.thread_time())
        return time.monotonic() - clock > DECISION_SECONDS and time.thread_time() - own > DECISION_SECONDS


def _head_of(tree: str) -> str:
    return git.first_line(os.path.join(git.own_folder(tree), "HEAD"))


@lru_cache(maxsize=1024)
def _is_ignored(tree: str, path: str, period: float) -> bool:
    try:
        return Git(tree, _GIT_SECONDS).is_ignored(path)
    except GitError:
        return False
