"""One pass over a project's rules: what the sources and the clients' loaders read through."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from loguru import logger

from livectx.clients import MARKERS
from livectx.clients.values import Json
from livectx.problems import Problem
from livectx.rules.document import is_generated
from livectx.rules.mirrors import split_mirrors
from livectx.rules.model import MOST_RULES
from livectx.sources import git
from livectx.sources.disk import Content, Disk, Fence, printable, read_settings
from livectx.sources.memo import Memo
from livectx.text.paths import is_within

T = TypeVar("T")


@dataclass(frozen=True)
class Bounds:
    """What the user's configuration says about the rules of one project."""

    allow_outside: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    """The files that livectx writes, which are never read as rules."""
    project_id: str | None = None


class Scan:
    """Reads files for one pass, keeps them inside the project, counts the rules, and collects the problems."""

    def __init__(self, root: str, bounds: Bounds, disk: Disk, memo: Memo) -> None:
        self.root, self.bounds, self.disk, self.memo = root, bounds, disk, memo
        self.commits: dict[str, str] = {}
        """The commit of each followed repository that was read."""
        self._user_home = os.path.expanduser("~")
        # An output that is named like a client's own file is never written over one, so its first line decides.
        self._outputs = [path for path in bounds.outputs if os.path.basename(path) not in MARKERS]
        self._fences: dict[tuple[str, ...], Fence] = {}
        self._personal: set[str] = set()
        self._faults: list[tuple[str, str]] = []
        self._counted: set[str] = set()
        self._is_full = False

    @property
    def problems(self) -> list[Problem]:
        faults = (*self.disk.faults.items(), *self._faults)
        return list(dict.fromkeys(Problem(self.shown(path) or ".", fault) for path, fault in faults))

    @property
    def room(self) -> int:
        """How many more rules the project may have."""
        return max(0, MOST_RULES - len(self._counted))

    def count(self, origin: str) -> None:
        """Count a rule that was not read from a file."""
        self._counted.add(origin)

    def report(self, source: str, fault: str) -> None:
        """Note a problem. `source` is a path, or the origin of a rule that is no file."""
        self._faults.append((source, fault))

    def parsed(self, source: str, text: str, parse: Callable[[str], T], *, reader: str = "") -> T | None:
        """Return what `parse` makes of one rule's text. If it raises, that is a problem of this rule alone.

        The last text that could be parsed then stands in, if there was one since the daemon started.
        `reader` tells apart the clients that each parse the same file.
        """
        failure, good_text = self.memo.recall(("failure", source, reader, text)), ("good text", source, reader)
        if failure is None:
            try:
                result = parse(text)
            except Exception as error:
                logger.opt(exception=error).warning("{} could not be parsed", source)
                self.memo.keep(("failure", source, reader, text), failure := type(error).__name__)
            else:
                self.memo.keep(good_text, text)
                return result
        earlier = self.memo.recall(good_text)
        if earlier is None or earlier == text:
            self.report(source, f"could not be parsed ({failure}); the log says why")
            return None
        self.report(source, f"could not be parsed ({failure}), so its last good text stays in force; the log says why")
        return parse(earlier)

    def read(self, path: str, owner: str | None, importers: tuple[str, ...] = ()) -> Content | None:
        """Read a rule's file. `owner` is the folder whose file it is, or None for the user's own."""
        if path in self._outputs:
            return None
        if path not in self._counted and not self.room:
            if not self._is_full and self.disk.exists(path):
                self._is_full = True
                self.report(path, f"this and later files are past the limit of {MOST_RULES:,} rules")
            return None
        if owner is None:
            self._personal.add(path)
        elif path in self._personal and not importers and owner == os.path.realpath(self._user_home):
            owner = None  # The user's own files are met a second time, as files of the home folder.
        folders = (file.rpartition("/")[0] for file in (*importers, path))
        content = self.disk.read(path, self._fence(owner, folders))
        if content is None or content.real_path in self._outputs or is_generated(content.text):
            return None
        self._counted.add(path)
        return content

    def first_of(self, folder: str, names: Iterable[str]) -> list[str]:
        return list(islice(filter(self.disk.exists, (os.path.join(folder, name) for name in names)), 1))

    def holds_only_mirrors(self, path: str, owner: str) -> bool:
        content = self.read(path, owner)
        copies, rest = self.memo(split_mirrors, content.text if content else "")
        return bool(copies) and not rest.strip()

    def exists(self, path: str) -> bool:
        return self.disk.exists(path)

    def walk(self, folder: str, wanted: Callable[[str], bool], owner: str | None) -> Iterator[str]:
        return self.disk.walk(folder, wanted, self._fence(owner, ()))

    def settings(self, path: str) -> Json:
        content = self.disk.read(path, None, is_settings=True)
        return (content and self.memo(read_settings, path, content.text)) or {}

    def main_work_tree(self, root: str) -> str | None:
        return self.memo(git.main_work_tree, root)

    def shown(self, path: str) -> str:
        return shown_path(path, self.root)

    def _fence(self, owner: str | None, folders: Iterable[str]) -> Fence:
        """A repository may come from anyone, so its files stay inside it. Other files are the user's own.

        `folders` are those of a file and of the files that import it. The innermost repository among them counts.
        """
        if owner is None:
            return None
        if (key := (owner, *folders)) not in self._fences:
            top = self.root if is_within(owner, self.root) else None
            for tree in (git.work_tree(os.path.realpath(folder or "/")) for folder in key):
                if tree and (top is None or is_within(tree, top)):
                    top = tree
            self._fences[key] = (top, *self.bounds.allow_outside) if top else None
        return self._fences[key]


def shown_path(path: str, root: str) -> str:
    """Return a path as the user would write it. It is the same in every worktree, and always valid UTF-8."""
    if is_within(path, root):
        path = path[len(root) :].lstrip("/")
    elif is_within(path, user_home := os.path.expanduser("~")):
        path = "~" + path[len(user_home.rstrip("/")) :]
    return printable(path)
