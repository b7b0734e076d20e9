"""Looking things up in a client's transcript, a file of JSON lines that may be very large."""

import json
import mmap
import os
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TypeVar

from livectx.clients.values import Json, text_at

T = TypeVar("T")

_RECENT_BYTES = 4 * 1024 * 1024
_MOST_RECENT_ENTRIES = 20


class Transcript:
    """Quotes inside a message are escaped, so a search for a quoted word finds only the client's own entries."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data = data

    def entry_at(self, offset: int) -> Json:
        """The entry whose line has that offset; an empty one for -1."""
        if offset < 0:
            return {}
        entry = json.loads(self.line_at(offset))
        return entry if isinstance(entry, dict) else {}

    def line_at(self, offset: int) -> bytes:
        end = self.data.find(b"\n", offset)
        return self.data[self.data.rfind(b"\n", 0, offset) + 1 : end if end >= 0 else len(self.data)]

    def offsets_of(self, mark: bytes, start: int, end: int) -> Iterator[int]:
        at = start - 1
        while (at := self.data.find(mark, at + 1, end)) >= 0:
            yield at

    def recent_entries(self, *marks: bytes) -> Iterator[Json]:
        """The last few entries that have any of the marks, the newest first. It reads only the end of the file."""
        end, earliest = self.data.rfind(b"\n") + 1, max(0, len(self.data) - _RECENT_BYTES)
        for _ in range(_MOST_RECENT_ENTRIES):
            at = -1
            for mark in marks:
                at = max(at, self.data.rfind(mark, max(at, earliest), end))
            if at < 0:
                return
            yield self.entry_at(at)
            end = self.data.rfind(b"\n", 0, at) + 1

    def time_at(self, offset: int) -> float | None:
        return seconds(text_at(self.entry_at(offset), "timestamp"))


def consult(path: str, question: Callable[[Transcript], T], default: T) -> T:
    """The default stands for a transcript that is missing, empty or not as expected."""
    if not os.path.isfile(path):
        return default
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return question(Transcript(data))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return default


def seconds(stamp: str) -> float | None:
    return datetime.fromisoformat(stamp).timestamp() if stamp else None
