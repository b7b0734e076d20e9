"""The log's entries, and when the log is due for a snapshot. Pure.

A snapshot is made from the log and not from a node's memory, so that a damaged node cannot spoil it.
A row of 30 words takes 580 bytes, and etcd holds three times the memory just before a snapshot's old entries go. So
its default quota of 2 GB is reached at about a million rows. Each write costs each node 5 KB of snapshot, and a node
merges about 2,000 rows a second, so 100 writes a second take half a core on each.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from livectx.memory.version_checks import is_sound
from livectx.memory.versions import Version, VersionFields, encode
from livectx.plumbing.errors import NewerFormatError

_FORMAT = 1
# With one more row of 256 KB, escaped, an entry stays under etcd's limit of 1.5 MB.
_FULL_BYTES = 400_000
_SLACK_BYTES = 8_000_000
# A snapshot moves the whole memory to every node, so a larger memory waits for more entries.
_BYTES_FOR_AN_ENTRY = 5000
_FIELDS: TypeAdapter[VersionFields] = TypeAdapter(VersionFields)


class LogEntry(NamedTuple):
    versions: list[Version]
    refused: int
    """How many things in it are no versions that livectx could have written."""


def pack(versions: Iterable[Version]) -> Iterator[tuple[list[Version], bytes]]:
    """The versions in batches, each with its entry."""
    batch, parts, size = list[Version](), list[bytes](), 0
    for version in versions:
        batch.append(version)
        parts.append(encode(version).encode())
        if (size := size + len(parts[-1])) >= _FULL_BYTES:
            yield batch, _entry(parts)
            batch, parts, size = [], [], 0
    if batch:
        yield batch, _entry(parts)


def unpack(data: bytes) -> LogEntry:
    """An entry of a newer format is an error, since skipping it would lose somebody's writes."""
    try:
        content = json.loads(data)
        found, listed = content["format"], content.get("versions")
    except (ValueError, TypeError, KeyError, RecursionError):
        return LogEntry([], 1)
    if isinstance(found, int) and found > _FORMAT:
        raise NewerFormatError("An entry in the team's log", found, _FORMAT)
    if not isinstance(listed, list):
        return LogEntry([], 1)
    versions = list(filter(None, map(_version, listed)))
    return LogEntry(versions, len(listed) - len(versions))


def snapshot_is_due(sizes: Collection[int], last: int, entries: int) -> bool:
    """`sizes` are those of the log's entries, and `last` is that of the last snapshot, all in bytes."""
    return len(sizes) > entries + last // _BYTES_FOR_AN_ENTRY or sum(sizes) > 2 * last + _SLACK_BYTES


def _entry(parts: list[bytes]) -> bytes:
    return b'{"format":%d,"versions":[%s]}' % (_FORMAT, b",".join(parts))


def _version(fields: object) -> Version | None:
    try:
        version = Version(*_FIELDS.validate_python(fields))
        encode(version).encode()
    except (ValidationError, UnicodeError):
        return None
    return version if is_sound(version) else None
