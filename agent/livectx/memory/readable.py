"""Values of the memory as a person reads and compares them. Pure."""

from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

from livectx.memory.index import parsed
from livectx.memory.versions import encode

_DEEPEST = 8
_SURROUNDING_CHARACTERS = 160


class Difference(NamedTuple):
    """This is the part of a text in which it differs from another, with what stands before and after it."""

    before: str
    part: str
    after: str


def outline(value: object) -> str:
    """A JSON value with a line for each field or element, and what is nested indented."""
    return "\n".join(_lines(value, 0))


def difference(text: str, others: Sequence[str]) -> Difference:
    """Compare a text with the other one that begins most like it. What they share is cut short."""
    rivals = [other for other in others if other != text] or [text]
    start, closest = max((_shared_start(text, other), other) for other in rivals)
    end = len(text) - _shared_start(text[start:][::-1], closest[start:][::-1])
    before, after, most = text[:start], text[end:], _SURROUNDING_CHARACTERS
    return Difference(
        before if len(before) <= most else f"…{before[-most:]}",
        text[start:end],
        after if len(after) <= most else f"{after[:most]}…",
    )


def _shared_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))


def _has_parts(value: object) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _lines(value: object, depth: int) -> Iterator[str]:
    if not isinstance(value, dict | list) or not value or depth == _DEEPEST:
        # The text "1" keeps its quotes, or it would look like the number.
        yield from (value if value and isinstance(value, str) and parsed(value) == value else encode(value)).split("\n")
        return
    parts = (
        [(f"{name}:", one) for name, one in value.items()] if isinstance(value, dict) else [("-", one) for one in value]
    )
    for lead, part in parts:
        lines = _lines(part, depth + 1)
        yield lead if lead != "-" and _has_parts(part) else f"{lead} {next(lines)}"
        yield from (f"  {line}" for line in lines)
