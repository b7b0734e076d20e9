"""The block structure of a Markdown text, as ranges of its lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from livectx.text.limits import ELEMENTS, PastLimitError

_MOST_MARKERS = 50_000
_CONFLICT_MARKER = re.compile(r"(<{7}|>{7})( |$)|={7}$")


@dataclass(slots=True)
class Node:
    """A node is a Markdown element on the lines from `start` up to, but without, `end`."""

    type: str
    start: int
    end: int
    tag: str = ""
    markup: str = ""
    content: str = ""
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, slots=True)
class Fence:
    """A fence is code on the lines from `start` up to, but without, `end`."""

    start: int
    end: int
    info: str
    code: str


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """The lines without trailing spaces. `splitlines` would also split where Markdown does not."""
    return [line.rstrip() for line in with_line_feeds(text).split("\n")]


def parse(lines: list[str]) -> Node:
    """Return the tree of the lines' elements. Raise `PastLimitError` if they would take too long to parse."""
    from livectx.text.markdown_parsers import PARSER, environment_for

    text = "\n".join(lines)
    ELEMENTS.check(elements := count_elements(text))
    stack = [Node("root", 0, len(lines))]
    for token in PARSER.parse(text, environment_for(text, elements)):
        if token.nesting < 0:
            stack.pop()
        elif token.type == "inline":
            stack[-1].content = token.content
        else:
            start, end = token.map or (stack[-1].start, stack[-1].end)
            node = Node(token.type.removesuffix("_open"), start, end, token.tag, token.markup)
            stack[-1].children.append(node)
            if token.nesting > 0:
                stack.append(node)
    return stack[0]


def find_fences(text: str) -> list[Fence]:
    """The code fences at any depth of lists and quotes, in time linear in the text."""
    from livectx.text.markdown_parsers import FENCE_PARSER, FLAT_FENCE_PARSER

    if "```" not in text and "~~~" not in text:
        return []
    parser = FENCE_PARSER if count_markers(text) <= _MOST_MARKERS else FLAT_FENCE_PARSER
    return [
        Fence(token.map[0], token.map[1], token.info.strip(), token.content.removesuffix("\n"))
        for token in parser.parse(text)
        if token.type == "fence" and token.map
    ]


def has_conflict(text: str) -> bool:
    """Whether git left a merge conflict in the text. Markers inside one code fence are an example."""
    if "<<<<<<<" not in text:
        return False
    lines = split_lines(text)
    fence_at: dict[int, int] = {}
    # A text past a limit is refused later, by the name of that limit.
    with suppress(PastLimitError):
        fences = (node for node in parse(lines).walk() if node.type == "fence")
        fence_at = {number: fence.start for fence in fences for number in range(fence.start, fence.end)}
    marks = [number for number, line in enumerate(lines) if _CONFLICT_MARKER.match(line)]
    for found in re.finditer("<=+>", "".join(lines[number][0] for number in marks)):
        first, last = marks[found.start()], marks[found.end() - 1]
        if first not in fence_at or fence_at[first] != fence_at.get(last):
            return True
    return False


_MARKER = re.compile(r"(?<![^\s>])(?:>|[-+*]\s|[0-9]{1,9}[.)]\s)")
_LINE_OPENING = re.compile(r"^[-+*>0-9.) \t]+", re.MULTILINE)
_UNDER_TABLE_HEADER = re.compile(r"[-|:> \t]+")


def count_markers(text: str) -> int:
    """Count whatever looks like the marker of a list item or a quote, wherever it stands."""
    return len(_MARKER.findall(text))


def count_elements(text: str) -> int:
    """Count the lines, the markers that open them, and the table cells. The count errs high.

    The text's lines must end in line feeds.
    """
    lines = text.count("\n") + 1
    return lines + count_markers("\n".join(_LINE_OPENING.findall(text))) + _count_cells(text)


def _count_cells(text: str) -> int:
    """The parser fills each row up to the width of its header, so a row of one letter can have hundreds of cells."""
    if "|" not in text:
        return 0
    cells = width = 0
    for line in text.split("\n"):
        if not line.strip(" \t"):
            width = 0
        elif "|" in line and _UNDER_TABLE_HEADER.fullmatch(line):
            width = max(width, sum("-" in cell for cell in line.split("|")))
        cells += width
    return cells
