"""Quoting single blocks of a rule, under their file and headings."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from livectx.core.delta.pieces import Kind, Piece, render
from livectx.core.rules.items import Item
from livectx.text.blocks import Block
from livectx.text.measure import clip, size

MOST_BYTES = 2000
_MOST_BLOCKS = 50
_CUT = "(The rule goes on.)"


class Excerpt(NamedTuple):
    """An excerpt is a block of an item. It takes along what stands under it, as a list does under its heading."""

    item: Item
    position: int
    with_blocks_under_it: bool = True

    @property
    def block(self) -> Block:
        return self.item.blocks[self.position]


def quote(excerpts: Iterable[Excerpt]) -> str:
    """A block is quoted once, however many of the excerpts or files have it."""
    pieces = {piece.block.id: piece for excerpt in excerpts for piece in _pieces(excerpt) if piece.block}
    return render(pieces.values())


def _pieces(excerpt: Excerpt) -> Iterator[Piece]:
    item, block, room = excerpt.item, excerpt.block, MOST_BYTES
    later = range(excerpt.position + 1, len(item.blocks) if excerpt.with_blocks_under_it else 0)
    all_under = takewhile(lambda at: item.blocks[at].path[: len(block.place)] == block.place, later)
    under = list(islice(all_under, _MOST_BLOCKS + 1))
    # The label names the heading, so a heading is quoted only if nothing stands under it.
    positions = under if block.kind == "heading" and under else [excerpt.position, *under]
    for count, position in enumerate(positions, 1):
        one = item.blocks[position]._replace(parts=1)
        text, room = clip(one.text, max(room, 100)), room - size(one.text)
        is_cut = count < len(positions) and (room <= 0 or count == _MOST_BLOCKS)
        yield Piece(Kind.ADDITION, item, one, position, text=f"{text}\n{_CUT}" if is_cut else text)
        if is_cut:
            return
