"""Passages: blocks as the delta compares them, by what they say and where they stand."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from livectx.core.rules.items import Item, Items
from livectx.plumbing.cached import cached_property
from livectx.text.blocks import HEADING_NUMBER, LIST_MARKER, Block, as_lead, whole_block_at, whole_blocks
from livectx.text.sentences import Sentence, is_code, is_fence_line, sentences_of, without_emphasis, word_set

_LAYOUT = re.compile(r"[\s|:>-]")


class Place(NamedTuple):
    """A place is the headings that a passage stands under, without their layout and emphasis."""

    key: str
    headings: tuple[str, ...]
    leads: tuple[str, ...]


class Passage:
    """A passage is one block of an item, with all its parts."""

    def __init__(self, item: Item, position: int, parts: tuple[Block, ...], *, outdated: bool = False) -> None:
        self.item, self.position, self.parts, self.block = item, position, parts, parts[0]
        self.outdated = outdated
        """Whether the session may still go by it, but cannot be counted on to have it."""
        self.is_heading = self.block.kind == "heading"

    @property
    def is_complete(self) -> bool:
        return len(self.parts) == self.block.parts

    @cached_property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    @cached_property
    def sentences(self) -> list[Sentence]:
        return sentences_of(self.parts)

    @cached_property
    def statements(self) -> list[str]:
        """The plain forms of its sentences, or of its lines of code that have a word in them."""
        lines = [sentence.plain.strip() for sentence in self.sentences]
        if not is_code(self.block):
            return lines
        return [line for line in lines if re.search(r"\w", line) and not is_fence_line(line)]

    @cached_property
    def words(self) -> frozenset[str]:
        return word_set(" ".join(self.statements))

    @cached_property
    def meaning(self) -> tuple[object, ...]:
        """Equal for passages that say the same."""
        return self.is_heading, self.block.numbered, len(self.parts), *(sentence.plain for sentence in self.sentences)

    @cached_property
    def place(self) -> Place:
        titles = self.block.headings[:-1] if self.is_heading else self.block.headings
        return Place(self.item.key, plain_titles(titles), tuple(map(_plain_lead, self.block.leads)))

    @cached_property
    def as_lead(self) -> str:
        """How it appears in the places of the passages that it leads."""
        return _plain_lead(as_lead(self.block.kind, self.text))

    @property
    def place_below(self) -> Place:
        return self.place._replace(leads=(*self.place.leads, self.as_lead))


def passages_of(item: Item, *, without: Container[str] = (), outdated: bool = False) -> list[Passage]:
    """The passages of an item, except for the blocks whose ids are in `without`.

    A heading is a passage only if nothing stands under it. Any other is part of the place of what does.
    """
    found, sections = [], None
    for position, parts in whole_blocks(item.blocks):
        if parts[0].id in without and parts[-1].id in without:
            continue
        if parts[0].kind == "heading":
            sections = sections_with_text(item.blocks) if sections is None else sections
            if parts[0].path in sections:
                continue
        rest = tuple(part for part in parts if part.id not in without)
        found.append(Passage(item, position + len(parts) - len(rest), rest, outdated=outdated))
    return found


def sections_with_text(blocks: Iterable[Block]) -> set[tuple[str, ...]]:
    """The paths of the headings that any of the blocks stands under."""
    innermost = {block.section for block in blocks if block.kind != "heading"}
    return {path[:depth] for path in innermost for depth in range(1, len(path) + 1)}


@lru_cache(maxsize=1024)
def plain_titles(titles: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(HEADING_NUMBER.sub("", without_emphasis(title)) for title in titles)


@lru_cache(maxsize=256)
def _plain_lead(text: str) -> str:
    return _LAYOUT.sub("", without_emphasis(LIST_MARKER.sub("", text)))


def passages_sharing_a_sentence(items: Iterable[Item], asked: Iterable[Passage]) -> Iterator[Passage]:
    """It is enough that the sentences open alike."""
    hashes = {hash(sentence.opening) for passage in asked for sentence in passage.sentences}
    for item in items if hashes else ():
        index = item.by_sentence
        for position in sorted({position for shared in index.keys() & hashes for position in index[shared]}):
            yield Passage(item, position, whole_block_at(item.blocks, position))


class Copies:
    """This finds the same passage in other items.

    A section that gets a file of its own loses its outer headings, and still says the same. One that gains
    headings may not.
    """

    def __init__(self, passages: Iterable[Passage] = ()) -> None:
        self._found: defaultdict[tuple[object, ...], dict[str, Passage]] = defaultdict(dict)
        for passage in passages:
            self.add(passage)

    def add(self, passage: Passage) -> None:
        for entry in (("all", passage.place.headings), *(("inner", inner) for inner in _inner_headings(passage))):
            owners = self._found[passage.meaning, passage.place.leads, passage.item.terms, *entry]
            # Two are enough to find one that is not the asker's own.
            if len(owners) < 2:
                owners.setdefault(passage.item.key, passage)

    def source_of(self, new: Passage) -> Passage | None:
        """A copy from which a session already knows the passage: under its headings, and perhaps more."""
        return self._first(new, [("inner", new.place.headings)])

    def successor_of(self, old: Passage) -> Passage | None:
        """A copy that keeps the passage in force: under its headings, or the innermost of them."""
        return self._first(old, [("all", inner) for inner in _inner_headings(old)])

    def _first(self, passage: Passage, entries: list[tuple[str, tuple[str, ...]]]) -> Passage | None:
        for terms in passage.item.covering_terms if self._found else ():
            for entry in entries:
                for key, copy in self._found.get((passage.meaning, passage.place.leads, terms, *entry), {}).items():
                    if key != passage.item.key:
                        return copy
        return None


def _inner_headings(passage: Passage) -> Iterator[tuple[str, ...]]:
    headings = passage.place.headings
    return (headings[start:] for start in range(len(headings) + 1))


class InForce:
    """Finds where in a view the sentences of some old passages still stand. Those are never called withdrawn."""

    def __init__(self, view: Items, old: Sequence[Passage], kept_elsewhere: Sequence[Passage] = ()) -> None:
        """Passages that are `kept_elsewhere` count as standing where the session knows them too."""
        self._places: defaultdict[str, set[Place]] = defaultdict(set)
        self._meanings = set[tuple[object, ...]]()
        self._openings = set[str]()
        for passage in (*passages_sharing_a_sentence(view.values(), old), *kept_elsewhere):
            self._meanings.add(passage.meaning)
            self._openings.update(sentence.opening for sentence in passage.sentences)
            for statement in passage.statements:
                self._places[statement].add(passage.place)

    def places_of(self, sentence: Sentence) -> set[Place]:
        return self._places.get(sentence.plain.strip(), set())

    def has_one_that_opens_like(self, sentence: Sentence) -> bool:
        return sentence.opening in self._openings

    def has_any_of(self, passage: Passage) -> bool:
        """Single lines of code do not count, since unrelated examples share them."""
        if is_code(passage.block):
            return passage.meaning in self._meanings
        return any(map(self.places_of, passage.sentences))

    def keeps_in_place(self, passage: Passage) -> bool:
        """Whether some of its prose still stands where it stood."""
        return not is_code(passage.block) and any(passage.place in self.places_of(one) for one in passage.sentences)
