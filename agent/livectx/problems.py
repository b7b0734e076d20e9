"""Problems: faults that `status` shows while livectx goes on working."""

from typing import NamedTuple


class Problem(NamedTuple):
    """Something is wrong with one source or one part of livectx, and the others go on working."""

    source: str
    message: str

    def __str__(self) -> str:
        return f"{self.source}: {self.message}"
