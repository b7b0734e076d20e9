"""Telling text that only moved from text that changed."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from livectx.rules.items import Item, Terms
from livectx.text.blocks import Block

Path = tuple[str, ...]

# Up to this size, what stands under a renamed heading is simply said again.
_SHORT_SECTION = 400


class Copies:
    """Finds a block in other items.

    A section that gets a file of its own loses its outer headings, so two copies are the same when
    one's headings are the end of the other's.
    """

    def __init__(self, items: Iterable[Item] = (), bodies: frozenset[str] = frozenset()) -> None:
        self._owners: defaultdict[tuple[object, ...], dict[str, Block]] = defaultdict(dict)
        for item in items:
            for block in item.blocks:
                if block.body in bodies and block.kind != "heading":
                    self.add(item, block)

    def add(self, item: Item, block: Block) -> None:
        entries = [("whole", block.path), *(("end", end) for end in _ends(block))]
        for terms in (item.terms, None):
            for entry in entries:
                owners = self._owners[terms, block.body, *entry]
                # Two are enough to find one that is not the asker.
                if len(owners) < 2:
                    owners.setdefault(item.key, block)

    def find(self, block: Block, terms: Terms | None, *, outside: str) -> tuple[str, Block] | None:
        """The key of another item with these terms (None for any) that has the block, and its copy."""
        for entry in (("end", block.path), *(("whole", end) for end in _ends(block))):
            for key, copy in self._owners.get((terms, block.body, *entry), {}).items():
                if key != outside:
                    return key, copy
        return None


def _ends(block: Block) -> Iterator[Path]:
    return (block.path[start:] for start in range(len(block.headings) + 1))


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
        introduces = at < len(block.headings) or parent.rstrip("*_").endswith(":")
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
    rests = (
        (before[at + 1 :], after[at + 1 :]),
        (before[at:], after[at + 1 :]),
        (before[at + 1 :], after[at:]),
    )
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
