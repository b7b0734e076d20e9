"""Rows of the memory in the form that the dashboard's page takes, for a person to read and compare. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from livectx.core.rules.items import Item
from livectx.memory.schema import CONTEXT, stamp
from livectx.memory.versions import Row, encode, parsed
from livectx.text.measure import clip

_MOST_TEXT_BYTES = 8000
_DEEPEST = 8
_SURROUNDING_CHARACTERS = 160


def thought(row: Row) -> Row:
    names = ("id", "thread_id", "project_id", "content", "thought_type", "author", "branch", "replaced_by", "withheld")
    return texts(row, *names) | time(row["created_at"])


def entry(row: Row) -> Row:
    """The row's `value` has been parsed."""
    names = ("key", "label", "project", "project_id", "value", "outline", "withheld")
    return texts(row | {"outline": outline(row["value"])}, *names) | time(row["updated_at"])


def sent(item: Item) -> Row:
    """A note in the very words that a session gets."""
    return {"sent": "\n\n".join(block.text for block in item.blocks)}


def conflict(found: Row, machines: Mapping[str, str]) -> Row:
    """`machines` has the node name of each replica for which it is known."""
    is_entry = found["table"] == CONTEXT
    outlines = [outline(value["value"]) if is_entry else str(value["value"]) for value in found["values"]]

    def side(value: Row, text: str) -> Row:
        row, parts = value["row"], difference(text, outlines)._asdict()
        return (
            texts(value | {"outline": text}, "value", "outline", "time", "replica", "project_id")
            | texts(row, "author", "label")
            | {"machine": machines.get(value["replica"]), "pinned": bool(row.get("pinned")) if is_entry else None}
            | {"difference": texts(parts, *parts)}
        )

    return {
        "key": str(found["key"]),
        "kind": "entry" if is_entry else "decision",
        "kept": found.get("kept"),
        "values": list(map(side, found["values"], outlines)),
    }


def time(value: object) -> Row:
    try:
        return {"time": stamp(datetime.fromisoformat(str(value)))}
    except (ValueError, OverflowError):
        return {"time": None}


def texts(row: Row, *names: str) -> Row:
    """SQL can put anything into a column, and a browser would round a large id."""
    values = ((name, row.get(name)) for name in names)
    return {n: None if v is None else clip(v if isinstance(v, str) else encode(v), _MOST_TEXT_BYTES) for n, v in values}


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
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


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
