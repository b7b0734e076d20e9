"""The words that a session reads.

They are plain statements, because clients distrust injected text that gives orders. Only a line
that introduces removed text says "withdrawn".
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from livectx.rules.items import Item
from livectx.text.blocks import Block
from livectx.text.measure import clip, one_line

MORE_FOLLOWS = "More follows at the next step."

_OPENING_WORDS = 8
_LONGEST_QUOTE = 30
_LEADS_SHOWN = 2
_TIGHT = ("item", "row")


@dataclass(frozen=True, eq=False)
class Piece:
    """The smallest thing that an answer carries: a new block, or a line that withdraws something."""

    item: Item
    position: float
    """Its order among the pieces of its item."""
    block: Block | None = None
    withdrawal: str = ""
    headings: tuple[str, ...] = ()
    """The headings that a withdrawal stands under."""
    blocks_withdrawn: int = 1

    @property
    def text(self) -> str:
        return self.block.text if self.block else self.withdrawal


def render(pieces: Iterable[Piece]) -> str:
    """The pieces under their files and headings. Files come in the order of their first piece."""
    by_item: dict[str, list[Piece]] = {}
    for piece in pieces:
        by_item.setdefault(piece.item.key, []).append(piece)
    return "\n\n".join(_render_item(sorted(own, key=lambda p: p.position)) for own in by_item.values())


def framing(items: Iterable[Item]) -> str:
    return f"livectx: {' and '.join(dict.fromkeys(item.topic for item in items))} updated."


def held_back_line(items: Sequence[Item]) -> str:
    return f"Held back by the token budget (`livectx show` has them): {_names([i.key for i in items], 900)}."


def receipt(pieces: Sequence[Piece], held_back: int) -> str:
    """One line for the user, such as `livectx: CLAUDE.md +2 -1`."""
    entries = []
    for key, group in groupby(sorted(pieces, key=lambda p: p.item.key), lambda p: p.item.key):
        own = list(group)
        added, gone = sum(1 for p in own if p.block), sum(p.blocks_withdrawn for p in own if not p.block)
        entries.append(key + (f" +{added}" if added else "") + (f" -{gone}" if gone else ""))
    notes = [_names(entries, 160)] if entries else []
    if held_back:
        notes.append(f"{held_back} held back by the token budget")
    return f"livectx: {'; '.join(notes)}"


def commit_notes(changed: Iterable[str], commits: Mapping[str, str]) -> list[str]:
    """For a receipt: the commit of each followed repository that it has news of."""
    sources = {key.partition("/")[0] for key in changed}
    return [f"{name} at {commit[:7]}" for name, commit in commits.items() if name in sources]


def hold_notice(state: str, version: str, held_back: Sequence[str]) -> str:
    where = f"{'paused at' if state == 'paused' else 'rolled back to'} {version}"
    return f"rules are {where}, so changes to {_names(held_back, 160)} are held back until `livectx resume`"


def file_withdrawn(item: Item, kept_in: Sequence[str]) -> str:
    return f"Now withdrawn: all of {one_line(item.key, 300)}{_except(kept_in)}."


def earlier_text_withdrawn(item: Item, kept_in: Sequence[str]) -> str:
    return f"The earlier text of {one_line(item.key, 300)} is withdrawn{_except(kept_in)}. Its text is now:"


def order_withdrawn() -> str:
    return "The earlier order of these steps is withdrawn."


def block_withdrawn(quote: str, *, under: str = "", successor: str = "", kept_in: str = "") -> str:
    line = f"Now withdrawn: {quote}"
    if under:
        line += f' (under "{one_line(under, 80)}")'
    if successor:
        line += f'; what stood under it now stands under "{one_line(successor, 100)}"'
    if kept_in:
        line += f", except as it stands in {one_line(kept_in, 300)}"
    return line


class Quoter:
    """Names a removed block by enough of its opening words to tell it from every block that remains."""

    def __init__(self, remaining: Iterable[Block]) -> None:
        self._remaining = sorted(block.words for block in remaining)

    def quote(self, block: Block) -> str:
        words = block.words
        at = bisect_left(self._remaining, words)
        neighbours = self._remaining[max(0, at - 1) : at + 2]
        others = [other for other in neighbours if other != words]
        shared, nearest = max(((_shared_opening(words, other), other) for other in others), default=(0, []))
        end = min(len(words), max(_OPENING_WORDS, shared + 3))
        shown = [clip(word, 200) for word in words[:end]]
        # Chinese and Japanese have no spaces, so the difference may lie deep inside one word.
        if shared < min(end, len(nearest)) and (same := _shared_opening(words[shared], nearest[shared])) > 40:
            shown[shared] = f"{words[shared][:20]}…{words[shared][same - 10 : same + 20]}"
        if end > _LONGEST_QUOTE:
            shown = [*shown[:_OPENING_WORDS], "…", *shown[-_OPENING_WORDS:]]
        quote = clip(" ".join(shown), 2000) + ("…" if end < len(words) else "")
        relaid = block.kind == "code" and words in neighbours
        return f'the earlier form of "{quote}"' if relaid else f'"{quote}"'


def _shared_opening(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _render_item(pieces: list[Piece]) -> str:
    lines: list[str] = []
    section: tuple[str, ...] | None = None
    shown: set[tuple[str, ...]] = set()
    previous = "label"
    for piece in pieces:
        block = piece.block
        if block is None and piece.position < 0:
            lines.append(piece.withdrawal)
            continue
        headings = block.headings if block else piece.headings
        opens = block is not None and block.kind == "heading"
        above = headings[:-1] if opens else headings
        if section is None or above != (section[: len(above)] if opens else section):
            lines.append(_label(piece.item, above))
            previous = "label"
        if headings != section:
            section, shown = headings, set()
        if block is None:
            lines.append(piece.withdrawal)
            previous = "text"
            continue
        if previous not in ("label", "heading") and not (previous == block.kind and previous in _TIGHT):
            lines.append("")
        lines += _with_leads(block, shown)
        previous = block.kind
    return "\n".join(lines)


def _with_leads(block: Block, shown: set[tuple[str, ...]]) -> list[str]:
    leads = [(block.path[: len(block.headings) + depth], lead) for depth, lead in enumerate(block.leads, 1)]
    lines = [lead for place, lead in leads[-_LEADS_SHOWN:] if place not in shown]
    shown.update((place for place, _ in leads), [block.place])
    if block.parts > 1:
        lines.append(f"(part {block.part} of {block.parts})")
    return [*lines, block.text]


def _label(item: Item, headings: tuple[str, ...]) -> str:
    terms = ["absolute"] * item.absolute + [f"for {one_line(item.scope, 300)}"] * bool(item.scope)
    name = one_line(item.key, 300) + (f" ({', '.join(terms)})" if terms else "")
    return f"[{' > '.join((name, *headings))}]"


def _except(kept_in: Sequence[str]) -> str:
    return f", except what also stands in {_names(kept_in, 400)}" if kept_in else ""


def _names(names: Sequence[str], limit: int) -> str:
    listed: list[str] = []
    for name in names:
        short = one_line(name, 150)
        limit -= len(short.encode()) + 2
        if limit < 0 and listed:
            return f"{', '.join(listed)} and {len(names) - len(listed)} more"
        listed.append(short)
    return ", ".join(listed)
