"""Putting a list item into the text of a rule file, so that it is a rule of its own and no other byte changes. Pure."""

import re
import textwrap
from collections.abc import Iterator

from livectx.core.guards.mark_syntax import Mark
from livectx.core.guards.triggers import read_mark
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.marks import read_marks, without_marks
from livectx.core.rules.mirrors import block_lines
from livectx.text.blocks import LIST_MARKER, Block, flow, split_blocks
from livectx.text.markdown import Node, parse, split_lines

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def with_item(text: str, item: str) -> str:
    """Return the text with the item. If it has those words already, they only gain the marks that they lack.

    `item` is one from `as_items`. Raises `PastLimitError` for a text that is too large.
    """
    own = _own_lines(text)
    root = parse(own)
    if (same := next(_nodes_that_say(item, root, own), None)) is None:
        return _with_new_item(text, item, root, own)
    if not (lacking := _lacking_marks(item, own)):
        return text
    if (paragraph := next((node for node in same.walk() if node.type == "paragraph"), None)) is None:
        return _with_new_item(text, item, root, own)
    lines = _LINE.findall(text)
    last = lines[paragraph.end - 1]
    marks = "".join(f" <!-- livectx: {mark} -->" for mark in lacking)
    lines[paragraph.end - 1] = last.rstrip() + marks + last[len(last.rstrip()) :]
    return "".join(lines)


def _own_lines(text: str) -> list[str]:
    """Return the lines, with those of the front matter and of a mirror's block made empty."""
    lines = split_lines(text)
    body = split_lines(read_front_matter(text + "\n")[1])
    front, mirror = range(len(split_lines(text + "\n")) - len(body)), block_lines(text)
    return ["" if number in front or number in mirror else line for number, line in enumerate(lines)]


def _nodes_that_say(item: str, root: Node, lines: list[str]) -> Iterator[Node]:
    wanted = _wording(item)
    # Parsing each paragraph of a long file would take seconds.
    letters = set("".join(wanted)) - {" "}
    for node in (node for node in root.walk() if node.type in ("list_item", "paragraph")):
        text = "\n".join(lines[node.start : node.end])
        if letters.issubset(text) and _wording(textwrap.dedent(text)) == wanted:
            yield node


def _wording(text: str) -> list[str]:
    return [_words(block) for block in split_blocks(without_marks(text))]


def _words(block: Block) -> str:
    return flow(LIST_MARKER.sub("", block.text))


def _lacking_marks(item: str, lines: list[str]) -> list[Mark]:
    wording, marked = _wording(item), read_marks("\n".join(lines))
    present = {
        read_mark(one.words) for one in marked.marks if one.words and _words(marked.blocks[one.block]) in wording
    }
    wanted = dict.fromkeys(read_mark(placed.words) for placed in read_marks(item).marks)
    return [mark for mark in wanted if isinstance(mark, Mark) and mark not in present]


def _with_new_item(text: str, item: str, root: Node, own: list[str]) -> str:
    lines, nodes = _LINE.findall(text), root.children
    place, indentation = len(lines), ""
    if (mirror := block_lines(text)) and not any(own[mirror.stop :]):
        # The empty line above a mirror's block goes when the block does.
        place = mirror.start - 1 if mirror.start and not lines[mirror.start - 1].strip() else mirror.start
    if nodes and _is_left_open(own[nodes[-1].start : place]):
        place, nodes = nodes[-1].start, nodes[:-1]
        # What is indented further than the item would become a part of it.
        indentation = " " * (len(own[place]) - len(own[place].lstrip()))
    joins_list = bool(nodes) and nodes[-1].type == "bullet_list" and not any(own[nodes[-1].end : place])
    added = split_lines(textwrap.indent(nodes[-1].markup + item[1:] if joins_list else item, indentation))
    if place and lines[place - 1].strip() and not (joins_list and own[place - 1]):
        added.insert(0, "")
    if place < len(lines) and lines[place].strip():
        added.append("")
    before, line_end = "".join(lines[:place]), _usual_line_end(text)
    if before and not before.endswith(("\r", "\n")):
        before += line_end
    return before + "".join(line + line_end for line in added) + "".join(lines[place:])


def _is_left_open(lines: list[str]) -> bool:
    """Whether they begin a fence, a comment or the like that would take in an item after them."""
    return parse([*lines, "", "- item"]).children[-1].type != "bullet_list"


def _usual_line_end(text: str) -> str:
    ends: list[str] = _LINE_END.findall(text)
    return max(("\n", "\r\n", "\r"), key=ends.count)
