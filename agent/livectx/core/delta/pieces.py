"""Pieces, the smallest things that an answer carries, and how they are laid out."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from livectx.core.delta import wording
from livectx.core.delta.passages import Passage
from livectx.core.rules.items import Item
from livectx.plumbing.grouping import grouped
from livectx.text.blocks import Block, as_sent

_LEADS_SHOWN = 2
_WITHOUT_BLANK_LINES = ("item", "row")


class Kind(Enum):
    FILE = auto()
    """All that the session knows under a name is withdrawn or replaced."""
    SECTION = auto()
    """All that it knows under some headings now stands under others."""
    WITHDRAWAL = auto()
    REWORDING = auto()
    MOVE = auto()
    """A passage has the same words in another place."""
    ADDITION = auto()


@dataclass(frozen=True, eq=False)
class Piece:
    """One with neither a note nor a text changes the ledger silently."""

    kind: Kind
    item: Item
    """The item under whose name it is shown."""
    block: Block | None = None
    """The block under whose headings and leads it is shown."""
    position: int = 0
    note: str = ""
    """livectx's own lines."""
    text: str = ""
    """The rule's words, which follow the note."""
    brings: tuple[Block, ...] = ()
    removes: tuple[Passage, ...] = ()

    @property
    def length(self) -> int:
        return len(self.note) + len(self.text)

    @property
    def opens_section(self) -> bool:
        return self.block is not None and self.block.kind == "heading" and self.kind is Kind.ADDITION

    @property
    def headings(self) -> tuple[str, ...]:
        """Those of the section that it belongs to."""
        if self.block is None:
            return ()
        is_about_a_heading = self.block.kind == "heading" and not self.opens_section
        return self.block.headings[:-1] if is_about_a_heading else self.block.headings


def render(pieces: Collection[Piece]) -> str:
    """The pieces under their files and headings. Files come in the order of their first piece."""
    opening = [piece.note for piece in pieces if piece.block is None]
    by_item = grouped((piece for piece in pieces if piece.block), lambda piece: (piece.item.key, piece.item.terms))
    files = "\n\n".join(_render_item(_in_reading_order(own)) for own in by_item.values())
    return "\n".join(filter(None, (*opening, files)))


def _in_reading_order(pieces: list[Piece]) -> list[Piece]:
    """As the file has them, with each section's withdrawals before its text, so that it ends on what is in force."""
    starts: dict[tuple[str, ...], int] = {}
    for piece in pieces:
        if piece.kind is not Kind.WITHDRAWAL:
            starts[piece.headings] = min(piece.position, starts.get(piece.headings, piece.position))

    def order(piece: Piece) -> tuple[int, int, int]:
        if piece.kind is Kind.WITHDRAWAL:
            return starts.get(piece.headings, -1), 1, piece.position
        return piece.position, 0 if piece.opens_section else 2, 0

    return sorted(pieces, key=order)


def _render_item(pieces: list[Piece]) -> str:
    lines: list[str] = []
    shown: set[tuple[str, ...]] = set()
    previous: Piece | None = None
    for piece in pieces:
        above = piece.headings[:-1] if piece.opens_section else piece.headings
        section = previous.headings if previous else None
        if section is None or above != (section[: len(above)] if piece.opens_section else section):
            # A new section's own heading follows, and the title of the whole file adds nothing to that.
            is_implied = piece.opens_section and above == (piece.item.title,)
            lines.append(wording.label(piece.item, () if is_implied else piece.item.shortened(above)))
            previous = None
        if piece.headings != section:
            shown = set()
        if previous and _needs_blank_line(previous, piece):
            lines.append("")
        shares_note = previous is not None and piece.kind is Kind.MOVE and piece.note == previous.note
        lines += _render_piece(piece, "" if shares_note else piece.note, shown)
        previous = piece
    return "\n".join(lines)


def _needs_blank_line(previous: Piece, piece: Piece) -> bool:
    if not (previous.text and previous.block and piece.block) or previous.opens_section:
        return False
    same_list = previous.block.kind == piece.block.kind and piece.block.kind in _WITHOUT_BLANK_LINES
    # A blank line shows where the text that a note speaks of ends.
    return not same_list or (bool(previous.note) and not piece.note)


def _render_piece(piece: Piece, note: str, shown: set[tuple[str, ...]]) -> list[str]:
    """`shown` is the places whose leads the section has shown so far."""
    block = piece.block
    if block is None or not piece.text:
        return [note]
    leads = [(block.path[: len(block.headings) + depth], lead) for depth, lead in enumerate(block.leads, 1)]
    context = [wording.as_rule_text(lead) for place, lead in leads[-_LEADS_SHOWN:] if place not in shown]
    shown.update((place for place, _ in leads), [block.place])
    # A note between a table's header and its row would break the table.
    lines = [note, *context] if block.kind == "row" or piece.kind is Kind.MOVE else [*context, note]
    if block.parts > 1 and len(piece.brings) == 1:
        lines.append(wording.part_number(block.part, block.parts))
    return [*filter(None, lines), wording.as_rule_text(as_sent(block.kind, piece.text))]
