"""A guard: one usable mark, with the rule that it stands in."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

from livectx.core.clients.actions import Run
from livectx.core.guards.excerpts import Excerpt
from livectx.core.guards.mark_syntax import Mark, command_words
from livectx.core.rules.model import Rule
from livectx.text.measure import digest
from livectx.text.shell.invocations import Invocation

_SETTINGS_FOLDER = re.compile(r"/\.(?:claude|cursor|github|livectx|qwen)(?:/.*)?$")


class Surroundings(Protocol):
    """What guards may ask about the disk and the time. It is their only way to either."""

    root: str
    user_home: str

    def path_in(self, run: Run, word: str) -> str:
        """Return the path that a word of a command names. It is empty if only running the command could tell."""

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

    @cached_property
    def id(self) -> str:
        """It stays the same when the mark moves within its file, and when its block is reworded."""
        return digest(self.origin, str(self.mark), str(self.occurrence))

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
    def programs(self) -> frozenset[str]:
        return frozenset(command.program for command in self.commands.values())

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
    return Invocation(posixpath.basename(program), tuple(arguments))
