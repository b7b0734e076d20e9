"""Sections that have a new title, a new parent or a new file, and so cost one line in place of their text."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from livectx.core.delta.passage_changes import Matching
from livectx.core.delta.passages import Passage, plain_titles
from livectx.core.delta.similarity import pair_equal
from livectx.core.rules.items import Item, Items
from livectx.plumbing.grouping import grouped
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


def find_relocations(matching: Matching, view: Items, closed: Container[str]) -> list[Relocation]:
    """Inner sections come first. Nothing is moved into the items whose keys are `closed`."""
    leaving = grouped((*matching.gone, *matching.kept_elsewhere), lambda one: one.item)
    sizes = cache(lambda item: _section_sizes(item.blocks))
    sizes_left = cache(lambda item: _section_sizes(part for one in leaving[item] for part in one.parts))

    def is_emptied(section: Section, outdated: bool) -> bool:
        # Of outdated text only a part may be on record, so the view must show that the section is no more.
        if outdated and (current := view.get(section.item.key)) and sizes(current)[section.path]:
            return False
        return sizes_left(section.item)[section.path] >= sizes(section.item)[section.path]

    votes: Counter[Relocation] = Counter()
    for old, new in _same_words(matching).items():
        possible = (one for one in _possible_relocations(old, new) if is_emptied(one.old, one.outdated))
        if new.item.key not in closed and (relocation := next(possible, None)):
            votes[relocation] += len(old.text)
    chosen: dict[Section, Relocation] = {}
    for relocation, size in votes.most_common():
        if size > max(_SHORT_SECTION, sizes(relocation.old.item)[relocation.old.path] // 2):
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
            sections = reversed(list(_prefixes(block.section)))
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


def _section_sizes(blocks: Iterable[Block]) -> Counter[tuple[str, ...]]:
    """How much of their text stands under each heading, by its path."""
    sizes = Counter[tuple[str, ...]]()
    for block in blocks:
        for path in () if block.kind == "heading" else _prefixes(block.section):
            sizes[path] += len(block.text)
    return sizes


def _same_words(matching: Matching) -> dict[Passage, Passage]:
    old = [one for one in matching.gone if one.item.announced and not one.is_heading]
    new = [*matching.added, *matching.newer] if old else []
    return pair_equal(old, new, lambda one: (one.meaning, one.place.leads, one.item.terms))


def _possible_relocations(old: Passage, new: Passage) -> Iterator[Relocation]:
    """Those that could have taken the passage to its new place, the outermost section's first."""
    before, after = plain_titles(old.block.headings), plain_titles(new.block.headings)
    common = 0
    while common < min(len(before), len(after)) and before[-1 - common] == after[-1 - common]:
        common += 1
    for inner in range(common, -1, -1):
        yield Relocation(_section(old, len(before) - inner), _section(new, len(after) - inner), old.outdated)


def _section(passage: Passage, depth: int) -> Section:
    return Section(passage.item, passage.block.headings[:depth], passage.block.path[:depth])


def _prefixes(path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return (path[:depth] for depth in range(len(path) + 1))
