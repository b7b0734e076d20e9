"""The delta: what a session must be told to get from its ledger to its view, and what it holds after any part of it."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from livectx.core.delta import wording
from livectx.core.delta.change_pieces import tell
from livectx.core.delta.passage_changes import Matching
from livectx.core.delta.passages import InForce, Passage, passages_of, sections_with_text
from livectx.core.delta.pieces import Kind, Piece
from livectx.core.delta.relocations import Relocation, find_relocations, relocated
from livectx.core.rules.items import PASSING_KEY, Item, Items, blocks_by_id
from livectx.plumbing.grouping import grouped
from livectx.text.blocks import PART_BYTES, Block
from livectx.text.measure import size

# A file is given or withdrawn whole only where that saves this many characters, since quoting says more.
_WORTH_SAVING = 600
# With more blocks than this both gone and new, a file is given whole without comparing them.
_MOST_COMPARED = 1000
_MOST_SUCCESSORS = 200


class Knowledge(NamedTuple):
    ledger: Items
    outdated: Items
    """Text that the session may still go by, and cannot be counted on to have."""


@dataclass(frozen=True)
class Delta:
    view: Items
    before: Knowledge
    over_budget: Container[str]
    files: list[Piece]
    relocations: list[Relocation]
    passages: list[Piece]
    """Those that tell something, most urgent first."""
    silent: list[Piece]

    @property
    def pieces(self) -> list[Piece]:
        """In the order of sending. The passages are named as they stand after the files and sections are dealt with."""
        return [*self.files, *map(_section_piece, self.relocations), *self.passages]

    def after(self, count: int) -> Knowledge:
        """What the session knows once it has been sent the first `count` pieces."""
        known = _without(self.before, {piece.item.key for piece in self.files[:count]})
        known = _relocated(known, self.relocations[: max(0, count - len(self.files))], self.view)
        count -= len(self.files) + len(self.relocations)
        if count < 0:
            return known
        sent, unsent = [*self.silent, *self.passages[:count]], self.passages[count:]
        return Knowledge(self._ledger_after(known.ledger, sent, unsent), _outdated_after(unsent))

    def superseded(self, count: int) -> tuple[Item, ...]:
        """The held text that the first `count` pieces withdraw or reword."""
        old, successors = defaultdict[str, list[Passage]](list), defaultdict[str, list[str]](list)
        for piece in self.pieces[:count]:
            for passage in (one for one in piece.removes if not one.outdated):
                old[passage.item.key].append(passage)
                successors[passage.item.key] += [block.id for block in piece.brings]
        for piece in self.files[:count]:
            if current := self.view.get(key := piece.item.key):
                successors[key] = list(blocks_by_id(current).keys() - blocks_by_id(self.before.ledger.get(key)).keys())
        return tuple(
            replace(
                passages[0].item,
                blocks=tuple(part for passage in passages for part in passage.parts),
                replaced_by=tuple(sorted(set(successors[key])))[:_MOST_SUCCESSORS],
            )
            for key, passages in old.items()
        )

    def _ledger_after(self, ledger: Items, sent: list[Piece], unsent: list[Piece]) -> Items:
        leaving, arriving, awaited = _held_ids(sent), defaultdict[str, set[str]](set), _held_ids(unsent)
        for piece in sent:
            arriving[piece.item.key].update(block.id for block in piece.brings)
        unfinished = {piece.item.key for piece in unsent}
        after = {}
        for key in {**ledger, **self.view}:
            old, new = ledger.get(key), None if key in self.over_budget else self.view.get(key)
            if old and new and old.hash == new.hash:
                after[key] = old
            elif settings := new if new and (new.blocks or not old) else old:
                blocks = _blocks_after(old, new, leaving[key], arriving[key], awaited[key])
                if new and blocks == new.blocks:
                    after[key] = new
                elif blocks or (new and (old or key not in unfinished)):
                    after[key] = old if old is settings and blocks == settings.blocks else settings.with_blocks(blocks)
        return after


def delta(view: Items, ledger: Items, outdated: Items | None = None, over_budget: Container[str] = ()) -> Delta:
    """Where items of the view share a block, the first carries it. Those `over_budget` are in force, and not sent."""
    before = Knowledge(ledger, outdated or {})
    whole = _must_go_whole(view, before)
    first = _plan(view, before, over_budget, whole)
    shorter = _shorter_whole(first)
    return _plan(view, before, over_budget, whole | shorter) if shorter else first


def _plan(view: Items, before: Knowledge, over_budget: Container[str], whole: dict[str, bool]) -> Delta:
    """`whole` has the names that are withdrawn or replaced whole, and whether some of their text stays in force."""
    files = [_file_piece(key, view, before, in_part=in_part) for key, in_part in whole.items()]
    known = _without(before, whole)
    matching = Matching(view, *known, over_budget, whole)
    if relocations := find_relocations(matching, view, whole):
        known = _relocated(known, relocations, view)
        matching = Matching(view, *known, over_budget, whole)
    pieces = tell(matching, view, *known, whole)
    rank = {key: number for number, key in enumerate(view)}

    def urgency(piece: Piece) -> tuple[int, int, int]:
        if piece.kind is not Kind.ADDITION:
            step = 0 if piece.kind is Kind.WITHDRAWAL else 1
        else:
            step = 2 if piece.item.absolute else 3 if piece.item.key in before.ledger else 4
        return step, rank.get(piece.item.key, -1), piece.position

    told = sorted((piece for piece in pieces if piece.length), key=urgency)
    return Delta(view, before, over_budget, files, relocations, told, [piece for piece in pieces if not piece.length])


def _must_go_whole(view: Items, known: Knowledge) -> dict[str, bool]:
    whole, deleted = dict[str, bool](), dict[str, list[Item]]()
    for items in known:
        for key, old in items.items():
            new = view.get(key)
            if not old.announced or (new and new.hash == old.hash):
                continue
            if old.unknown or (new and new.blocks and old.blocks and items is known.ledger and _is_new_text(old, new)):
                whole[key] = False
            # Passing instructions come and go under one name, so only a quotation says which of them has ended.
            elif old.blocks and not (new and new.blocks) and key != PASSING_KEY:
                deleted.setdefault(key, []).append(old)
    bodies = {body for item in view.values() for body in item.bodies} if deleted else set()
    candidates = {
        key: [passage for item in own for passage in passages_of(item)]
        for key, own in deleted.items()
        if all(bodies.isdisjoint(item.bodies) for item in own)
    }
    in_force = InForce(view, [passage for passages in candidates.values() for passage in passages])
    lost = [key for key, passages in candidates.items() if not any(map(in_force.has_any_of, passages))]
    return whole | dict.fromkeys(lost, False)


def _is_new_text(old: Item, new: Item) -> bool:
    before, after = set(old.bodies), set(new.bodies)
    return old.terms != new.terms or min(len(before - after), len(after - before)) > _MOST_COMPARED


def _shorter_whole(plan: Delta) -> dict[str, bool]:
    """The names for which the whole file takes much less telling than its changes, or whose changes would not fit."""
    lengths, too_large, losing = Counter[str](), set[str](), set[str]()
    for piece in plan.passages:
        lengths[piece.item.key] += piece.length + 1
        if piece.removes:
            losing.add(piece.item.key)
        if len(piece.brings) > 1 and size(piece.text) > PART_BYTES:
            too_large.add(piece.item.key)
    found = {}
    for key in [key for key in lengths if (key in losing or key in too_large) and key not in plan.over_budget]:
        new, old = plan.view.get(key), plan.before.ledger.get(key)
        if new and new.blocks:
            if key in too_large or sum(len(block.text) for block in new.blocks) + _WORTH_SAVING < lengths[key]:
                found[key] = False
        elif old and _length_kept(plan, old) + _WORTH_SAVING < lengths[key]:
            found[key] = True
    return found


def _length_kept(plan: Delta, old: Item) -> int:
    """Of the text of a deleted item that stays in force, and would have to be sent again under its present name."""
    withdrawals = (piece for piece in plan.passages if piece.kind is Kind.WITHDRAWAL and piece.item.key == old.key)
    lost = sum(len(passage.text) for piece in withdrawals for passage in piece.removes)
    return sum(len(block.text) for block in old.blocks) - lost


def _file_piece(key: str, view: Items, known: Knowledge, *, in_part: bool) -> Piece:
    new, held = view.get(key), known.ledger.get(key)
    removes = tuple(passages_of(held, without=blocks_by_id(new))) if held else ()
    if new and new.blocks:
        return Piece(Kind.FILE, new, note=wording.file_replaced(new), removes=removes)
    old = held or known.outdated[key]
    return Piece(Kind.FILE, old, note=wording.file_withdrawn(old, in_part=in_part), removes=removes)


def _section_piece(relocation: Relocation) -> Piece:
    old, new = (wording.label(section.item, section.headings) for section in (relocation.old, relocation.new))
    known_as = wording.label(relocation.old.item, relocation.old.item.shortened(relocation.old.headings))
    return Piece(Kind.SECTION, relocation.new.item, note=wording.section_moved(known_as, new) if old != new else "")


def _without(known: Knowledge, keys: Container[str]) -> Knowledge:
    return Knowledge(*({key: item for key, item in items.items() if key not in keys} for items in known))


def _relocated(known: Knowledge, relocations: Sequence[Relocation], view: Items) -> Knowledge:
    ledger = dict(relocated(known.ledger, [one for one in relocations if not one.outdated]))
    for key in {one.new.item.key for one in relocations if not one.outdated}:
        # The line that tells of a section's new place also gives the headings above it.
        sections, held = sections_with_text(ledger[key].blocks), blocks_by_id(ledger[key])
        titles = [b for b in view[key].blocks if b.kind == "heading" and b.path in sections and b.id not in held]
        ledger[key] = ledger[key].with_blocks((*titles, *ledger[key].blocks))
    return Knowledge(ledger, relocated(known.outdated, [one for one in relocations if one.outdated]))


def _blocks_after(
    old: Item | None, new: Item | None, leaving: set[str], arriving: set[str], awaited: set[str]
) -> tuple[Block, ...]:
    """The view's blocks in its order, then the others. Those that an `awaited` piece will remove keep their order."""
    before, wanted = blocks_by_id(old), blocks_by_id(new)
    held = ((before.keys() - leaving) | arriving) - awaited
    current = [block for block in wanted.values() if block.id in held]
    others = [b for b in before.values() if b.id in awaited or (b.id not in wanted and b.id not in leaving)]
    if len(current) == len(wanted) and not others:
        return tuple(current)
    sections, were = sections_with_text((*current, *others)), sections_with_text(before.values())
    # A session knows a heading from the text under it, and forgets it with the last of that text.
    known = [b for b in wanted.values() if b.id in held or (_heads(b, sections) and b.id not in awaited)]
    return (*known, *(b for b in others if _heads(b, sections) or not _heads(b, were) or b.id in awaited))


def _heads(block: Block, sections: Container[tuple[str, ...]]) -> bool:
    return block.kind == "heading" and block.path in sections


def _outdated_after(unsent: list[Piece]) -> Items:
    waiting = grouped((one for piece in unsent for one in piece.removes if one.outdated), lambda one: one.item)
    return {
        item.key: item.with_blocks(part for one in sorted(own, key=lambda one: one.position) for part in one.parts)
        for item, own in waiting.items()
    }


def _held_ids(pieces: Iterable[Piece]) -> defaultdict[str, set[str]]:
    """By key, the ids of the ledger's blocks that the pieces remove."""
    found = defaultdict[str, set[str]](set)
    for passage in (passage for piece in pieces for passage in piece.removes if not passage.outdated):
        found[passage.item.key].update(part.id for part in passage.parts)
    return found
