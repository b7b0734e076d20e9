"""Telling text that only moved from text that changed."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from livectx.rules.items import Item, Items, Terms
from livectx.text.blocks import Block

Path = tuple[str, ...]

# Up to this size, what stands under a renamed heading is simply said again.
_SHORT_SECTION = 400


class Copies:
    """Finds a block in other items.

    A section that gets a file of its own loses its outer headings, and still says the same. One that
    gains headings may not.
    """

    def __init__(self, shared: set[str], items: Iterable[Item] = ()) -> None:
        """Only blocks whose bodies are in `shared` can have copies."""
        self._shared = shared
        self._owners: defaultdict[tuple[object, ...], dict[str, Block]] = defaultdict(dict)
        for item in items if shared else ():
            if not shared.isdisjoint(item.bodies):
                for block in item.blocks:
                    self.add(item, block)

    def add(self, item: Item, block: Block) -> None:
        if block.body not in self._shared:
            return
        entries = [("whole", block.path), *(("end", end) for end in _ends(block))]
        for key in (block.body, *((item.terms, block.body, *entry) for entry in entries)):
            owners = self._owners[(key,)]
            # Two are enough to find one that is not the asker.
            if len(owners) < 2:
                owners.setdefault(item.key, block)

    def source_of(self, item: Item, block: Block, terms: Iterable[Terms]) -> tuple[str, Block] | None:
        """Another item's key and its copy, under the block's headings and perhaps more."""
        return self._first(item, block, ((one, block.body, "end", block.path) for one in terms))

    def heir_of(self, item: Item, block: Block, terms: Iterable[Terms]) -> tuple[str, Block] | None:
        """The same, under the block's headings or the innermost of them."""
        return self._first(item, block, ((one, block.body, "whole", end) for one in terms for end in _ends(block)))

    def anywhere(self, item: Item, block: Block) -> str:
        """The key of another item that has the same words in any place, or nothing."""
        found = self._first(item, block, [block.body])
        return found[0] if found else ""

    def _first(self, item: Item, block: Block, keys: Iterable[object]) -> tuple[str, Block] | None:
        if block.body not in self._shared:
            return None
        owners = (owner for key in keys for owner in self._owners.get((key,), {}).items())
        return next((owner for owner in owners if owner[0] != item.key), None)


def shared_bodies(view: Items, ledger: Items, changed: Iterable[str]) -> set[str]:
    """Of the bodies in the changed items, those that stand under more than one key."""
    asked = {block.body for key in changed for items in (view, ledger) if key in items for block in items[key].blocks}
    holders: defaultdict[str, set[str]] = defaultdict(set)
    for item in {*view.values(), *ledger.values()}:
        if not asked.isdisjoint(item.bodies):
            for body in asked.intersection(item.bodies):
                holders[body].add(item.key)
    return {body for body, keys in holders.items() if len(keys) > 1}


def _ends(block: Block) -> Iterator[Path]:
    return (block.path[start:] for start in range(len(block.headings) + 1))


def left_behind(current: Item, earlier: Item) -> list[Block]:
    """The blocks of an earlier version that no longer hold."""
    old_ids, new_ids = ({block.id for block in item.blocks} for item in (earlier, current))
    gone = [block for block in earlier.blocks if block.id not in new_ids]
    stayed = find_renames(earlier, current, gone, [b for b in current.blocks if b.id not in old_ids]).stayed
    return [block for block in gone if block.id not in stayed]


def beside(current: Item, earlier: Item | None) -> Item:
    """What a session holds that has an item, and still has the text of an earlier version."""
    if earlier is None or earlier.hash == current.hash:
        return current
    if earlier.unknown:
        return earlier
    if reordered_steps(earlier, current):
        # Only the old order tells the next delta that there is one to withdraw.
        return current.with_blocks({block.id: block for block in (*earlier.blocks, *current.blocks)}.values())
    extra = left_behind(current, earlier)
    return current.with_blocks((*current.blocks, *extra)) if extra else current


@dataclass
class Renames:
    """Blocks that stayed where they were while a heading or a lead above them was reworded."""

    stayed: set[str] = field(default_factory=set)
    """The ids of such blocks in the old version."""
    known: set[str] = field(default_factory=set)
    """Their ids in the new version, except for those that are worth saying again."""
    successors: dict[Path, str] = field(default_factory=dict)
    """For each old place, the words that replace it."""


def find_renames(old: Item, new: Item, gone: list[Block], added: list[Block]) -> Renames:
    if not (gone and added):
        return Renames()
    old_places, new_places = ({block.place for block in item.blocks} for item in (old, new))
    section_sizes: Counter[Path] = Counter()
    for block in added:
        section_sizes[block.path] += len(block.text)
    candidates: defaultdict[tuple[str, str], deque[Block]] = defaultdict(deque)
    for block in gone:
        candidates[_likeness(block)].append(block)
    renames, targets = Renames(), dict[Path, Path]()
    for block in added:
        if not (queue := candidates[_likeness(block)]):
            continue
        before = queue[0]
        at = _reworded_at(before.path, block.path)
        if at is None:
            continue
        was, now = before.path[: at + 1], block.path[: at + 1]
        if was in new_places or now in old_places or targets.setdefault(was, now) != now:
            continue
        queue.popleft()
        renames.stayed.add(before.id)
        parent = (*block.headings, *block.leads)[at]
        renames.successors[was] = parent
        introduces = at < len(block.headings) or parent.endswith((":", "*", ">"))
        direct = now == block.path and block.kind != "heading"
        if not (direct and introduces and section_sizes[now] <= _SHORT_SECTION):
            renames.known.add(block.id)
    return renames


def _likeness(block: Block) -> tuple[str, str]:
    return block.body, block.path[-1] if block.kind == "heading" else ""


def _reworded_at(before: Path, after: Path) -> int | None:
    """Where two paths differ, if by one element that was reworded, put in or taken out above the rest."""
    at = next((at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), None)
    if at is None:
        return None
    rests = ((before[at + 1 :], after[at + 1 :]), (before[at:], after[at + 1 :]), (before[at + 1 :], after[at:]))
    return at if any(one == other for one, other in rests) else None


def reordered_steps(old: Item, new: Item) -> list[list[Block]]:
    """The numbered lists of the new version whose surviving steps come in another order."""
    before, after = _procedures(old), _procedures(new)
    found = []
    for parent, steps in after.items():
        was, now = [step.id for step in before.get(parent, [])], [step.id for step in steps]
        common = set(was) & set(now)
        if [step for step in was if step in common] != [step for step in now if step in common]:
            found.append(steps)
    return found


def _procedures(item: Item) -> dict[tuple[str, Path], list[Block]]:
    procedures: dict[tuple[str, Path], list[Block]] = defaultdict(list)
    for block in item.blocks:
        if block.numbered:
            procedures[block.kind, block.place[:-1]].append(block)
    return procedures
