"""Merging rows from another system, whose ids would clash with ours and with each other's."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from typing import NamedTuple

from livectx.errors import LivectxError
from livectx.memory.index import parsed
from livectx.memory.projects import derived_id
from livectx.memory.rows import Writer, read_row, stamp
from livectx.memory.schema import BUILT_IN, RANDOM_ID, REFERENCES, Class, Table
from livectx.memory.transfer.tally import Tally
from livectx.memory.versions import Row, encode

CLASS_FIELD = "_class"
_IDENTIFYING = ("created_at", "name", "content", "hostname", "title", "session_id")
# An id above this is a random one, from another livectx, and is kept.
_LARGEST_SERIAL = 2**32


class Source(NamedTuple):
    table: str
    size: int
    rows: Callable[[], Iterable[Row]]
    """Reads them from the start, with livectx's column names."""


def merge_rows(writer: Writer, sources: list[Source], advance: Callable[[int], None]) -> Tally:
    """A new id derives from the old one and the row's own words, so a second run finds every row there."""
    ids: dict[str, dict[str, int]] = {}
    for source in sources:
        if source.table in {target for links in REFERENCES.values() for target in links.values()}:
            known = ids.setdefault(source.table, {})
            known |= {str(row["id"]): _new_id(source.table, row) for row in source.rows() if row.get("id") is not None}
    tally, total = Tally(), sum(source.size for source in sources)
    for source in sources:
        table, seen, dropped = writer.tables[source.table], set[str](), set[str]()
        for number, given in enumerate(source.rows(), 1):
            klass: Class | None = given.pop(CLASS_FIELD, None)
            row = _fitted(table, given, ids, dropped)
            if missing := [c.name for c in table.columns if (c.required or c.name in table.key) and c.name not in row]:
                raise LivectxError(
                    f"Row {number} for {table.name} has no `{missing[0]}`; map a column to it with --map."
                )
            key = [row[name] for name in table.key]
            added = bool(writer.put(table.name, row, replacing=False))
            writer.settle(klass)
            if not added and encode(key) in seen:
                tally.notes.append(f"Row {number} for {table.name} repeats an earlier one, and was taken once.")
            seen.add(encode(key))
            tally.count(table.name, added=added)
            if read_row(writer.connection, table, key) is None:
                raise LivectxError(f"Row {number} for {table.name} did not arrive, so nothing was imported.")
            advance(total)
        if dropped:
            tally.notes.append(f"{table.name} has no place for {', '.join(sorted(dropped))}; --map can rename columns.")
    expected = {name: sum(s.size for s in sources if s.table == name) for name in {s.table for s in sources}}
    if wrong := next((name for name, count in expected.items() if tally.read[name] != count), None):
        raise LivectxError(
            f"{tally.read[wrong]} of {expected[wrong]} rows for {wrong} were read, so nothing was imported."
        )
    return tally


def _new_id(table: str, row: Row) -> int:
    old = row.get("id")
    if isinstance(old, int) and _LARGEST_SERIAL < old < 2**53:
        return old
    names = [name for name in _IDENTIFYING if name in row] if old is not None else []
    return derived_id(table, str(old), *(f"{name}={_plain(row[name])}" for name in names or sorted(row)))


def _fitted(table: Table, given: Row, ids: Mapping[str, Mapping[str, int]], dropped: set[str]) -> Row:
    row = {name: _plain(value) for name, value in given.items() if name in table.names and value is not None}
    if any(c.name == "id" and c.default == RANDOM_ID for c in table.columns) and (
        table.name in BUILT_IN or "id" not in row
    ):
        row["id"] = ids.get(table.name, {}).get(str(given.get("id"))) or _new_id(table.name, given)
    for column, target in REFERENCES.get(table.name, {}).items():
        if column in row:
            row[column] = ids.get(target, {}).get(str(row[column]), row[column])
    extra = {name: value for name, value in given.items() if name not in (*table.names, "id") and value is not None}
    metadata = parsed(row.get("metadata", "{}"))
    if extra and "metadata" in table.names and isinstance(metadata, dict):
        row["metadata"] = _plain(extra | metadata)
    else:
        dropped.update(extra)
    return row


def _plain(value: object) -> object:
    """A value that SQLite can store."""
    if isinstance(value, datetime):
        return stamp(value if value.tzinfo else value.replace(tzinfo=UTC))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict | list):
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
    if isinstance(value, memoryview):
        return bytes(value)
    return value if isinstance(value, int | float | str | bytes | None) else str(value)
