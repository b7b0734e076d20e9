"""Row versions, and how they merge. Pure.

A version's vector counts the writes of each replica that it has seen. One version covers another
if it has seen all that the other has. Keeping only the uncovered ones gives the same set in any
order of merging, and however often a version is repeated.
"""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from livectx.memory.schema import CONTEXT, THOUGHTS, Class
from livectx.text.measure import digest

Row = dict[str, Any]
MOST_ROW_BYTES = 256 * 1024


class Version(NamedTuple):
    """A version is the state of one row after one write, with what is needed to merge it with others.

    The team's log and a dump store it as a list, so the order of its fields is part of their formats.
    """

    table: str
    key: str
    """The primary key, as a JSON list."""
    content: str | None
    """The whole row as JSON, or None for a deletion."""
    klass: Class
    vector: Mapping[str, int]
    time: str
    replica: str

    @property
    def row(self) -> Row | None:
        return None if self.content is None else decode(self.content)

    @property
    def hash(self) -> int:
        parts = (self.table, self.key, self.content or "", self.klass, encode(self.vector), self.time, self.replica)
        return int(digest(*parts), 16) >> 1

    def covers(self, other: "Version") -> bool:
        if self.vector == other.vector:
            # A database that was put back to an earlier state numbers a new write like one that it has forgotten.
            return self.time == other.time
        return all(self.vector.get(replica, 0) >= count for replica, count in other.vector.items())


VersionFields = tuple[str, str, str | None, Class, dict[str, int], str, str]
"""What a version from a file or the log is checked against."""


def version_to_columns(version: Version) -> tuple[str | None, ...]:
    """Return the first seven columns of `_lx_versions`, which the memory and its backup have in common."""
    table, key, content, klass, vector, time, replica = version
    return table, key, content, klass, encode(vector), time, replica


def checksum_of(versions: Iterable[Version]) -> int:
    return reduce(int.__xor__, (version.hash for version in versions), 0)


def next_vector(stored: Iterable[Version], replica: str) -> dict[str, int]:
    vector: dict[str, int] = {}
    for version in stored:
        vector |= {name: max(count, vector.get(name, 0)) for name, count in version.vector.items()}
    return vector | {replica: vector.get(replica, 0) + 1}


def merged(stored: Sequence[Version], incoming: Version) -> Sequence[Version]:
    if any(version.covers(incoming) for version in stored):
        return stored
    return [*(version for version in stored if not incoming.covers(version)), incoming]


def ranked(stored: Iterable[Version]) -> list[Version]:
    """The one that the table shows comes first."""
    return sorted(stored, key=lambda v: (v.content is not None, v.time, v.replica), reverse=True)


def is_conflict(stored: Sequence[Version]) -> bool:
    rows = [row for version in stored if (row := version.row)] if len(stored) > 1 else []
    matters = any(stored[0].table == CONTEXT or row.get("thought_type") == "decision" for row in rows)
    said = {(row.get("value"), row.get("content")) for row in rows}
    return matters and stored[0].table in (CONTEXT, THOUGHTS) and len(said) > 1


def encode(value: object) -> str:
    """JSON that is the same on every machine."""
    return _ENCODER.encode(value)


def decode(text: str) -> Any:
    if '"$blob"' not in text:
        return json.loads(text)
    return json.loads(text, object_hook=lambda o: base64.b64decode(o["$blob"]) if o.keys() == {"$blob"} else o)


def parsed(text: Any) -> Any:
    """A column that usually holds JSON, though a model's SQL may have put anything there."""
    try:
        return json.loads(text, parse_constant=str) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        return text


def _blob(value: bytes) -> dict[str, str]:
    return {"$blob": base64.b64encode(value).decode()}


_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=_blob)
