"""Markdown as blocks, the unit of change.

A block's `body` is a hash of what it says, blind to wrapping, bullets and numbering. Its `path` is
the hashes of what it stands under: its headings, then its leads. A lead is the parent of a list item,
the header of a table row, a line that introduces the block, or a bold line or tag used as a heading.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from livectx.text.limits import REPEATED
from livectx.text.markdown import Node, parse, split_lines
from livectx.text.measure import clip, digest, one_line

# With its label and leads, a part of this many bytes still fits in one answer.
PART_BYTES = 6500
LEAD_BYTES = 400
_HEADING_BYTES = 100

LIST_MARKER = re.compile(r"^\s*(?:[-+*]|\d{1,9}[.)])(?:\s+|$)")
HEADING_NUMBER = re.compile(r"^\d{1,3}[.)]\s+")
QUOTE_MARKERS = re.compile(r"^[ \t>]+", re.MULTILINE)
_PADDING = re.compile(r"(?<![ \t])[ \t]{2,}(?=\|)|(?<=\|)(?<!\\\|)[ \t]{2,}")
_LONG_DASHES = re.compile(r"-{4,}")
_CELL_EDGE = re.compile(r" ?\| ?")
# Chinese and Japanese are wrapped between any two characters, where there was no space.
_WRAPPED_CJK = re.compile("(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")
_LABEL = re.compile(r"\s*(?:(\*\*|__)[^*_\n]{0,60}[^*_.!\n]\1:?|</?[A-Za-z][\w-]*(?: [^<>\n]*)?>)")
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")

Kind = Literal["heading", "item", "row", "code", "text"]


class Block(NamedTuple):
    """A block is a heading, paragraph, list item, table row or piece of code, with what it stands under."""

    id: str
    kind: Kind
    text: str
    body: str
    path: tuple[str, ...]
    headings: tuple[str, ...]
    """The titles above the block. A heading counts itself, here and in `path`."""
    leads: tuple[str, ...]
    numbered: bool = False
    part: int = 1
    parts: int = 1

    @property
    def place(self) -> tuple[str, ...]:
        """The path of the blocks that stand under this one."""
        return self.path if self.kind == "heading" else (*self.path, self.body)

    @property
    def section(self) -> tuple[str, ...]:
        """The part of its path that is headings."""
        return self.path[: len(self.headings)]

    @property
    def repeated(self) -> int:
        """How many characters it repeats of what it stands under. They are stored again with each block."""
        return len("".join((*self.path, *self.headings, *self.leads)))


class _Parent(NamedTuple):
    """A parent is a heading or a lead, as the blocks under it refer to it."""

    body: str
    text: str


_Leads = tuple[_Parent, ...]


def split_blocks(markdown: str) -> tuple[Block, ...]:
    """The blocks of a text, in order. HTML comments between blocks and thematic breaks are left out.

    Raises `PastLimitError` for a text that is too large.
    """
    return tuple(_split(markdown).blocks.values())


def blocks_with_lines(markdown: str) -> tuple[tuple[Block, ...], list[tuple[int, int]]]:
    """The blocks, and for each place in the text where one begins, its line and the block's position."""
    splitter = _split(markdown)
    positions = {block_id: position for position, block_id in enumerate(splitter.blocks)}
    return tuple(splitter.blocks.values()), [(line, positions[block_id]) for line, block_id in splitter.starts]


def without_comment_blocks(markdown: str) -> str:
    """The text without the HTML comments that stand between its outermost blocks."""
    if "<!--" not in markdown:
        return markdown
    lines = list(split_lines(markdown))
    for node in reversed([node for node in parse(lines).children if node.type == "html_block"]):
        lines[node.start : node.end] = _without_comments("\n".join(lines[node.start : node.end])).splitlines()
    return "\n".join(lines)


def _split(markdown: str) -> "_Splitter":
    splitter = _Splitter(split_lines(markdown))
    root = parse(splitter.lines)
    splitter.visit(root.children, ())
    splitter.take_gap(root.end, ())
    return splitter


def whole_block_at(blocks: Sequence[Block], position: int) -> tuple[Block, ...]:
    """The block at a position, with its later parts as far as they follow it."""
    end = position + 1
    while end < len(blocks) and blocks[end].part > 1 and blocks[end].part == blocks[end - 1].part + 1:
        end += 1
    return tuple(blocks[position:end])


def whole_blocks(blocks: Sequence[Block]) -> Iterator[tuple[int, tuple[Block, ...]]]:
    """The position and the parts of each block."""
    position = 0
    while position < len(blocks):
        parts = whole_block_at(blocks, position)
        yield position, parts
        position += len(parts)


class _Splitter:
    """Walks the elements of a text in order, and collects their blocks."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.blocks: dict[str, Block] = {}
        self.starts: list[tuple[int, str]] = []
        self._start = self._taken = self._repeated = 0
        self._place: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
        self._headings: list[tuple[str, _Parent]] = []
        self._steps: Counter[str] = Counter()

    def visit(self, nodes: list[Node], outer: _Leads) -> None:
        section: _Leads = ()
        introduction: _Leads = ()
        for node, following in zip_longest(nodes, nodes[1:]):
            self.take_gap(node.start, outer + section)
            leads, introduction = outer + section + introduction, ()
            if node.type in _LISTS:
                for item in node.children:
                    self._item(item, leads, numbered=node.type == "ordered_list")
            elif node.type == "table":
                self._table(node, leads)
            elif node.type in _CODE:
                text = self._take(node.end)
                self._add("code", text, textwrap.dedent(text), leads)
            elif node.type == "heading" and not outer:
                self._heading(node, self._take(node.end))
                section = ()
            elif not (text := self._prose(node, nested=bool(outer))):
                section = () if node.type == "hr" else section
            elif _LABEL.fullmatch(text):
                label = self._add("text", text, flow(text), outer)
                section = () if text.startswith("</") else (label,)
            else:
                meaning = flow(QUOTE_MARKERS.sub("", text) if node.type == "blockquote" else text)
                captions = following and following.type in _CODE and len(meaning) < 80 and text[-1].isalnum()
                if captions or text.rstrip("*_").endswith((":", "\uff1a")):
                    introduction = (self._add("text", text, meaning, outer + section),)
                else:
                    self._add("text", text, meaning, leads)

    def take_gap(self, end: int, leads: _Leads) -> None:
        """Keep lines that the parser has no element for: link definitions, and nesting past its limit."""
        if text := self._take(end):
            self._add("text", text, flow(text), leads)

    def _prose(self, node: Node, *, nested: bool) -> str:
        text = self._take(node.end)
        if node.type == "html_block" and not nested:
            return _without_comments(text)
        return "" if node.type == "hr" else text

    def _heading(self, node: Node, text: str) -> None:
        title = HEADING_NUMBER.sub("", node.content)
        self._headings = [above for above in self._headings if above[0] < node.tag]
        self._headings.append((node.tag, _Parent(digest(flow(title)), one_line(node.content, _HEADING_BYTES))))
        self._add("heading", text, "", (), numbered=title != node.content)

    def _item(self, node: Node, leads: _Leads, *, numbered: bool) -> None:
        self.take_gap(node.start, leads)
        opens_with_prose = bool(node.children) and node.children[0].type == "paragraph"
        text = self._take(node.children[0].end if opens_with_prose else node.end)
        content = LIST_MARKER.sub("", text)
        if not content:
            return
        item = self._add("item", text, flow(content) if opens_with_prose else content, leads, numbered=numbered)
        if opens_with_prose:
            self.visit(node.children[1:], (*leads, item))
            self.take_gap(node.end, (*leads, item))

    def _table(self, node: Node, leads: _Leads) -> None:
        titles = table_cells(self.lines[node.start])
        header = self._add("row", self._take(node.start + 2), titles, leads)
        for end in range(node.start + 3, node.end + 1):
            if row := self._take(end):
                self._add("row", row, table_cells(row), (*leads, header))

    def _take(self, end: int) -> str:
        start, self._taken = self._taken, max(self._taken, end)
        self._start = next((line for line in range(start, end) if self.lines[line]), start)
        return "\n".join(self.lines[start:end]).strip("\n")

    def _add(self, kind: Kind, text: str, meaning: str, leads: _Leads, *, numbered: bool = False) -> _Parent:
        headings = [heading for _, heading in self._headings]
        path = tuple(parent.body for parent in (*headings, *leads))
        body = digest(meaning, "step" if numbered and kind == "item" else "")
        if numbered:
            # A procedure may repeat a step, and each time counts.
            step = digest(*path, body)
            self._steps[step] += 1
            if self._steps[step] > 1:
                body = digest(body, str(self._steps[step]))
        parts = _parts(text)
        titles, lead_texts = tuple(h.text for h in headings), tuple(lead.text for lead in leads)
        # Most blocks stand where the last one does, and can share its tuples.
        path, titles = self._place = self._place if self._place == (path, titles) else (path, titles)
        for number, part in enumerate(parts, 1):
            own = body if number == 1 else digest(body, "part", str(number))
            block = Block(digest(*path, own), kind, part, own, path, titles, lead_texts, numbered, number, len(parts))
            if self.blocks.setdefault(block.id, block) is block:
                self._repeated += block.repeated
            if number == 1:
                self.starts.append((self._start, block.id))
        REPEATED.check(self._repeated)
        return _Parent(body, as_lead(kind, text))


def as_lead(kind: Kind, text: str) -> str:
    """What the blocks under a block repeat of it."""
    return clip(as_sent(kind, text), LEAD_BYTES)


def as_sent(kind: Kind, text: str) -> str:
    """A block's text without the spaces and dashes that only line up a table's columns."""
    if kind != "row":
        return text
    row, line_end, rule_under_header = _PADDING.sub(" ", text).partition("\n")
    return row + line_end + _LONG_DASHES.sub("---", rule_under_header)


def flow(text: str) -> str:
    """The text as one line, however it was wrapped."""
    line = " ".join(text.split())
    return line if line.isascii() else _WRAPPED_CJK.sub("", line)


def table_cells(row: str) -> str:
    return _CELL_EDGE.sub("|", flow(row)).strip("|")


def _without_comments(html: str) -> str:
    start = 0
    while (opening := re.compile(r"\s*<!--").match(html, start)) and (end := html.find("-->", opening.end())) >= 0:
        start = end + 3
    return html[start:].strip() if start else html


def _parts(text: str) -> list[str]:
    """The text in pieces of at most PART_BYTES, cut at a line end, or else at a space."""
    data, parts, start = text.encode(), [], 0
    while len(data) - start > PART_BYTES:
        window = data[start : start + PART_BYTES].decode(errors="ignore")
        cut = next((at for gap in "\n " if (at := window.rfind(gap) + 1) > len(window) // 2), len(window))
        parts.append(window[:cut])
        start += len(window[:cut].encode())
    return [*parts, data[start:].decode()] if parts else [text]
