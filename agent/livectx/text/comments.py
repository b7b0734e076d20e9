"""The HTML comments of a Markdown text that stand outside code, and the text without some of them."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from livectx.text.markdown import parse

OPENING, CLOSING = "<!--", "-->"

_PROSE = ("paragraph", "heading", "html_block", "tr")
_BACKTICKS = re.compile(r"`+")
_ESCAPE_CODE_OR_COMMENT = re.compile(rf"\\[\\`<]|`+|{OPENING}")
_ENDS_A_WORD = re.compile(r"[\s.,;:!?)]|\Z")


class Comment(NamedTuple):
    """A comment is known by its offsets in the lines, once they are joined by line feeds."""

    start: int
    end: int
    line: int
    """The number of the line on which it begins, from 0."""
    content: str
    is_closed: bool
    """One that is not closed counts up to the end of its line."""


def find_comments(lines: list[str], wanted: re.Pattern[str]) -> list[Comment]:
    """Return those whose content begins with a match. Raises `PastLimitError` for a text that is too large."""
    text, offsets = "\n".join(lines), [0, *accumulate(len(line) + 1 for line in lines)]
    ranges = ((offsets[node.start], offsets[node.end] - 1) for node in parse(lines).walk() if node.type in _PROSE)
    return [
        Comment(start, end, bisect_right(offsets, start) - 1, _content(text[start:end], is_closed), is_closed)
        for first, last in ranges
        for start, end, is_closed in _comments_between(text, first, last, wanted)
    ]


def without_comments(lines: list[str], comments: Sequence[Comment]) -> tuple[list[str], list[int]]:
    """Return the lines as if the comments had never been written, and for each comment the line that it was in.

    For a comment that had a line to itself, that is the line above, or -1.
    """
    text, kept, places = "\n".join(lines), list[str](), list[int]()
    position, line, is_line_empty = 0, 0, True
    limits = [*(comment.start for comment in comments[1:]), len(text)]
    for comment, limit in zip(comments, limits, strict=False):
        before = text[position : comment.start]
        above, line_feed, own = before.rpartition("\n")
        line += before.count("\n")
        is_line_empty = (is_line_empty or bool(line_feed)) and not own.strip(" \t>")
        rest, ends_line, _ = text[comment.end : limit].partition("\n")
        is_alone = is_line_empty and not rest.strip()
        places.append(line - 1 if is_alone else line)
        position = comment.end
        if is_alone and ends_line:
            before, position = above + line_feed, position + len(rest) + 1
        elif is_line_empty:
            position += len(rest) - len(rest.lstrip())
        elif _ENDS_A_WORD.match(text, position):
            before = before.rstrip(" \t")
        kept.append(before)
    return "".join((*kept, text[position:])).split("\n"), places


def _content(comment: str, is_closed: bool) -> str:
    return comment[len(OPENING) : -len(CLOSING) if is_closed else None]


def _comments_between(text: str, start: int, end: int, wanted: re.Pattern[str]) -> Iterator[tuple[int, int, bool]]:
    """Each search goes on from where the last one ended, which keeps the time linear."""
    if text.find(OPENING, start, end) < 0:
        return
    runs = defaultdict[int, list[int]](list)
    for run in _BACKTICKS.finditer(text, start, end):
        runs[len(run[0])].append(run.end())
    position, closing = start, start
    while found := _ESCAPE_CODE_OR_COMMENT.search(text, position, end):
        position = found.end()
        if found[0][0] == "`":
            ends = runs[len(found[0])]
            position = ends[at] if (at := bisect_right(ends, position)) < len(ends) else position
        elif found[0] == OPENING:
            closing = text.find(CLOSING, position, end) if 0 <= closing < position else closing
            if not wanted.match(text, position):
                position = max(position, closing)
                continue
            is_closed = closing >= 0 and text.find(OPENING, position, closing) < 0
            line_end = -1 if is_closed else text.find("\n", position, end)
            position = closing + len(CLOSING) if is_closed else line_end if line_end >= 0 else end
            yield found.start(), position, is_closed
