"""A rule's blocks, each with the lines that it has in the rule's file. Pure."""

from bisect import bisect_right
from functools import cache
from typing import NamedTuple

from livectx.core.rules.marks import read_marks
from livectx.core.rules.mirrors import block_lines, split_mirrors
from livectx.core.rules.model import Rule
from livectx.text.blocks import Block, blocks_with_lines
from livectx.text.markdown import split_lines


class PlacedBlock(NamedTuple):
    block: Block
    line: int
    """Its first, from 1."""
    has_mark: bool

    @property
    def last_line(self) -> int:
        return self.line + self.block.text.count("\n")


def file_text_of(rule: Rule) -> str:
    return rule.file_text or rule.text


# An audit goes through all rules to suggest marks, and again to count statements.
@cache
def placed_blocks(rule: Rule) -> list[PlacedBlock]:
    """A block that the text repeats word for word stands only at its first place."""
    text = _own_lines(rule)
    blocks, starts = blocks_with_lines(text)
    marked = {bisect_right(starts, mark.line - 1, key=lambda start: start[0]) - 1 for mark in read_marks(text).marks}
    found: dict[int, PlacedBlock] = {}
    for number, (line, position) in enumerate(starts):
        found.setdefault(position, PlacedBlock(blocks[position], line + 1, number in marked))
    return list(found.values())


def _own_lines(rule: Rule) -> str:
    """The file, with empty lines in place of its front matter and of what livectx has mirrored into it."""
    whole = file_text_of(rule)
    front_matter = range(split_mirrors(whole)[1].count("\n") - rule.text.count("\n"))
    mirrored = block_lines(whole)
    return "\n".join("" if at in front_matter or at in mirrored else line for at, line in enumerate(split_lines(whole)))
