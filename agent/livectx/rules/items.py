"""Items: what providers supply, and what views and ledgers are made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from livectx.text.blocks import Block
from livectx.text.measure import digest

Terms = tuple[str, bool]
PLAIN: Terms = ("", False)


@dataclass(frozen=True, eq=False)
class Item:
    """A named run of blocks. In a ledger it may hold only some of them, or some that are out of date."""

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

    @cached_property
    def hash(self) -> str:
        settings = (self.priority, self.announced, self.budgeted, self.topic, self.native, self.live, self.unknown)
        return digest(self.key, repr((self.terms, settings)), *(block.id for block in self.blocks))

    @cached_property
    def bodies(self) -> tuple[str, ...]:
        """Of its blocks other than headings."""
        return tuple(block.body for block in self.blocks if block.kind != "heading")

    @property
    def terms(self) -> Terms:
        """The same text under other terms is another instruction."""
        return self.scope, self.absolute

    def with_blocks(self, blocks: Iterable[Block]) -> Self:
        return replace(self, blocks=tuple(blocks))


def some_version(key: str) -> Item:
    return Item(key, (), native=True, unknown=True)


Items = Mapping[str, Item]
"""A view or a ledger, by key."""
