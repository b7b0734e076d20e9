"""A team's log in etcd. Entries stand under fresh keys, and etcd's revisions are their order."""

import asyncio
import json
import os
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence

from livectx.memory.versions import Version, encode, merged
from livectx.team.entries import pack, unpack
from livectx.team.etcd import Etcd, EtcdError, Pair

_PAGE_BYTES = 1_000_000
_PAGE_ENTRIES = 500


class Merger:
    """Merges the versions of many entries in a temporary file, to spare memory. One thread at a time may use it."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.execute("CREATE TABLE merged (tbl, key, versions, PRIMARY KEY (tbl, key))")

    def add(self, entry: bytes) -> None:
        for version in unpack(entry).versions:
            after = encode(merged(self.of(version.table, version.key), version))
            self._connection.execute("REPLACE INTO merged VALUES (?, ?, ?)", (version.table, version.key, after))

    def of(self, table: str, key: str) -> list[Version]:
        return list(self._where("tbl = ? AND key = ?", table, key))

    def versions(self) -> Iterator[Version]:
        return self._where("1")

    def _where(self, condition: str, *values: str) -> Iterator[Version]:
        rows = self._connection.execute(f"SELECT versions FROM merged WHERE {condition}", values)
        return (Version(*fields) for (listed,) in rows for fields in json.loads(listed))


class Log:
    def __init__(self, etcd: Etcd, prefix: bytes) -> None:
        self._etcd, self._prefix = etcd, prefix
        self.sizes: dict[bytes, int] = {}
        """Of each entry that there is, as far as it has been followed."""

    async def append(self, entry: bytes) -> None:
        # With its size in its key, a list of the keys tells how large the log is.
        await self._etcd.put(b"%s%s-%d" % (self._prefix, os.urandom(12).hex().encode(), len(entry)), entry)

    async def follow(self, after: int) -> AsyncGenerator[list[Pair], None]:
        """The entries after a position, in order and for good. An empty list says that it has caught up.

        What has been trimmed meanwhile is no loss, since a snapshot has appended it again.
        """
        while True:
            listed, revision = await self._list()
            self.sizes = {pair.key: _size(pair.key) for pair in listed}
            async for page in self._read([pair for pair in listed if pair.revision > after]):
                yield page
                after = page[-1].revision
            yield []
            async for changes in self._etcd.watch(self._prefix, revision):
                for change in changes:
                    if change.value is None:
                        self.sizes.pop(change.key, None)
                    else:
                        self.sizes[change.key] = _size(change.key)
                if entries := [change for change in changes if change.value is not None]:
                    yield entries
                    after = entries[-1].revision

    async def merge_all(self) -> tuple[Merger, list[bytes]]:
        """What the whole log comes to, and the keys of the entries that were read for that."""
        merger, keys = Merger(), []
        async for page in self._read((await self._list())[0]):
            for pair in page:
                await asyncio.to_thread(merger.add, pair.value or b"")
                keys.append(pair.key)
        return merger, keys

    async def snapshot(self) -> tuple[int, int]:
        """Append what the log comes to, trim what that came from, and return its size and the revision after that.

        It is made from the log itself, so a node whose own memory is damaged or partial cannot spoil it.
        """
        merger, keys = await self.merge_all()
        batches, size = pack(merger.versions()), 0
        while batch := await asyncio.to_thread(next, batches, None):
            await self.append(batch[1])
            size += len(batch[1])
        await self._etcd.delete(keys)
        return size, (await self._list())[1]

    async def compact(self, revision: int) -> str | None:
        """Have etcd forget the entries that were trimmed up to a revision. Return the cause if it still has them."""
        try:
            await self._etcd.compact(revision)
        except EtcdError as error:
            # Its operator, or etcd itself, may have been quicker.
            return None if await self._etcd.is_compacted(self._prefix, revision) else error.cause
        return None

    async def _list(self) -> tuple[list[Pair], int]:
        listed, revision = await self._etcd.under(self._prefix, keys_only=True)
        return sorted(listed, key=lambda pair: pair.revision), revision

    async def _read(self, listed: Sequence[Pair]) -> AsyncIterator[list[Pair]]:
        keys, size = list[bytes](), 0
        for pair in listed:
            keys.append(pair.key)
            size += _size(pair.key)
            if size >= _PAGE_BYTES or len(keys) >= _PAGE_ENTRIES or pair is listed[-1]:
                if page := await self._etcd.get(keys):
                    yield page
                keys, size = [], 0


def _size(key: bytes) -> int:
    digits = key.rpartition(b"-")[2]
    return int(digits) if digits.isdigit() and len(digits) < 8 else 0
