"""The disk and the clock, as guards ask for them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from livectx.clients.mentions import PathFinder
from livectx.guards.expressions import MOST_TEXT_BYTES
from livectx.lookups import existing_part

DECISION_SECONDS = 0.3

# The paths of a call have their links resolved, and on some systems `/home` is a link.
_real_home = cache(os.path.realpath)


class DiskSurroundings:
    """Serves the decision on one event, which may take `DECISION_SECONDS` of processor time from now."""

    def __init__(self, root: str, finder: PathFinder, is_excluded: Callable[[str], bool] = lambda path: False) -> None:
        # The thread's own time, so that a busy machine does not change what is decided.
        self.root, self.user_home, self.clock = root, _real_home(os.path.expanduser("~")), time.thread_time
        self._finder, self._ends = finder, self.clock() + DECISION_SECONDS
        self._is_excluded = is_excluded

    def absolute(self, word: str, folder: str) -> str:
        return self._finder.absolute(word, folder)

    def real_path(self, path: str) -> str:
        return self._finder.real_path(path)

    def is_excluded(self, path: str) -> bool:
        return self._is_excluded(path)

    def existing_part(self, path: str) -> str:
        return existing_part(path, self.root)

    def text_of(self, path: str) -> str | None:
        if not self._finder.is_file(path):
            return ""
        with suppress(OSError):
            if os.path.getsize(path) <= MOST_TEXT_BYTES:
                return Path(path).read_text(encoding="utf-8-sig", errors="replace")
        return None

    def is_late(self) -> bool:
        return self.clock() > self._ends
