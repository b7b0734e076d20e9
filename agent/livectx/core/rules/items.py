"""Items: what providers supply, and what views and ledgers are made of.

A view is the items that a session should hold, and a ledger those that it is known to hold, under the names by which
it knows them. A ledger has whole items by their hashes, and not single blocks. So a hook with nothing to say compares
no blocks, and sessions that hold the same item share one stored copy.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from livectx.plumbing.cached import cached_property
from livectx.plumbing.grouping import grouped
from livectx.text.blocks import Block, whole_blocks
from livectx.text.measure import digest, estimate_tokens
from livectx.text.sentences import sentences_of

Terms = tuple[str, bool]

PASSING_KEY = "passing instructions from the user"
"""The key of the one item that holds what `livectx tell` says."""

# A title with fewer characters, such as "Commands", says little without the heading above it.
_SHORTEST_CLEAR_TITLE = 15


@dataclass(frozen=True, eq=False)
class Item:
    """An item is a named run of blocks. In a ledger it may hold only some of them, or some that are out of date."""

    key: str
    blocks: tuple[Block, ...]
    priority: int = 50
    announced: bool = True
    """Whether the session is told when text is removed."""
    absolute: bool = False
    budgeted: bool = True
    """Whether it may be held back when the session's budget is spent."""
    scope: str = ""
    """Where it applies, in words; empty for everywhere."""
    topic: str = "rules"
    native: bool = False
    live: bool = False
    unknown: bool = False
    """In a ledger: the session holds some version of this, and nobody knows which."""
    personal: bool = False
    """Whether it is the user's own, for every project."""
    replaced_by: tuple[str, ...] = ()
    """For outdated text: the ids of the blocks that came after it, and so may be its new wording."""
    label: str = ""
    """What a receipt says of it, where its key tells a person nothing. It is not stored."""

    @cached_property
    def hash(self) -> str:
        settings = (self.priority, self.announced, self.budgeted, self.topic, self.native, self.live, self.unknown)
        described = repr((self.terms, settings, self.personal, self.replaced_by))
        return digest(self.key, described, *(block.id for block in self.blocks))

    @cached_property
    def bodies(self) -> tuple[str, ...]:
        """Of its blocks other than headings."""
        return tuple(block.body for block in self.blocks if block.kind != "heading")

    @cached_property
    def tokens(self) -> int:
        """What it takes to send it whole."""
        return estimate_tokens("\n\n".join((f"[{self.key} {self.scope}]", *(block.text for block in self.blocks))))

    @cached_property
    def by_sentence(self) -> Mapping[int, Sequence[int]]:
        """The positions of the blocks that have a sentence, by the hash of its opening."""
        found: dict[int, list[int]] = {}
        for position, parts in whole_blocks(self.blocks):
            for sentence in sentences_of(parts):
                found.setdefault(hash(sentence.opening), []).append(position)
        return found

    @property
    def terms(self) -> Terms:
        """The same text under other terms is another instruction."""
        return self.scope, self.absolute

    @property
    def covering_terms(self) -> tuple[Terms, ...]:
        """The terms under which the same text says at least as much."""
        return self.terms, (self.scope, True), ("", self.absolute), ("", True)

    @cached_property
    def title(self) -> str | None:
        """The heading above all its other headings, if there is one."""
        outermost = {block.headings[0] for block in self.blocks if block.headings}
        return outermost.pop() if len(outermost) == 1 else None

    def shortened(self, headings: tuple[str, ...]) -> tuple[str, ...]:
        """The innermost headings of a section: enough to say what it is about, and to tell it from the others."""
        others = [one for one in self._sections_by_title.get(headings[-1], ()) if one != headings] if headings else []
        for count in range(1, len(headings)):
            inner = headings[-count:]
            if sum(map(len, inner)) >= _SHORTEST_CLEAR_TITLE and all(other[-count:] != inner for other in others):
                return inner
        return headings

    @cached_property
    def _sections_by_title(self) -> Mapping[str, Sequence[tuple[str, ...]]]:
        return grouped({block.headings for block in self.blocks if block.headings}, lambda headings: headings[-1])

    def with_blocks(self, blocks: Iterable[Block]) -> Self:
        return replace(self, blocks=tuple(blocks))


def some_version(key: str) -> Item:
    return Item(key, (), native=True, unknown=True)


Items = Mapping[str, Item]
"""A view or a ledger, by key.

A ledger has each block under the name by which the session knows it. Text that has moved to another file without
the session being told stays under the old name, and the new name has an item without it.
"""


def blocks_by_id(item: Item | None) -> dict[str, Block]:
    return {block.id: block for block in item.blocks} if item else {}


def differing_keys(one: Items, other: Items) -> list[str]:
    return [key for key in {**one, **other} if key not in one or key not in other or one[key].hash != other[key].hash]
