"""The versions that a run of entries comes to. They wait in a temporary file, so a large log takes little memory."""

import json
import sqlite3
from collections.abc import Iterator

from livectx.memory.versions import (
    Version,
    encode,
    merged,
    version_from_fields,
    version_to_fields,
)
from livectx.team.entries import unpack


class Merger:
    """A merger merges the versions of many log entries. Only one thread at a time may use it."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.execute("CREATE TABLE merged (tbl, key, versions, PRIMARY KEY (tbl, key))")

    def add(self, entry: bytes) -> None:
        for version in unpack(entry).versions:
            after = list(map(version_to_fields, merged(self.of(version.table, version.key), version)))
            self._connection.execute(
                "REPLACE INTO merged VALUES (?, ?, ?)", (version.table, version.key, encode(after))
            )

    def of(self, table: str, key: str) -> list[Version]:
        return list(self._where("tbl = ? AND key = ?", table, key))

    def versions(self) -> Iterator[Version]:
        return self._where("1")

    def _where(self, condition: str, *values: str) -> Iterator[Version]:
        rows = self._connection.execute(f"SELECT versions FROM merged WHERE {condition}", values)
        return (version_from_fields(fields) for (listed,) in rows for fields in json.loads(listed))
