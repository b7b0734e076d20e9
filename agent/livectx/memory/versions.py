"""Row versions, how they merge, and which are sound. Pure.

A version's vector counts the writes of each replica that it has seen. One version covers another
if it has seen all that the other has. Keeping only the uncovered ones gives the same set in any
order of merging, and however often a version is repeated.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from livectx.memory.schema import (
    BUILT_IN,
    CLASSES,
    CONTEXT,
    DEFINITIONS,
    PRIVATE,
    THOUGHTS,
    Class,
    Table,
    checked,
    table_from,
)
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import digest

Row = dict[str, Any]
MOST_ROW_BYTES = 256 * 1024
_INTEGERS = range(-(2**63), 2**63)
_NUMERAL = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)
_MOST_REPLICAS = 10_000


class Version(NamedTuple):
    """A version is the state of one row after one write, with what is needed to merge it with others."""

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
"""A version as the team's log and a dump store it. The order is part of their formats."""


def version_to_fields(version: Version) -> VersionFields:
    return (
        version.table,
        version.key,
        version.content,
        version.klass,
        dict(version.vector),
        version.time,
        version.replica,
    )


def version_from_fields(fields: VersionFields) -> Version:
    table, key, content, klass, vector, time, replica = fields
    return Version(table=table, key=key, content=content, klass=klass, vector=vector, time=time, replica=replica)


def version_to_columns(version: Version) -> tuple[str | None, ...]:
    """Return the first seven columns of `_lx_versions`, which the memory and its backup have in common."""
    table, key, content, klass, vector, time, replica = version_to_fields(version)
    return table, key, content, klass, encode(vector), time, replica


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


def _blob(value: bytes) -> dict[str, str]:
    return {"$blob": base64.b64encode(value).decode()}


_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=_blob)


def is_sound(version: Version) -> bool:
    """Whether livectx could have written it. That needs nothing of this node, so all nodes judge alike.

    A version from elsewhere is data: it can change the memory's tables, and nothing else.
    """
    try:
        key, row = decode(version.key), version.row
        return (
            version.klass != "local"
            and (version.table == DEFINITIONS or not version.table.lower().startswith((PRIVATE, "sqlite_")))
            and version.replica in version.vector
            and len(version.vector) <= _MOST_REPLICAS
            and isinstance(key, list)
            and encode(key).encode() == version.key.encode()
            and all(isinstance(part, int | str) and _is_value(part) for part in key)
            and (version.content is None or _is_row(version, row))
        )
    except (LivectxError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return False


def fits(table: Table, version: Version) -> bool:
    """Whether the table can show it. Two nodes may have given a table of one name different columns."""
    key, row = decode(version.key), version.row
    if len(key) != len(table.key) or (table.name not in BUILT_IN and any(_conversions(table, key))):
        return False
    if row is None:
        return True
    filled = all(row.get(column.name) is not None for column in table.columns if column.required)
    return row.keys() == set(table.names) and [row[name] for name in table.key] == key and filled


def defined_by(row: Row) -> Table:
    table = checked(table_from(row["name"], row["definition"]))
    if table.name in BUILT_IN or table.klass not in CLASSES or not set(table.key) <= set(map(str.__str__, table.names)):
        raise ValueError(table.name)
    return table


def _conversions(table: Table, key: list[object]) -> Iterator[bool]:
    """A part that its column would convert could land on another row's key."""
    kinds = {column.name: column.affinity for column in table.columns}
    for name, part in zip(table.key, key, strict=True):
        if isinstance(part, str):
            yield kinds[name] == "number" and bool(_NUMERAL.fullmatch(part))
        else:
            yield kinds[name] == "text"


def _is_row(version: Version, row: Any) -> bool:
    content = (version.content or "").encode()
    if len(content) > MOST_ROW_BYTES or encode(row).encode() != content or not all(map(_is_value, row.values())):
        return False
    if version.table == DEFINITIONS:
        return row.keys() == {"name", "definition"} and encode([defined_by(row).name]) == version.key
    return version.table not in BUILT_IN or fits(BUILT_IN[version.table], version)


def _is_value(value: object) -> bool:
    if type(value) is int:
        return value in _INTEGERS
    return value == value and type(value) in (str, float, bytes, type(None))
