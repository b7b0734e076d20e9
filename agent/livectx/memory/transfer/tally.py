"""What an import did."""

from collections import Counter
from dataclasses import dataclass, field

from livectx.memory.schema import PRIVATE


@dataclass
class Tally:
    """A tally counts the rows that an import read and added, and collects its remarks."""

    read: Counter[str] = field(default_factory=Counter)
    added: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, table: str, *, added: bool) -> None:
        if not table.startswith(PRIVATE):
            self.read[table] += 1
            self.added[table] += 1 if added else 0
