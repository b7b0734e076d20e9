"""Tool calls that name the files which they change, but not the new text, as a shell's commands do.

A change is a call's if the call names the file, or a folder above it, and the file was written while the call ran.
"""

import math
import os
import threading
import time
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import NamedTuple

from livectx.text.paths import is_within

_MOST_KEPT = 100
# A call that its user has declined is never reported as ended.
_LONGEST_SECONDS = 600
# Some file systems count whole seconds, and the others' clocks lag a little.
_CLOCK_SECONDS = 1.0


class ChangeTime(NamedTuple):
    """When a file was written or deleted, and when a scan saw that."""

    made: float
    seen: float

    @classmethod
    def of(cls, path: str) -> "ChangeTime":
        """A deleted file leaves its time on the nearest folder that is still there."""
        while path != os.path.dirname(path):
            with suppress(OSError):
                return cls(max(os.lstat(path).st_ctime, os.stat(path).st_ctime), time.time())
            path = os.path.dirname(path)
        return cls(0.0, time.time())


class _Call(NamedTuple):
    session: Hashable
    id: str
    paths: frozenset[str]
    began: float
    ended: float = math.inf

    def was_running(self, when: ChangeTime) -> bool:
        last = min(self.ended, self.began + _LONGEST_SECONDS)
        return self.began <= when.seen and self.began - _CLOCK_SECONDS <= when.made <= last


class AssistantCalls:
    """Remembers the latest such calls. Any project's worker may use it."""

    def __init__(self) -> None:
        self.revision = 0
        self._lock, self._calls = threading.Lock(), tuple[_Call, ...]()

    def begin(self, session: Hashable, call_id: str, paths: frozenset[str], began: float) -> None:
        with self._lock:
            self._calls = (*self._calls, _Call(session, call_id, paths, began))[-_MOST_KEPT:]
            self.revision += 1

    def knows(self, session: Hashable, call_id: str) -> bool:
        return any(one.id == call_id and one.session == session for one in self._calls)

    def end(self, session: Hashable, call_id: str | None = None) -> None:
        """Without an id, end all of the session's calls."""
        with self._lock:
            self._calls = tuple(
                one._replace(ended=time.time())
                if one.ended == math.inf and one.session == session and call_id in (None, one.id)
                else one
                for one in self._calls
            )

    def name(self, names: Iterable[str], since: float) -> bool:
        """Whether a call that began after that time names the file of these names."""
        return any(name in one.paths for name in names for one in self._calls if one.began > since)

    def explain(self, names: Iterable[str], when: ChangeTime) -> bool:
        """Whether a call has made the change to the file of these names."""
        named = {path for one in self._calls if one.was_running(when) for path in one.paths}
        return any(is_within(name, path) for name in names for path in named)
