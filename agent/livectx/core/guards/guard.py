"""A guard: one usable mark, with the rule that it stands in."""

import posixpath
import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from livectx.core.guards.excerpts import Excerpt
from livectx.core.guards.mark_syntax import Mark, command_words
from livectx.core.rules.model import Kind, Rule
from livectx.plumbing.cached import cached_property
from livectx.text.measure import digest
from livectx.text.shell.invocations import Invocation
from livectx.text.shell.spellings import program_named

OF_DEFAULT_BRANCH = Kind("default branch", is_native=False)
"""A rule that is not in this checkout, and is never sent. Only its guards hold."""
_SETTINGS_FOLDER = re.compile(r"/\.(?:claude|cursor|github|livectx|qwen)(?:/.*)?$")


class Surroundings(Hashable, Protocol):
    """What guards may ask about the disk and the time. It is their only way to either."""

    root: str
    user_home: str

    def path_in(self, folder: str | None, word: str) -> str:
        """Return the path that a word of a command names. It is empty if only running the command could tell."""

    def in_project(self, path: str) -> str | None:
        """Return a path of any of the repository's work trees as it is in the project, and None for any other path."""

    def work_tree_of(self, path: str) -> str | None: ...

    def branch_at(self, path: str) -> str:
        """Return the branch of the work tree around a path. It is empty if there is none."""

    def is_ignored(self, path: str) -> bool:
        """Whether git ignores it."""

    def signature_of(self, path: str) -> object:
        """Return a value that changes whenever the file does."""

    def text_of(self, path: str) -> str | None:
        """Return what a file holds: an empty text if there is no file, and None if it cannot be told."""

    def is_late(self) -> bool:
        """Whether the time for this decision has run out."""


@dataclass(frozen=True, eq=False)
class Guard:
    """A guard is a mark on a block that says which tool calls the block concerns."""

    rule: Rule
    line: int
    mark: Mark
    block: int
    """The position of its block in `rule.marked`."""
    occurrence: int = 1
    """Which of its rule's marks with these same words it is."""

    @property
    def origin(self) -> str:
        return self.rule.origin

    @property
    def branch(self) -> str:
        """The default branch, for a guard that only that has. Its origin is as git would name the file there."""
        return self.origin.partition(":")[0] if self.rule.kind is OF_DEFAULT_BRANCH else ""

    @cached_property
    def id(self) -> str:
        """It stays the same when the mark moves within its file, when its block is reworded, and on every branch."""
        return digest(self.origin.removeprefix(f"{self.branch}:"), str(self.mark), str(self.occurrence))

    @cached_property
    def wording_id(self) -> str:
        """It is the same for copies of the marked block in other files, and changes with the block's words."""
        return digest(str(self.mark), self.rule.marked.blocks[self.block].body)

    @cached_property
    def excerpt(self) -> Excerpt:
        return Excerpt(self.rule.item.with_blocks(self.rule.marked.blocks), self.block)

    @cached_property
    def commands(self) -> dict[str, Invocation]:
        """Those that its trigger names, by their words in the mark."""
        return {words: invocation_of(words) for words in self.mark.patterns} if self.mark.trigger == "run" else {}

    @cached_property
    def is_narrowed(self) -> bool:
        """For `require`: whether only some edits count."""
        return bool(self.mark.places or self.rule.scope)

    @cached_property
    def requirement(self) -> str:
        """For `require`: it is the same for guards that the same runs and edits concern."""
        return "\n".join((*self.mark.required, *((self.origin, *self.mark.places) if self.is_narrowed else ())))

    @cached_property
    def folder(self) -> str | None:
        """The folder that its file is for, such as `web` for `web/.claude/CLAUDE.md`."""
        if self.rule.personal or not self.rule.path:
            return None
        above = posixpath.dirname(self.rule.path)
        return self.rule.scope.folder if self.rule.scope else _SETTINGS_FOLDER.sub("", above)


@lru_cache(maxsize=4096)
def invocation_of(command: str) -> Invocation:
    """Read a command of a mark that has been parsed."""
    program, *arguments = command_words(command)
    return Invocation(program_named(program), tuple(arguments))
