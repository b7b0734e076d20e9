"""Looking things up in a client's transcript, a file of JSON lines that may be very large."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Self

from livectx.core.clients.values import Json, text_at
from livectx.plumbing.cached import cached_property

_RECENT_BYTES = 4 * 1024 * 1024
_MOST_RECENT_ENTRIES = 20
# Most searches end close to where they began, so each starts with a small read.
_FIRST_READ_BYTES, _LONGEST_READ_BYTES = 8 * 1024, 256 * 1024
_UNUSABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


class Transcript:
    """A `with` block on one ends early, and without an error, if the file is missing, empty or not as expected.

    Quotes inside a message are escaped, so a search for a quoted word finds only the client's own entries.
    The file is read in pieces and not mapped, since truncating a mapped file kills the process that reads it.
    """

    def __init__(self, path: str) -> None:
        self._path, self._descriptor, self._size = path, -1, 0

    def __enter__(self) -> Self:
        with suppress(OSError):
            if os.path.isfile(self._path):
                self._descriptor = os.open(self._path, os.O_RDONLY)
                self._size = os.fstat(self._descriptor).st_size
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        return isinstance(error, _UNUSABLE)

    @property
    def size(self) -> int:
        """Every read asks for it, so this is what ends the block for a file with nothing to read."""
        if not self._size:
            raise FileNotFoundError(self._path)
        return self._size

    @cached_property
    def end(self) -> int:
        """Where its last whole line ends."""
        return self.rfind(b"\n") + 1

    def read(self, start: int, end: int) -> bytes:
        return os.pread(self._descriptor, max(0, min(end, self.size) - start), start)

    def tail(self, length: int) -> bytes:
        return self.read(max(0, self.size - length), self.size)

    def find(self, mark: bytes, start: int = 0, end: int | None = None) -> int:
        end, step = self.size if end is None else end, _FIRST_READ_BYTES
        while start < end:
            if (at := self.read(start, min(end, start + step + len(mark))).find(mark)) >= 0:
                return start + at
            start, step = start + step, min(2 * step, _LONGEST_READ_BYTES)
        return -1

    def rfind(self, mark: bytes, start: int = 0, end: int | None = None) -> int:
        end, step = self.size if end is None else end, _FIRST_READ_BYTES
        while start < end:
            if (at := self.read(first := max(start, end - step - len(mark)), end).rfind(mark)) >= 0:
                return first + at
            end, step = end - step, min(2 * step, _LONGEST_READ_BYTES)
        return -1

    def offsets_of(self, mark: bytes, start: int, end: int) -> Iterator[int]:
        at = start - 1
        while (at := self.find(mark, at + 1, end)) >= 0:
            yield at

    def matches(self, pattern: re.Pattern[bytes], end: int) -> Iterator[tuple[int, re.Match[bytes]]]:
        """Each match before `end` with its offset. A match lies within one line."""
        start = 0
        while start < end:
            stop = self.find(b"\n", start + _LONGEST_READ_BYTES, end) + 1 or end
            yield from ((start + match.start(), match) for match in pattern.finditer(self.read(start, stop)))
            start = stop

    def entry_at(self, offset: int) -> Json:
        """The entry whose line has that offset; an empty one for -1."""
        if offset < 0:
            return {}
        entry = json.loads(self.line_at(offset))
        return entry if isinstance(entry, dict) else {}

    def line_start(self, offset: int) -> int:
        return self.rfind(b"\n", 0, offset) + 1

    def line_at(self, offset: int) -> bytes:
        end = self.find(b"\n", offset)
        return self.read(self.line_start(offset), end if end >= 0 else self.size)

    def resumed_at(self, offset: int) -> int:
        """Where to go on from an earlier `end`. A file that has become shorter is another one, and is read anew."""
        return offset if offset <= self.end else 0

    def offsets_since(self, mark: bytes, offset: int) -> Iterator[int]:
        """Those in the whole lines that have come after an earlier `end`."""
        return self.offsets_of(mark, self.resumed_at(offset), self.end)

    def recent_entries(self, *marks: bytes) -> Iterator[Json]:
        """The last few entries that have any of the marks, the newest first. It reads only the end of the file."""
        end, earliest = self.end, max(0, self.size - _RECENT_BYTES)
        for _ in range(_MOST_RECENT_ENTRIES):
            at = -1
            for mark in marks:
                at = max(at, self.rfind(mark, max(at, earliest), end))
            if at < 0:
                return
            yield self.entry_at(at)
            end = self.line_start(at)

    def time_at(self, offset: int) -> float | None:
        return seconds(text_at(self.entry_at(offset), "timestamp"))


def seconds(stamp: str) -> float | None:
    return datetime.fromisoformat(stamp).timestamp() if stamp else None
