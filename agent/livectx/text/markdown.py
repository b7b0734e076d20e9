"""The block structure of a Markdown text, as ranges of its lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock


def _skip_line(state: StateBlock, line: int, end: int, probing: bool) -> bool:
    """In place of a paragraph, which would swallow an indented fence."""
    state.line = line + 1
    return True


# Inline parsing would triple the time, and nothing here needs it.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["inline", "text_join"])
# Quadratic on some texts, and of no use in finding fences: link definitions, tables, and quotes that go on without
# their `>`. HTML blocks would hide the fence in a message such as "<file>\n```".
_FENCE_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).disable(
    ["inline", "text_join", "reference", "html_block", "lheading"]
)
_FENCE_PARSER.block.ruler.before("paragraph", "end_quote", lambda _s, _a, _b, probing: probing, {"alt": ["blockquote"]})
# Lists and quotes take most of the parser's time, so a text that is little else is read without them.
_FLAT_FENCE_PARSER = MarkdownIt("zero").enable("fence").disable(["inline", "text_join"])
_FLAT_FENCE_PARSER.block.ruler.at("paragraph", _skip_line)
_MARKER = re.compile(r"(?<![^\s>])(?:>|[-+*]\s|[0-9]{1,9}[.)]\s)")
_MOST_MARKERS = 50_000
_CONFLICT_MARKER = re.compile(r"(<{7}|>{7})( |$)|={7}$")


@dataclass(slots=True)
class Node:
    """A Markdown element on the lines from `start` up to, but without, `end`."""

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
    """Fenced code on the lines from `start` up to, but without, `end`."""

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
    stack = [Node("root", 0, len(lines))]
    for token in _PARSER.parse("\n".join(lines)):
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
    if "```" not in text and "~~~" not in text:
        return []
    parser = _FENCE_PARSER if len(_MARKER.findall(text)) <= _MOST_MARKERS else _FLAT_FENCE_PARSER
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
    fence_at = {
        number: node.start
        for node in parse(lines).walk()
        if node.type == "fence"
        for number in range(node.start, node.end)
    }
    marks = [number for number, line in enumerate(lines) if _CONFLICT_MARKER.match(line)]
    for found in re.finditer("<=+>", "".join(lines[number][0] for number in marks)):
        first, last = marks[found.start()], marks[found.end() - 1]
        if first not in fence_at or fence_at[first] != fence_at.get(last):
            return True
    return False
