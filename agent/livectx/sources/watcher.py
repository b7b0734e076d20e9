"""One file watcher for everyone, with a watch on each folder that matters and on no other.

An event is only ever a cue to look again, so one that is doubled or vague does no harm.
"""

import asyncio
import errno
import os
from collections.abc import Callable, Collection, Iterable

import watchfiles

from livectx.problems import Problem
from livectx.sources.disk import is_unicode
from livectx.tasks import BackgroundTasks, wait_for_alarm
from livectx.text.paths import folders_down_to

Listener = Callable[[Collection[str] | None], None]
"""Gets the paths that changed, or None if anything may have."""

_POLL_SECONDS = 1.0
_POLLS_BEFORE_RETRY = 60


class Watcher:
    def __init__(self) -> None:
        self.problem: Problem | None = None
        self._wishes: dict[Listener, frozenset[str]] = {}
        self._stale = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def watch(self, listener: Listener, folders: Iterable[str]) -> None:
        """Set the folders for a listener. For one that is missing, the nearest that exists is watched."""
        wished = frozenset(folders)
        if self._wishes.get(listener) != wished:
            self._wishes[listener] = wished
            self._stale.set()
        if self._task is None or self._task.done():
            self._task = BackgroundTasks().start("watcher", self._run)

    def forget(self, listener: Listener) -> None:
        if self._wishes.pop(listener, None) is not None:
            self._stale.set()

    def look_again(self) -> None:
        """Set every watch anew, and tell each listener that anything may have changed."""
        self._stale.set()

    async def close(self) -> None:
        self._wishes.clear()
        self._stale.set()
        if self._task:
            await self._task

    async def _run(self) -> None:
        while self._wishes:
            try:
                await self._watch()
            except* (OSError, RuntimeError) as errors:
                error = errors.exceptions[0]
                # A folder went away while the watches were being set, or a name that is not UTF-8 came up.
                passing = isinstance(error, FileNotFoundError) or "decode path" in str(error)
                await (asyncio.sleep(0.05) if passing else self._poll(error))

    async def _watch(self) -> None:
        """Watch until the wishes change, or one of the folders is made, removed or replaced."""
        self._stale.clear()
        wished = frozenset[str]().union(*self._wishes.values())
        folders, pivots = await asyncio.to_thread(_plan, wished)
        # The watches are set before the loop below first waits, so this runs just after that.
        armed = asyncio.create_task(self._armed(wished, folders))
        try:
            async for batch in watchfiles.awatch(
                *folders,
                # The default filter would drop a whole project that lies under a name such as `node_modules`.
                watch_filter=None,
                recursive=False,
                # A change is reported after one or two steps, and the steps are all that an idle daemon does.
                step=40,
                debounce=200,
                rust_timeout=0,
                stop_event=self._stale,
            ):
                paths = {path for _, path in batch}
                if not pivots.isdisjoint(paths):
                    self._stale.set()
                self._tell(paths)
        finally:
            armed.cancel()

    async def _armed(self, wished: frozenset[str], folders: set[str]) -> None:
        """Catch up with whatever happened while nothing was watched."""
        self.problem = None
        if (await asyncio.to_thread(_plan, wished))[0] != folders:
            self._stale.set()
        self._tell(None)

    async def _poll(self, error: Exception) -> None:
        ran_out = getattr(error, "errno", None) in (errno.ENOSPC, errno.EMFILE) or "limit" in str(error)
        cause = "the system's file watches have run out (raise fs.inotify.max_user_watches)" if ran_out else error
        self.problem = Problem("watcher", f"{cause}, so livectx polls every {_POLL_SECONDS:g} s instead")
        for _ in range(_POLLS_BEFORE_RETRY):
            if self._wishes:
                self._tell(None)
                await wait_for_alarm(self._stale, _POLL_SECONDS)

    def _tell(self, paths: Collection[str] | None) -> None:
        for listener in list(self._wishes):
            listener(paths)


def _plan(wished: Iterable[str]) -> tuple[set[str], set[str]]:
    """The folders to watch, and the paths at which an event means that they must be watched anew."""
    folders, pivots = set[str](), set[str]()
    for folder in wished:
        chain = folders_down_to(folder)
        pivots.update(chain)
        folders.add(next((path for path in reversed(chain) if _watchable(path)), "/"))
    return folders, pivots


def _watchable(folder: str) -> bool:
    # The watcher takes only names that are valid UTF-8.
    return is_unicode(folder) and os.path.isdir(folder) and os.access(folder, os.R_OK)
