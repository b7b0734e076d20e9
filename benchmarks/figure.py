"""A measured figure, and the tables of figures in docs/performance.md."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

HEADER = "| What | Measured | Baseline in the same run | Target |\n|---|---|---|---|"
_TABLE = re.compile(r"^(<!-- parts: (.*) -->)\n(?:\|.*\n)*", re.MULTILINE)


class Figure(NamedTuple):
    what: str
    measured: str
    baseline: str
    target: str
    met: bool
    is_detail: bool = False
    """It is printed, and stands in the docs only if its target is missed."""

    @property
    def row(self) -> str:
        return f"| {' | '.join(self[:4])}{'' if self.met else ' (missed)'} |"


def with_tables(page: str, measured: Mapping[str, Sequence[Figure]]) -> str:
    """Rewrite each table under a comment such as `<!-- parts: hooks deltas -->`, if all its parts were measured."""

    def table(found: re.Match[str]) -> str:
        if not measured.keys() >= set(parts := found[2].split()):
            return found[0]
        rows = (figure.row for part in parts for figure in measured[part] if not (figure.is_detail and figure.met))
        return "\n".join((found[1], HEADER, *rows, ""))

    return _TABLE.sub(table, page)
