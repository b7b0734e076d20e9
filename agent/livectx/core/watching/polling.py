"""Watching by looking again and again at the few paths that matter, where events are costly or missing.

It checks the paths that the last scan looked at, once a second, or less often if a check takes over 50 ms. So in a
project that is only polled, a new rule file in a subfolder is found when a session goes to that folder.
"""

import asyncio
import stat
import threading
import time
from collections.abc import Callable, Collection, Sequence

from livectx.core.sources.disk import Signature, look
from livectx.core.watching.watch import POLL_SECONDS, FileEvent, Listener, Watch
from livectx.plumbing.tasks import call_soon

# With very many rules, looking at them takes at most this share of the time.
_POLLING_SHARE = 0.05


class PollingWatch(Watch):
    """Polls on a thread of its own, so that a stuck file system holds up no other owner. It lists no folder."""

    def __init__(
        self, listener: Listener, root: str | None, saw_root: Callable[[Signature | int], None] = lambda identity: None
    ) -> None:
        """`saw_root` is called on the polling thread in each round."""
        self.failure: str | None = None
        self._listener, self._loop = listener, asyncio.get_running_loop()
        self._root, self._saw_root = root, saw_root
        self._paths: Collection[str] = ()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def add(self, folder: str) -> None:
        return

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        self._paths = frozenset(folders if paths is None else paths)
        if self._thread is None:
            self._thread = threading.Thread(target=self._poll, name="poll", daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._closed.set()

    def _poll(self) -> None:
        known: dict[str, Signature | int] = {}
        while not self._closed.is_set():
            started = time.monotonic()
            before, known = known, {path: look(path) for path in self._paths}
            if self._root:
                known[self._root] = identity = _identity(look(self._root))
                self._saw_root(identity)
            # A path that is new here counts as changed, since it may have changed after its owner read it.
            changed = [path for path, found in known.items() if found != before.get(path)]
            if changed:
                self._tell(
                    [FileEvent(path, _is_folder(known[path]) or _is_folder(before.get(path))) for path in changed]
                )
            self._closed.wait(min(max(POLL_SECONDS, (time.monotonic() - started) / _POLLING_SHARE), 30 * POLL_SECONDS))

    def _tell(self, changes: Sequence[FileEvent] | None) -> None:
        call_soon(self._loop, lambda: None if self._closed.is_set() else self._listener(changes))


def _identity(found: Signature | int) -> Signature | int:
    """Keep only what changes when a folder is removed or replaced, and not when a file is made in it."""
    return found if isinstance(found, int) else found._replace(size=0, mtime_ns=0, ctime_ns=0)


def _is_folder(found: Signature | int | None) -> bool:
    return isinstance(found, Signature) and stat.S_ISDIR(found.mode)
