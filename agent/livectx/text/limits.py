"""The limits on the size of rules, which bound the time and memory that reading them takes.

`docs/limits.md` lists them.

A table's row counts as many cells as its header has. Each block counts its headings again, and up to 400 bytes of each
lead. Globs are counted after braces are expanded, and once more for every 100 characters; rules with the same globs
count once.
"""

from dataclasses import dataclass

_KB, _MB = 1024, 1024 * 1024


class PastLimitError(Exception):
    """A text is too large to use. The message names the limit, and completes "the file ..."."""


@dataclass(frozen=True, eq=False)
class Limit:
    """A limit says how much of one thing a rule may have, and how much all the rules of a project."""

    unit: str
    ordinary: int
    """A rule that has more than this is large. Large rules share only half of the project's amount."""
    rule: int
    project: int

    def fault(self, amount: int) -> str | None:
        """Return why one rule cannot have this amount, if it cannot."""
        return f"is past the limit of {self.rule:,} {self.unit} for a rule" if amount > self.rule else None

    def check(self, amount: int) -> None:
        if fault := self.fault(amount):
            raise PastLimitError(fault)


TEXT_BYTES = Limit("bytes of text", ordinary=128 * _KB, rule=_MB, project=32 * _MB)
FRONT_MATTER = Limit("characters of front matter", ordinary=4000, rule=64_000, project=2_000_000)
ELEMENTS = Limit("lines, list or quote markers and table cells", ordinary=5000, rule=100_000, project=500_000)
REPEATED = Limit("characters of repeated headings and leads", ordinary=250_000, rule=8_000_000, project=64_000_000)
PATTERNS = Limit("glob patterns", ordinary=100, rule=2000, project=20_000)
IMPORTS = Limit("words that may be imports", ordinary=100, rule=2000, project=20_000)
