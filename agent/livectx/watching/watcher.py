"""Choosing how folders are watched on this system."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from livectx.problems import Problem
from livectx.services import Health, Service, health_of
from livectx.watching.watch import Listener, Watch

if TYPE_CHECKING:
    from livectx.watching.inotify import Inotify

POLL_SECONDS = 1.0


class Watcher(Service):
    """Gives out watches, and reports those that fail."""

    name = "watcher"

    def __init__(self) -> None:
        self._listeners: dict[Watch, Listener] = {}
        self._inotify: Inotify | None = None
        if _has_inotify():
            from livectx.watching import inotify

            # If the user has no instance left, the portable watches fail too, and say so.
            with suppress(OSError):
                self._inotify = inotify.Inotify()

    def watch(self, listener: Listener) -> Watch:
        if self._inotify:
            watch = self._inotify.watch(listener)
        else:
            from livectx.watching.portable import PortableWatch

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


def _has_inotify() -> bool:
    """Under WSL it misses what Windows programs write, and watchfiles polls there."""
    is_wsl = "microsoft" in os.uname().release.lower()
    return sys.platform == "linux" and not is_wsl and not os.environ.get("WATCHFILES_FORCE_POLLING")
