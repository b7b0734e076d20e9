"""Watching through watchfiles, on Linux when polling is forced or no inotify instance is left."""

import asyncio
import os
import threading
from collections.abc import Collection, Iterator, Sequence

import watchfiles

from livectx.core.sources.disk import is_unicode
from livectx.core.watching.watch import FileEvent, Listener, Watch
from livectx.plumbing.tasks import call_soon
from livectx.text.paths import folders_down_to

# A change is reported after one or two steps, and the steps are all that an idle watch does.
_STEP_MILLISECONDS = 50
_LONGEST_BATCH_MILLISECONDS = 200
_START_MILLISECONDS = 500


def batches(
    folders: Sequence[str], stop: threading.Event, *, recursive: bool
) -> Iterator[set[tuple[watchfiles.Change, str]]]:
    """The first batch comes once the watches are set, and may be empty."""
    return watchfiles.watch(
        *folders,
        # The default filter would drop a whole project that lies under a name such as `node_modules`.
        watch_filter=None,
        recursive=recursive,
        step=_STEP_MILLISECONDS,
        debounce=_LONGEST_BATCH_MILLISECONDS,
        rust_timeout=_START_MILLISECONDS,
        yield_on_timeout=True,
        stop_event=stop,
    )


def lasting_failure(error: Exception) -> str | None:
    """None if a folder went away while the watches were being set, or a name that is not UTF-8 came up."""
    return None if isinstance(error, FileNotFoundError) or "decode path" in str(error) else str(error)


class PortableWatch(Watch):
    """Has a thread of its own, which starts anew whenever the folders change, since watchfiles cannot add one."""

    def __init__(self, listener: Listener) -> None:
        self.failure: str | None = None
        self._listener, self._loop = listener, asyncio.get_running_loop()
        self._found: dict[str, tuple[str, int]] = {}
        """For each wanted folder, the nearest that exists, with its inode."""
        self._watched: set[tuple[str, int]] = set()
        self._stop, self._is_closed = threading.Event(), False

    def add(self, folder: str) -> None:
        for nearest in reversed(folders_down_to(folder)):
            # watchfiles takes only names that are valid UTF-8.
            if is_unicode(nearest) and os.path.isdir(nearest) and os.access(nearest, os.R_OK):
                try:
                    self._found[folder] = nearest, os.stat(nearest).st_ino
                except OSError:
                    continue
                return

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        self._found = {folder: found for folder, found in self._found.items() if folder in folders}
        if (wanted := set(self._found.values())) != self._watched:
            self._stop.set()
            self._watched, self._stop = wanted, threading.Event()
            if wanted and not self._is_closed:
                arguments = ([folder for folder, _ in wanted], self._stop)
                threading.Thread(target=self._watch, args=arguments, name="watch", daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self._stop.set()

    def _watch(self, folders: list[str], stop: threading.Event) -> None:
        try:
            for number, batch in enumerate(batches(folders, stop, recursive=False)):
                if number == 0:
                    # Only now is it certain that the watches are set, and what came before them was missed.
                    self.failure = None
                    self._tell(None)
                elif batch:
                    self._tell([FileEvent(path, os.path.isdir(path)) for _, path in batch])
        except (OSError, RuntimeError) as error:
            if not stop.is_set():
                self.failure, self._watched = lasting_failure(error), set()
                self._tell(None)

    def _tell(self, changes: Sequence[FileEvent] | None) -> None:
        call_soon(self._loop, lambda: None if self._is_closed else self._listener(changes))
