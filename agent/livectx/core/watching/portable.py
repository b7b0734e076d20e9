"""Watching through the library watchfiles."""

import asyncio
import os
import threading
from collections.abc import Collection, Iterable, Sequence, Set
from contextlib import suppress

import watchfiles

from livectx.core.sources.disk import is_unicode
from livectx.core.watching.watch import FileEvent, Listener, Watch
from livectx.plumbing.tasks import call_soon
from livectx.text.paths import folders_down_to

# A change is reported after one or two steps, and the steps are all that an idle watch does.
_STEP_MILLISECONDS = 50
_LONGEST_BATCH_MILLISECONDS = 200
_START_MILLISECONDS = 500


class WatchfilesWatch(Watch):
    """Has a thread of its own, which starts anew whenever the folders change, since watchfiles cannot add one."""

    def __init__(self, listener: Listener, *, recursive: bool) -> None:
        self.failure: str | None = None
        self._listener, self._loop, self._recursive = listener, asyncio.get_running_loop(), recursive
        self._watched: Set[tuple[str, object]] | None = None
        self._stop, self._is_closed = threading.Event(), False

    def close(self) -> None:
        self._is_closed = True
        self._stop.set()

    def _follow(self, folders: Set[tuple[str, object]]) -> None:
        """Watch these from now on. Each comes with a value that changes when the folder is replaced."""
        if folders == self._watched:
            return
        self._stop.set()
        self._watched, self._stop = folders, threading.Event()
        if not folders:
            self.failure = None
        elif not self._is_closed:
            arguments = ([folder for folder, _ in folders], self._stop)
            threading.Thread(target=self._watch, args=arguments, name="watch", daemon=True).start()

    def _watch(self, folders: list[str], stop: threading.Event) -> None:
        batches = watchfiles.watch(
            *folders,
            # The default filter would drop a whole project that lies under a name such as `node_modules`.
            watch_filter=None,
            recursive=self._recursive,
            step=_STEP_MILLISECONDS,
            debounce=_LONGEST_BATCH_MILLISECONDS,
            rust_timeout=_START_MILLISECONDS,
            yield_on_timeout=True,
            stop_event=stop,
        )
        try:
            for number, batch in enumerate(batches):
                if number == 0:
                    # Only now is it certain that the watches are set, and what came before them was missed.
                    self.failure = None
                    self._tell(None)
                elif paths := list(self._wanted(path for _, path in batch)):
                    self._tell([FileEvent(path, os.path.isdir(path)) for path in paths])
        except (OSError, RuntimeError) as error:
            if not stop.is_set():
                # A folder may go away while the watches are being set, or a name that is not UTF-8 may come up.
                is_passing = isinstance(error, FileNotFoundError) or "decode path" in str(error)
                # The next `_follow` starts the watch again.
                self.failure, self._watched = None if is_passing else str(error), None
                self._tell(None)

    def _wanted(self, paths: Iterable[str]) -> Iterable[str]:
        return paths

    def _tell(self, changes: Sequence[FileEvent] | None) -> None:
        call_soon(self._loop, lambda: None if self._is_closed else self._listener(changes))


class PortableWatch(WatchfilesWatch):
    """Watches each folder by itself. It is for Linux, when polling is forced or no inotify instance is left."""

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener, recursive=False)
        self._found: dict[str, tuple[str, int]] = {}
        """For each wanted folder, the nearest that exists, with its inode."""

    def add(self, folder: str) -> None:
        for nearest in reversed(folders_down_to(folder)):
            # watchfiles takes only names that are valid UTF-8.
            if is_unicode(nearest) and os.path.isdir(nearest) and os.access(nearest, os.R_OK):
                with suppress(OSError):
                    self._found[folder] = nearest, os.stat(nearest).st_ino
                    return

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        self._found = {folder: found for folder, found in self._found.items() if folder in folders}
        self._follow(set(self._found.values()))
