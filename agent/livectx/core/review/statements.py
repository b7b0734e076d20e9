"""What a text says, in a form that formatters leave alone, and what a change does to that. Pure.

A *statement* is a sentence, a heading, a table row, a mark, or a line of code or of front matter, without its spaces,
emphasis and bullet. None stands for a file that is not there.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from livectx.text.measure import digest

_LITERAL = re.compile(
    r"(\A---\n.*?\n---$|^[ \t]*(?:```|~~~).*?(?:^[ \t]*(?:```|~~~)|\Z)|<!--.*?(?:-->|\Z))", re.DOTALL | re.MULTILINE
)
_LINE_START = re.compile(r"^[ \t>]*+(?:(?:[-*+]|\d+[.)])[ \t]|$)|^[ \t|:=*_-]+$|^(?:#+|(?=.*\|))(.*)$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=\S)\.(?:\s|(?=\0)|\Z)|(?<=[.!?])\s|\0")
_FORMATTING = str.maketrans("", "", "*_\\|>\"'")
_QUOTES = str.maketrans("", "", "\"'")


class StatementChange(NamedTuple):
    """The statements that one commit or edit adds to a file, and those that it removes."""

    name: str = ""
    """The file's path from the project's root, which is the same in every worktree."""
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    commit: str = ""
    time: float = 0.0
    is_in_head: bool = False
    """Whether it is part of what is checked out, or of a merge that is under way."""
    is_assistants: bool = False
    before: str | None = None
    """The text before an assistant's edit, which no commit may have."""


def change_between(name: str, before: str | None, after: str | None) -> StatementChange:
    """A change that adds and removes no statement is known by the order or the exact text that it leaves."""
    added, removed = statements(after) - statements(before), statements(before) - statements(after)
    if not (added or removed):
        added = frozenset([one for one in _fingerprints(after) if one not in _fingerprints(before)][:1])
    return StatementChange(name, added, removed)


def together(changes: Iterable[StatementChange]) -> StatementChange:
    listed = list(changes)
    added, removed = (one.added for one in listed), (one.removed for one in listed)
    return StatementChange("", frozenset[str]().union(*added), frozenset[str]().union(*removed))


def statements(*texts: str | None) -> frozenset[str]:
    return frozenset[str]().union(*(_in_order(text) for text in texts))


def traces(*texts: str | None) -> frozenset[str]:
    """Return all that a change may have added to these texts: their statements and their fingerprints."""
    return statements(*texts).union(*map(_fingerprints, texts))


def _fingerprints(text: str | None) -> tuple[str, ...]:
    return () if text is None else (f"\0{digest(*_in_order(text))}", f"\0{digest('exactly', text.strip())}")


@lru_cache(maxsize=64)
def _in_order(text: str | None) -> tuple[str, ...]:
    if text is None:
        return ()
    found: list[str] = []
    for at, part in enumerate(_LITERAL.split(text)):
        if at % 2:
            found += (line.strip().removeprefix("- ") for line in part.translate(_QUOTES).strip("-`~ \t").split("\n"))
        else:
            found += _SENTENCE_END.split(_LINE_START.sub("\0\\1\0", part).translate(_FORMATTING))
    # An empty file counts, since it can hide another one from a client.
    return tuple(filter(None, ("".join(one.split()) for one in found))) or ("\0empty",)
