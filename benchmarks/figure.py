from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    measured: str
    baseline: str
    target: str
    met: bool
