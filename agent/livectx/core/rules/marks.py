"""The marks in a rule's Markdown: where they stand, the block that each belongs to, and the text without them."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from livectx.text.blocks import Block, blocks_with_lines
from livectx.text.comments import CLOSING, Comment, find_comments, without_comments
from livectx.text.markdown import parse, split_lines

MOST_MARKS = 1000
"""In a project. No more than one past this are read from a rule."""
MOST_CHARACTERS = 1000

# A mirror has comments of its own that begin with the same word.
_NAME = r"-*\s*livectx(?!:(?:begin|end)\b| mirror;)"
_STRENGTH = r"(?:remind|interrupt|ask|deny|require|repeat)\b"
_OPENING = re.compile(rf"{_NAME}(?:\s*(:)|\s+(?={_STRENGTH}))", re.IGNORECASE)
# Editors, formatters and web pages turn the opening of a comment into all of these.
_ATTEMPT = re.compile(rf"(?:<|&lt;)[ \\!\u2013\u2014-]{{0,8}}livectx\s{{0,3}}:?\s{{0,3}}{_STRENGTH}", re.IGNORECASE)
_MAY_HOLD_MARK = re.compile(f"<!--{_NAME}|{_ATTEMPT.pattern}", re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<!`)(`++).{1,2000}?(?<!`)\1(?!`)")
_MOST_BACKTICKS = 200
_STRAY_BACKTICK = "stands after a backtick or a `<!--` that is not closed"
_HIDDEN_BY = {
    "fence": "stands in a code fence that is not closed",
    "code_block": "is indented so far that Markdown takes it for code",
    "html_block": "stands in another comment, or below one that is not closed",
}
_WHOLE_MARK = re.compile(rf" ?<!--\s?livectx:[^\n]{{0,{MOST_CHARACTERS}}}?{CLOSING}", re.IGNORECASE)


class PlacedMark(NamedTuple):
    """A mark as it stands in a text. It has either `words` and a `block`, or a `fault`."""

    line: int
    """From 1."""
    words: str = ""
    """What follows `livectx:`. `guards/mark_syntax.py` reads them."""
    block: int = 0
    """The position of its block among the text's."""
    fault: str = ""


class MarkedText(NamedTuple):
    """The marks of a text, and the blocks that it has without them."""

    marks: tuple[PlacedMark, ...] = ()
    blocks: tuple[Block, ...] = ()


def without_marks(text: str) -> str:
    """Return the text as it is sent. One that has no marks comes back as it is."""
    if not _MAY_HOLD_MARK.search(text):
        return text
    comments, lines, _ = _stripped(text)
    return "\n".join(lines) if comments else text


def without_marks_in_part(part: str) -> str:
    """The same for some lines of a text, such as those of an edit. Their indentation does not make them code."""
    return _WHOLE_MARK.sub("", part)


def read_marks(text: str) -> MarkedText:
    """Raises `PastLimitError` for a text that is too large."""
    return _read_marks(text) if _MAY_HOLD_MARK.search(text) else MarkedText()


def lines_in_file(text: str, whole_file: str) -> tuple[int, ...]:
    """Return the line of each mark in a file, of which `text` is the part without front matter and mirrors."""
    if not (marks := read_marks(text).marks):
        return ()
    own, whole, found = split_lines(text), split_lines(whole_file), dict[int, int]()
    at = len(whole)
    # Front matter comes first, and a mirror has no marks, so it is safe to pair the lines from the end.
    for number in range(len(own), 0, -1):
        if "<!--" in own[number - 1] or _ATTEMPT.search(own[number - 1]):
            at = next((earlier for earlier in range(at - 1, -1, -1) if whole[earlier] == own[number - 1]), 0)
            found[number] = at + 1
    return tuple(found[placed.line] for placed in marks)


# Each client asks for all of its files in turn.
@lru_cache(maxsize=64)
def _stripped(text: str) -> tuple[list[Comment], list[str], list[int]]:
    lines = split_lines(text)
    comments = find_comments(lines, _OPENING)
    return comments, *without_comments(lines, comments)


@lru_cache(maxsize=64)
def _read_marks(text: str) -> MarkedText:
    comments, lines, places = _stripped(text)
    failed = list(islice(_failed_attempts(split_lines(text), comments), MOST_MARKS))
    if not comments:
        return MarkedText(tuple(failed))
    blocks, starts = blocks_with_lines("\n".join(lines))
    marks = []
    for comment, place in zip(comments[: MOST_MARKS + 1], places, strict=False):
        above = bisect_right(starts, place, key=lambda start: start[0])
        marks.append(_placed(comment, starts[above - 1][1] if above else None))
    return MarkedText(tuple(sorted((*marks, *failed), key=lambda mark: mark.line)), blocks)


def _failed_attempts(lines: list[str], comments: Sequence[Comment]) -> Iterator[PlacedMark]:
    """Whatever looks like a mark either is one or is reported, unless it is plainly an example."""
    found = Counter(comment.line for comment in comments)
    suspects = [at for at, line in enumerate(lines) if len(_ATTEMPT.findall(line)) > found[at]]
    if not suspects:
        return
    places: dict[int, str] = {}
    for node in parse(lines).walk():
        if node.type in ("fence", "code_block", "html_block"):
            is_closed = node.end - node.start > 1 and lines[node.end - 1].strip(" \t>").startswith(node.markup or "\n")
            places |= dict.fromkeys(range(node.start, node.end), "example" if is_closed else node.type)
    for at in (at for at in suspects if places.get(at) != "example"):
        line = lines[at]
        outside = _CODE_SPAN.sub("", line) if line.count("`") < _MOST_BACKTICKS else line
        if len(_ATTEMPT.findall(line if "`" in outside and not found[at] else outside)) <= found[at]:
            continue
        is_well_opened = re.search(r"(?i)(?<!\\)<!--\s*livectx", line)
        fault = _HIDDEN_BY.get(places.get(at, ""), _STRAY_BACKTICK) if is_well_opened else "must begin with `<!--`"
        yield PlacedMark(at + 1, fault=fault)


def _placed(comment: Comment, block: int | None) -> PlacedMark:
    opening, line = _OPENING.match(comment.content), comment.line + 1
    if not comment.is_closed:
        return PlacedMark(line, fault=f"is not closed by `{CLOSING}`")
    if not (opening and opening[1]):
        return PlacedMark(line, fault="must have a colon after `livectx`")
    if block is None:
        return PlacedMark(line, fault="has no text before it; put it at the end of the rule that it guards")
    # In a quotation, each further line of the comment begins with the quotation's marker.
    return PlacedMark(line, re.sub(r"\n[ \t>]*", " ", comment.content[opening.end() :]).rstrip("- "), block)
