"""Rows of the memory in the form that the dashboard's page takes. Pure."""

from collections.abc import Mapping
from datetime import UTC, datetime

from livectx.core.rules.items import Item
from livectx.memory.readable import difference, outline
from livectx.memory.rows import stamp
from livectx.memory.schema import CONTEXT
from livectx.memory.versions import Row, encode
from livectx.text.measure import clip

_MOST_TEXT_BYTES = 8000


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
    """One without a zone is in UTC, as SQLite writes it."""
    try:
        moment = datetime.fromisoformat(str(value))
        return {"time": stamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))}
    except (ValueError, OverflowError):
        return {"time": None}


def texts(row: Row, *names: str) -> Row:
    """SQL can put anything into a column, and a browser would round a large id."""
    values = ((name, row.get(name)) for name in names)
    return {n: None if v is None else clip(v if isinstance(v, str) else encode(v), _MOST_TEXT_BYTES) for n, v in values}
