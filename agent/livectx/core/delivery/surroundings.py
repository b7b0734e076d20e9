"""The disk and the clock, as guards ask for them."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from livectx.core.clients.actions import Run
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.tools import path_in
from livectx.core.guards.expressions import MOST_TEXT_BYTES

DECISION_SECONDS = 0.3

# The paths of a call have their links resolved, and on some systems `/home` is a link.
_real_home = cache(os.path.realpath)


class DiskSurroundings:
    """Serves the decision on one event, which may take `DECISION_SECONDS` of processor time from now."""

    def __init__(self, root: str, finder: PathFinder) -> None:
        # The thread's own time, so that a busy machine does not change what is decided.
        self.root, self.user_home = root, _real_home(os.path.expanduser("~"))
        self._finder, self._ends = finder, time.thread_time() + DECISION_SECONDS

    def path_in(self, run: Run, word: str) -> str:
        return path_in(run, word, self._finder)

    def text_of(self, path: str) -> str | None:
        if not self._finder.is_file(path):
            return ""
        with suppress(OSError):
            if os.path.getsize(path) <= MOST_TEXT_BYTES:
                return Path(path).read_text(encoding="utf-8-sig", errors="replace")
        return None

    def is_late(self) -> bool:
        return time.thread_time() > self._ends
