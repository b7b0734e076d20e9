"""Watching on Linux, where one inotify instance serves every owner and takes folders one at a time."""

import asyncio
import errno
import threading
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from inotify_simple import INotify, flags  # type: ignore[import-untyped]

from livectx.core.watching.watch import FileEvent, Listener, Watch
from livectx.text.paths import folders_down_to

_EVENTS = (
    flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
)
_MASK = int(_EVENTS | flags.DELETE_SELF | flags.MOVE_SELF | flags.ONLYDIR)
_IS_FOLDER, _REMOVED, _OVERFLOW = int(flags.ISDIR), int(flags.IGNORED), int(flags.Q_OVERFLOW)
# During a build, events are read in batches instead of waking the loop for each one.
_PAUSE_SECONDS = 0.02
_RAN_OUT = "the system's file watches have run out (raise fs.inotify.max_user_watches)"


class _Use(NamedTuple):
    """Why a folder is watched. Several owners, and several paths through links, can lead to one folder."""

    watch: "_InotifyWatch"
    wanted: str
    watched: str


class Inotify:
    """Reads the kernel's events on the event loop, and hands each to the owners of its folder."""

    def __init__(self) -> None:
        self._loop, self._instance = asyncio.get_running_loop(), INotify(nonblocking=True)
        self._lock = threading.Lock()
        """Guards the attributes below. It is never held during a call that looks up a path, which may get stuck."""
        self._uses: dict[int, list[_Use]] = {}
        self._removals = 0
        self._resume_reading()

    def watch(self, listener: Listener) -> Watch:
        return _InotifyWatch(self, listener)

    def close(self) -> None:
        self._loop.remove_reader(self._instance)
        with self._lock:
            self._uses.clear()
            self._instance.close()

    def add(self, use: _Use) -> None:
        while not use.watch.is_closed:
            removals, descriptor = self._removals, self._instance.add_watch(use.watched, _MASK)
            with self._lock:
                # The descriptor may be one that was given up in the meantime.
                if descriptor not in self._uses and removals != self._removals:
                    continue
                earlier, use.watch.held[use.wanted] = use.watch.held.get(use.wanted), (descriptor, use)
                self._uses.setdefault(descriptor, []).append(use)
                if earlier:
                    self._release(*earlier)
            if use.watch.is_closed:
                self.remove(use.watch, keep=())
            return

    def remove(self, watch: "_InotifyWatch", *, keep: Collection[str]) -> None:
        with self._lock:
            for wanted in [wanted for wanted in watch.held if wanted not in keep]:
                self._release(*watch.held.pop(wanted))

    def _release(self, descriptor: int, use: _Use) -> None:
        if use in (uses := self._uses.get(descriptor, [])):
            uses.remove(use)
            if not uses:
                self._forget(descriptor)
                with suppress(OSError):
                    self._instance.rm_watch(descriptor)

    def _forget(self, descriptor: int) -> None:
        if self._uses.pop(descriptor, None) is not None:
            self._removals += 1

    def _read(self) -> None:
        self._loop.remove_reader(self._instance)
        self._loop.call_later(_PAUSE_SECONDS, self._resume_reading)
        news: dict[_InotifyWatch, dict[FileEvent, None]] = {}
        overflowed: set[_InotifyWatch] = set()
        events = self._instance.read(timeout=0)
        with self._lock:
            for descriptor, mask, _, name in events:
                if mask & _OVERFLOW:
                    overflowed = {use.watch for uses in self._uses.values() for use in uses}
                for watch, _, folder in self._uses.get(descriptor, ()):
                    path = f"{folder.rstrip('/')}/{name}" if name else folder
                    news.setdefault(watch, {})[FileEvent(path, bool(mask & _IS_FOLDER) or not name)] = None
                if mask & _REMOVED:
                    self._forget(descriptor)
        for watch in overflowed | news.keys():
            if not watch.is_closed:
                watch.listener(None if watch in overflowed else list(news[watch]))

    def _resume_reading(self) -> None:
        if not self._instance.closed:
            self._loop.add_reader(self._instance, self._read)


class _InotifyWatch(Watch):
    def __init__(self, inotify: Inotify, listener: Listener) -> None:
        self.listener, self.is_closed = listener, False
        self.failure: str | None = None
        self.held: dict[str, tuple[int, _Use]] = {}
        self._inotify = inotify
        self._unwatched: set[str] = set()

    def add(self, folder: str) -> None:
        self._unwatched.discard(folder)
        if self._add(folder, folder):
            return
        for nearest in reversed(folders_down_to(folder)[:-1]):
            if self._add(folder, nearest):
                return

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        self._inotify.remove(self, keep=folders)
        self._unwatched = {folder for folder in self._unwatched if folder in folders}
        self.failure = _RAN_OUT if self._unwatched else None

    def close(self) -> None:
        self.is_closed = True
        self._inotify.remove(self, keep=())

    def _add(self, wanted: str, watched: str) -> bool:
        """Return False if that folder is missing or cannot be read."""
        try:
            self._inotify.add(_Use(self, wanted, watched))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.ENOMEM):
                return False
            self._unwatched.add(wanted)
        return True
