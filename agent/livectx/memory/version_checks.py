"""Versions from elsewhere. They are data: they can change the memory's tables, and nothing else. Pure."""

import re
from collections.abc import Iterator
from typing import Any

from livectx.memory.schema import BUILT_IN, CLASSES, DEFINITIONS, PRIVATE, Table, checked, table_from
from livectx.memory.versions import MOST_ROW_BYTES, Row, Version, decode, encode
from livectx.plumbing.errors import LivectxError

_INTEGERS = range(-(2**63), 2**63)
_NUMERAL = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)
_MOST_REPLICAS = 10_000


def is_sound(version: Version) -> bool:
    """Whether livectx could have written it. That needs nothing of this node, so all nodes judge alike."""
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
