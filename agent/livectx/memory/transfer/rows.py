"""Merging rows from another system, whose ids would clash with ours and with each other's."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from livectx.memory.projects import derived_id
from livectx.memory.rows import Writer, read_row
from livectx.memory.schema import BUILT_IN, CLASSES, PRIVATE, RANDOM_ID, REFERENCES, Class, Table, stamp
from livectx.memory.versions import Row, encode, parsed
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import digest

CLASS_FIELD = "_class"
_IDENTIFYING = ("created_at", "thread_id", "name", "content", "hostname", "title", "session_id")
# An id above this is a random one, from another livectx, and is kept.
_LARGEST_SERIAL = 2**32
_LONGEST_RUN = 1000


@dataclass
class Tally:
    read: Counter[str] = field(default_factory=Counter)
    added: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, table: str, *, added: bool) -> None:
        if not table.startswith(PRIVATE):
            self.read[table] += 1
            self.added[table] += 1 if added else 0


class Source(NamedTuple):
    table: str
    size: int
    rows: Callable[[], Iterable[Row]]
    """Reads them from the start, with livectx's column names."""


class _Ids:
    """Each new id derives from the old id and the row's text, so a second run finds every row there."""

    def __init__(self, sources: list[Source], *, exact: bool) -> None:
        self.exact = exact
        self._known: dict[tuple[object, ...], int] = {}
        referenced = {target for links in REFERENCES.values() for target in links.values()}
        for source in (source for source in sources if source.table in referenced and not exact):
            for row in source.rows():
                # An old id may be long.
                old, new = digest(str(row.get("id"))), self.own(source.table, row)
                for scope in self._scopes(source, row):
                    self._known.setdefault((source.table, old, *scope), new)

    def own(self, table: str, row: Row) -> int:
        old = row.get("id")
        if isinstance(old, int) and (self.exact or _LARGEST_SERIAL < old < 2**53):
            return old
        names = [name for name in _IDENTIFYING if name in row] if old is not None else []
        names = names or sorted(row.keys() - {CLASS_FIELD})
        return derived_id(table, str(old), *(f"{name}={_plain(row[name])}" for name in names))

    def referred(self, source: Source, row: Row, table: str, old: object) -> object:
        """Two tables or threads may use one id, and a reference then means the nearest."""
        name = digest(str(old))
        keys = ((table, name, *scope) for scope in self._scopes(source, row))
        return next((self._known[key] for key in keys if key in self._known), old)

    @staticmethod
    def _scopes(source: Source, row: Row) -> list[tuple[object, ...]]:
        thread = str(row.get("thread_id"))
        return [(id(source), thread), (thread,), (id(source),), ()]


def merge_rows(writer: Writer, sources: list[Source], advance: Callable[[int], None], *, exact: bool = False) -> Tally:
    """With `exact`, the rows are livectx's own, and keep their ids."""
    ids = _Ids(sources, exact=exact)
    tally, total = Tally(), sum(source.size for source in sources)
    for source in sources:
        table, seen, dropped = writer.tables[source.table], set[str](), set[str]()
        class_of_run: Class | None = None
        for number, given in enumerate(source.rows(), 1):
            klass: Class | None = given.pop(CLASS_FIELD, None)
            if klass not in (None, *CLASSES):
                raise LivectxError(f"Row {number} for {table.name} has a `{CLASS_FIELD}` that is no class; rename it.")
            # Rows of one class are settled together, or the text index would be written out for each.
            if klass != class_of_run or number % _LONGEST_RUN == 0:
                writer.settle(class_of_run)
                class_of_run = klass
            row = _fitted(source, table, given, ids, dropped)
            if missing := [c.name for c in table.columns if (c.required or c.name in table.key) and c.name not in row]:
                raise LivectxError(
                    f"Row {number} for {table.name} has no `{missing[0]}`; map a column to it with --map."
                )
            key = [row[name] for name in table.key]
            added = bool(writer.put(table.name, row, replacing=False))
            if not added and encode(key) in seen:
                tally.notes.append(f"Row {number} for {table.name} repeats an earlier one, and was taken once.")
            seen.add(encode(key))
            tally.count(table.name, added=added)
            if read_row(writer.connection, table, key) is None:
                raise LivectxError(f"Row {number} for {table.name} did not arrive, so nothing was imported.")
            advance(total)
        writer.settle(class_of_run)
        if dropped:
            tally.notes.append(f"{table.name} has no place for {', '.join(sorted(dropped))}; --map can rename columns.")
    expected = {name: sum(s.size for s in sources if s.table == name) for name in {s.table for s in sources}}
    if wrong := next((name for name, count in expected.items() if tally.read[name] != count), None):
        raise LivectxError(
            f"{tally.read[wrong]} of {expected[wrong]} rows for {wrong} were read, so nothing was imported."
        )
    return tally


def _fitted(source: Source, table: Table, given: Row, ids: _Ids, dropped: set[str]) -> Row:
    names, values = table.names, {name: value for name, value in given.items() if value is not None}
    row = {name: _plain(value) for name, value in values.items() if name in names}
    if any(c.name == "id" and c.default == RANDOM_ID for c in table.columns) and (
        table.name in BUILT_IN or "id" not in row
    ):
        row["id"] = ids.own(table.name, given)
    for column, target in REFERENCES.get(table.name, {}).items():
        if column in row:
            row[column] = ids.referred(source, given, target, row[column])
    for name in (name for name in row if name.endswith("_at") and table.name in BUILT_IN):
        if isinstance(moment := row[name], int | float) and 0 < moment < 1e13:
            # Seconds since 1970, or else milliseconds.
            row[name] = stamp(moment if moment < 1e11 else moment / 1000)
        elif isinstance(moment, str):
            row[name] = in_utc(moment)
    extra = {name: value for name, value in values.items() if name not in names and name != "id"}
    if extra and "metadata" in names and isinstance(metadata := parsed(row.get("metadata", "{}")), dict):
        row["metadata"] = _plain(extra | metadata)
    else:
        dropped.update(extra)
    return row


def _plain(value: object) -> object:
    """A value that SQLite can store."""
    if isinstance(value, datetime):
        return stamp(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict | list):
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
    if isinstance(value, memoryview):
        return bytes(value)
    return value if isinstance(value, int | float | str | bytes | None) else str(value)


def in_utc(moment: str) -> str:
    """The memory compares times as text, so one with an offset is converted. Any other text stays."""
    if re.search(r":.*[+-]\d\d(:?\d\d)?$", moment[:40]):
        with suppress(ValueError, OverflowError):
            return stamp(datetime.fromisoformat(moment))
    return moment


def with_times_in_utc(table: str, row: Row) -> Row:
    """The columns of the user's own tables are not known to be times, and stay."""
    if table not in BUILT_IN:
        return row
    return {name: in_utc(own) if name.endswith("_at") and isinstance(own, str) else own for name, own in row.items()}
