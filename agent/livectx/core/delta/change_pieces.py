"""The pieces that tell a session what became of its passages."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from livectx.core.delta import wording
from livectx.core.delta.passage_changes import Matching
from livectx.core.delta.passages import Copies, InForce, Passage, Place, sections_with_text
from livectx.core.delta.pieces import Kind, Piece
from livectx.core.delta.rewording import Difference, compare, excerpt
from livectx.core.delta.steps import reordered_steps
from livectx.core.rules.items import Items, blocks_by_id
from livectx.plumbing.grouping import grouped
from livectx.text.blocks import PART_BYTES
from livectx.text.measure import size
from livectx.text.sentences import Sentence, is_code, is_fence_line

# A passage of up to this many characters is always given whole. A longer one is, unless an excerpt saves enough.
_SHORT_PROSE = 200
_SHORT_CODE = 50
_EXCERPT_SHARE = 0.85
# These keep a note short enough to fit in one answer with its text.
_MOST_QUOTES = 3
_MOST_PLACES = 3


def tell(matching: Matching, view: Items, ledger: Items, outdated: Items, replaced: Container[str]) -> list[Piece]:
    """`replaced` is the keys of the items that are being given whole."""
    places = {old.place for old in matching.gone}
    kept = [old for old in matching.kept_elsewhere if places and not old.outdated and old.place in places]
    in_force = InForce(view, matching.gone, kept)
    matching.pair_the_rest(in_force)
    pieces = [
        Piece(Kind.MOVE, news[0].item, brings=tuple(part for new in news for part in new.parts), removes=tuple(olds))
        for olds, news in matching.restyled
    ]
    orders = list(reordered_steps(matching, view, ledger, outdated))
    restated = {(order.item.key, block.id) for order in orders for block in order.brings}
    settled = {old for order in orders for old in order.removes}
    pieces = [piece for piece in pieces if settled.isdisjoint(piece.removes)] + orders
    leads = {old.place for old in matching.gone}
    leaving = {old.place_below for old in matching.gone}
    for old in matching.gone:
        if old not in settled:
            is_lead, lead_leaves = old.place_below in leads, old.place in leaving
            pieces.append(_withdrawal(old, matching.place_now(old), in_force, is_lead=is_lead, lead_leaves=lead_leaves))
    held = set(matching.newer)
    for new, olds in matching.pairs.items():
        if (new.item.key, new.block.id) not in restated:
            pieces += _rewording(new, olds, matching, in_force, is_held=new in held)
    added = [new for new in matching.added if (new.item.key, new.block.id) not in restated]
    for new in _first_copies(added, list(matching.pairs), replaced):
        pieces += _parts(new, Kind.ADDITION)
    return pieces + list(_headings(pieces, ledger))


def _parts(new: Passage, kind: Kind, note: str = "", removes: Sequence[Passage] = ()) -> list[Piece]:
    first = Piece(kind, new.item, new.block, new.position, note, new.block.text, new.parts[:1], tuple(removes))
    later = enumerate(new.parts[1:], new.position + 1)
    return [first, *(Piece(Kind.ADDITION, new.item, part, at, "", part.text, (part,)) for at, part in later)]


def _first_copies(added: list[Passage], reworded: list[Passage], replaced: Container[str]) -> Iterator[Passage]:
    """A passage that two items share is sent once."""
    if len({passage.item.key for passage in (*added, *reworded)}) < 2:
        yield from added
        return
    sending = Copies(reworded)
    for new in added:
        if new.item.key in replaced or not sending.source_of(new):
            sending.add(new)
            yield new


def _headings(pieces: list[Piece], ledger: Items) -> Iterator[Piece]:
    """The new headings above what those pieces bring."""
    shown = (piece for piece in pieces if piece.text and piece.block)
    for key, own in grouped(shown, lambda piece: piece.item.key).items():
        item, sections = own[0].item, sections_with_text(piece.block for piece in own if piece.block)
        held = blocks_by_id(ledger.get(key))
        for position, block in enumerate(item.blocks):
            if block.kind == "heading" and block.path in sections and block.id not in held:
                yield Piece(Kind.ADDITION, item, block, position, "", block.text, (block,))


def _withdrawal(old: Passage, place: Place, in_force: InForce, *, is_lead: bool, lead_leaves: bool) -> Piece:
    where = "" if lead_leaves or old.block.kind == "row" else wording.former_place("", _lead(old))
    lines = _removal_lines(old, old.sentences, place, in_force, where) if old.item.announced else []
    if old.item.announced and is_code(old.block) and not lines:
        lines = [wording.no_longer_here(old.text, where)]
    if is_lead and all(map(in_force.places_of, old.sentences)):
        # Words such as "For example:" stand in many places, and ask nothing without what they led.
        lines = []
    return Piece(Kind.WITHDRAWAL, old.item, old.block, old.position, "\n".join(lines), removes=(old,))


def _removal_lines(old: Passage, removed: Sequence[Sentence], place: Place, in_force: InForce, where: str) -> list[str]:
    """The lines that tell of sentences which have left a place. One that still stands there needs none."""
    if is_code(old.block):
        code = [line for line in removed if line.text.strip() and not is_fence_line(line.text)]
        runs = groupby(code, lambda line: bool(in_force.places_of(line)))
        lost = [" ".join(line.text for line in run) for stands, run in runs if not stands]
        lost = [text for text in lost if any(map(str.isalnum, text))]
        return [wording.withdrawn(wording.sentence_to_quote(" … ".join(lost)), where)] if lost else []
    left = [sentence for sentence in removed if place not in in_force.places_of(sentence)]
    lost = [
        # The start and the end may not tell it from a sentence that stays.
        sentence.text if in_force.has_one_that_opens_like(sentence) else wording.sentence_to_quote(sentence.text)
        for sentence in left
        if not in_force.places_of(sentence)
    ]
    elsewhere = [wording.sentence_to_quote(sentence.text) for sentence in left if in_force.places_of(sentence)]
    is_whole = len(old.sentences) in (len(lost), len(elsewhere))
    return [
        line(text, where)
        for line, texts in ((wording.withdrawn, lost), (wording.no_longer_here, elsewhere))
        if texts
        for text in ([" ".join(texts)] if is_whole else texts if len(texts) <= _MOST_QUOTES else [" … ".join(texts)])
    ]


def _rewording(
    new: Passage, olds: list[Passage], matching: Matching, in_force: InForce, *, is_held: bool
) -> list[Piece]:
    former = {
        old: _former_place(old, new)
        for old in olds
        if matching.place_now(old) != new.place or old.item.terms != new.item.terms
    }
    places = list(dict.fromkeys(former.values()))[:_MOST_PLACES]
    differences = {old: compare(old, new, in_force) for old in olds if old.meaning != new.meaning}
    if not differences:
        if places:
            return _parts(new, Kind.MOVE, wording.moved_from(places, reworded=False), olds)
        return [Piece(Kind.MOVE, new.item, removes=tuple(olds)), *(() if is_held else _parts(new, Kind.ADDITION))]
    lines = [
        line
        for old, difference in differences.items()
        for line in _removal_lines(old, difference.removed, matching.place_now(old), in_force, former.get(old, ""))
    ]
    lines, text = list(dict.fromkeys(lines))[: 2 * _MOST_QUOTES], ""
    if len(olds) == 1 and not places and (is_held or not olds[0].outdated):
        # The session has the rest of the passage already.
        difference = differences[olds[0]]
        if not difference.changed:
            note = "\n".join(lines)
            if note or all(new.place in in_force.places_of(sentence) for sentence in difference.removed):
                return [Piece(Kind.WITHDRAWAL, new.item, new.block, new.position, note, "", new.parts, tuple(olds))]
        text = _excerpt_if_shorter(new, difference)
    old_words = [words for difference in differences.values() for words in difference.replaced]
    only_cuts = all(difference.only_cuts for difference in differences.values())
    opening = wording.now_reads(_subject(new, in_part=bool(text)), old_words, only_cuts=only_cuts)
    note = "\n".join((*lines, f"{wording.moved_from(places, reworded=True)} {opening}" if places else opening))
    if text:
        return [Piece(Kind.REWORDING, new.item, new.block, new.position, note, text, new.parts, tuple(olds))]
    return _parts(new, Kind.REWORDING, note, olds)


def _excerpt_if_shorter(new: Passage, difference: Difference) -> str:
    if len(new.text) <= (_SHORT_CODE if is_code(new.block) else _SHORT_PROSE) or not difference.changed:
        return ""
    text = excerpt(new, difference)
    return text if "…" in text and len(text) <= _EXCERPT_SHARE * len(new.text) and size(text) <= PART_BYTES else ""


def _subject(new: Passage, *, in_part: bool) -> str:
    name = "code" if is_code(new.block) else {"row": "row", "heading": "heading"}.get(new.block.kind, "rule")
    return f"part of this {name}" if in_part else f"this {name}"


def _former_place(old: Passage, new: Passage) -> str:
    same_section = old.place[:2] == new.place[:2] and old.item.terms == new.item.terms
    headings = old.block.headings[:-1] if old.is_heading else old.block.headings
    section = "" if same_section else wording.label(old.item, old.item.shortened(headings))
    return wording.former_place(section, _lead(old))


def _lead(old: Passage) -> str:
    return old.block.leads[-1].partition("\n")[0] if old.block.leads else ""
