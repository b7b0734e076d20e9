"""Sections that have a new title, a new parent or a new file, and so cost one line in place of their text."""

from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from livectx.core.delta.passage_changes import Matching
from livectx.core.delta.passages import Passage, plain_titles
from livectx.core.rules.items import Item, Items
from livectx.text.blocks import Block
from livectx.text.measure import digest

# Up to this many characters, saying a section again is as short as saying where it went, and plainer.
_SHORT_SECTION = 120

_Titles = tuple[str, ...]


class Section(NamedTuple):
    """A section is the part of an item that stands under some headings."""

    item: Item
    headings: _Titles
    path: tuple[str, ...]


class Relocation(NamedTuple):
    old: Section
    new: Section
    outdated: bool


class _Sizes:
    """This counts how much text the sections of the old items have, and how much of it has left its place."""

    def __init__(self, matching: Matching, view: Items) -> None:
        self._view = view
        self._counted: dict[Item, Counter[tuple[str, ...]]] = {}
        self._left: Counter[tuple[Item, tuple[str, ...]]] = Counter()
        for passage in (*matching.gone, *matching.kept_elsewhere):
            for path in () if passage.is_heading else _prefixes(passage.block.path[: len(passage.block.headings)]):
                self._left[passage.item, path] += len(passage.text)

    def whole(self, section: Section) -> int:
        return self._count(section.item)[section.path]

    def keeps_something(self, section: Section, *, outdated: bool) -> bool:
        # Of outdated text only a part may be on record, so the view must show that the section is no more.
        if outdated and (current := self._view.get(section.item.key)) and self._count(current)[section.path]:
            return True
        return self._left[section.item, section.path] < self.whole(section)

    def _count(self, item: Item) -> Counter[tuple[str, ...]]:
        if item not in self._counted:
            sizes = self._counted[item] = Counter()
            for block in item.blocks:
                for path in () if block.kind == "heading" else _prefixes(block.path[: len(block.headings)]):
                    sizes[path] += len(block.text)
        return self._counted[item]


def find_relocations(matching: Matching, view: Items, closed: Container[str]) -> list[Relocation]:
    """Inner sections come first. Nothing is moved into the items whose keys are `closed`."""
    votes: Counter[Relocation] = Counter()
    sizes = _Sizes(matching, view)
    for old, new in _same_words(matching):
        if new.item.key not in closed and (relocation := _widest_relocation(old, new, sizes)):
            votes[relocation] += len(old.text)
    chosen: dict[Section, Relocation] = {}
    for relocation, size in votes.most_common():
        if size > max(_SHORT_SECTION, sizes.whole(relocation.old) // 2):
            chosen.setdefault(relocation.old, relocation)
    # Where two sections swap their titles, one line after another would send both to the same place.
    emptied = {(section.item.key, section.path): section for section in chosen}
    plain = [
        relocation
        for relocation in chosen.values()
        if all(
            emptied.get((relocation.new.item.key, path), relocation.old) == relocation.old
            for path in _prefixes(relocation.new.path)
        )
    ]
    return sorted(plain, key=lambda relocation: -len(relocation.old.path))


def relocated(items: Items, relocations: Sequence[Relocation]) -> Items:
    """The items, with the blocks of each old section standing in the new one."""
    targets = {(one.old.item.key, one.old.path): one for one in relocations}
    blocks = {key: list[Block]() for one in relocations for key in (one.old.item.key, one.new.item.key)}
    settings = {one.new.item.key: one.new.item for one in relocations}
    for key in [key for key in blocks if key in items]:
        for block in items[key].blocks:
            sections = reversed(list(_prefixes(block.path[: len(block.headings)])))
            relocation = next((targets[key, path] for path in sections if (key, path) in targets), None)
            if relocation is None:
                blocks[key].append(block)
            elif block.kind != "heading" or block.path != relocation.old.path:
                blocks[relocation.new.item.key].append(_moved(block, relocation))
    changed = {
        key: (items[key] if key in items and items[key].blocks else settings[key]).with_blocks(
            {block.id: block for block in own}.values()
        )
        for key, own in blocks.items()
    }
    return {**items, **changed}


def _moved(block: Block, relocation: Relocation) -> Block:
    depth = len(relocation.old.path)
    path, headings = relocation.new.path + block.path[depth:], relocation.new.headings + block.headings[depth:]
    return block._replace(id=digest(*path, block.body), path=path, headings=headings)


def _same_words(matching: Matching) -> Iterator[tuple[Passage, Passage]]:
    waiting: dict[tuple[object, ...], deque[Passage]] = {}
    for new in (*matching.added, *matching.newer) if matching.gone else ():
        waiting.setdefault((new.meaning, new.place.leads, new.item.terms), deque()).append(new)
    for old in matching.gone:
        queue = waiting.get((old.meaning, old.place.leads, old.item.terms))
        if queue and old.item.announced and not old.is_heading:
            yield old, queue.popleft()


def _widest_relocation(old: Passage, new: Passage, sizes: _Sizes) -> Relocation | None:
    """The outermost section that could have taken the passage to its new place, and left nothing behind."""
    before, after = plain_titles(old.block.headings), plain_titles(new.block.headings)
    common = 0
    while common < min(len(before), len(after)) and before[-1 - common] == after[-1 - common]:
        common += 1
    for inner in range(common, -1, -1):
        section = _section(old, len(before) - inner)
        if not sizes.keeps_something(section, outdated=old.outdated):
            return Relocation(section, _section(new, len(after) - inner), old.outdated)
    return None


def _section(passage: Passage, depth: int) -> Section:
    return Section(passage.item, passage.block.headings[:depth], passage.block.path[:depth])


def _prefixes(path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return (path[:depth] for depth in range(len(path) + 1))
