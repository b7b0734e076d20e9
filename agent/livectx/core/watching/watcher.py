"""Choosing how folders are watched on this system.

- Linux: one inotify instance serves all projects. The library watchfiles can change its folders only by starting over,
  and an instance for each project would reach the usual limit of 128. With `WATCHFILES_FORCE_POLLING` set, or no
  instance left, each project has a watchfiles thread.
- macOS: each project has one recursive watch, since an FSEvents stream is always recursive, and the library behind
  watchfiles restarts it for each added path and fails silently past 4,096 paths. Paths outside the project or behind a
  link are polled, as is `config.yaml`. So is everything with that variable set, or in a project that holds the user's
  home directory.
- WSL: polling, since inotify misses what Windows programs write, and watchfiles would poll every file of each folder.
"""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from livectx.core.services import Health, Service, health_of
from livectx.core.watching.polling import PollingWatch
from livectx.core.watching.watch import POLL_SECONDS, Listener, Watch
from livectx.plumbing import system
from livectx.plumbing.errors import Problem
from livectx.text.paths import is_within

if TYPE_CHECKING:
    from livectx.core.watching.inotify import Inotify


class Watcher(Service):
    name = "watcher"

    def __init__(self) -> None:
        self._listeners: dict[Watch, Listener] = {}
        self._inotify: Inotify | None = None
        self._method = system.watch_method()
        if self._method == "inotify":
            from livectx.core.watching import inotify

            # If the user has no instance left, the portable watches fail too, and say so.
            with suppress(OSError):
                self._inotify = inotify.Inotify()

    def watch(self, listener: Listener, root: str | None = None) -> Watch:
        """`root` is the folder of the project that the watch is for, if it is for one."""
        if self._inotify:
            watch = self._inotify.watch(listener)
        elif self._method == "recursive" and root and not _holds_home_folder(root):
            from livectx.core.watching.recursive import RecursiveWatch

            watch = RecursiveWatch(listener, root)
        elif self._method in ("recursive", "polling"):
            watch = PollingWatch(listener, root)
        else:
            from livectx.core.watching.portable import PortableWatch

            watch = PortableWatch(listener)
        self._listeners[watch] = listener
        return watch

    def forget(self, watch: Watch) -> None:
        self._listeners.pop(watch, None)
        watch.close()

    def look_again(self) -> None:
        for listener in list(self._listeners.values()):
            listener(None)

    async def stop(self) -> None:
        for watch in list(self._listeners):
            self.forget(watch)
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def problems(self) -> list[Problem]:
        causes = dict.fromkeys(watch.failure for watch in self._listeners if watch.failure)
        return [Problem("watcher", f"{cause}, so livectx polls every {POLL_SECONDS:g} s instead") for cause in causes]

    def health(self) -> list[Health]:
        return [health_of("watcher", self.problems(), "rule files", well="watching", unwell="polling")]


def _holds_home_folder(root: str) -> bool:
    """A recursive watch there would hear of nearly everything that the user's programs write."""
    home = os.path.realpath(os.path.expanduser("~"))
    return is_within(system.comparable(home, home), system.comparable(root, root))
