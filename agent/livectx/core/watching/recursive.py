"""Watching a project on macOS, where a watch is always recursive and each added path would restart it.

The watch starts on a thread of its own, and starts again only if it fails or the project's folder is replaced.
"""

import os
import threading
from collections.abc import Collection, Iterable, Iterator

import watchfiles

from livectx.core.sources.disk import Signature
from livectx.core.watching import portable
from livectx.core.watching.polling import PollingWatch
from livectx.core.watching.watch import FileEvent, Listener
from livectx.text.paths import folders_down_to, is_within


class RecursiveWatch(PollingWatch):
    """Has one recursive watch on the project's folder, and polls the paths that lie outside it."""

    def __init__(self, listener: Listener, root: str) -> None:
        super().__init__(listener, root)
        self._top = root
        self._folders: set[str] = set()
        """The folders whose events are passed on."""
        self._watched: Signature | int | None = None
        self._stop = threading.Event()

    def add(self, folder: str) -> None:
        self._folders.add(folder)

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        paths = folders if paths is None else paths
        inside = {folder for folder in map(os.path.dirname, paths) if is_within(folder, self._top)}
        # A wanted folder may be missing, and is then first heard of in one of the folders above it.
        self._folders = set(folders).union(*(folders_down_to(folder, self._top) for folder in inside))
        # A recursive watch does not follow links.
        reached = {folder for folder in inside if os.path.realpath(folder) == folder}
        super().keep_only((), [path for path in paths if os.path.dirname(path) not in reached])

    def close(self) -> None:
        super().close()
        self._stop.set()

    def _saw_root(self, identity: Signature | int) -> None:
        if identity == self._watched:
            return
        self._stop.set()
        self._watched, self._stop = identity, threading.Event()
        if isinstance(identity, int):
            self.failure = None
        elif not self._closed.is_set():
            threading.Thread(target=self._watch, args=(self._stop,), name="watch", daemon=True).start()

    def _watch(self, stop: threading.Event) -> None:
        try:
            for number, batch in enumerate(portable.batches([self._top], stop, recursive=True)):
                if number == 0:
                    # Only now is it certain that the watch is set, and what came before it was missed.
                    self.failure = None
                    self._tell(None)
                elif changes := list(self._wanted(batch)):
                    self._tell(changes)
        except (OSError, RuntimeError) as error:
            if not stop.is_set():
                # The next round of polling starts the watch again.
                self.failure, self._watched = portable.lasting_failure(error), None
                self._tell(None)

    def _wanted(self, batch: Iterable[tuple[watchfiles.Change, str]]) -> Iterator[FileEvent]:
        """An event from a folder such as `node_modules` costs one look into a set, and never reaches the loop."""
        prefix = self._top + "/"
        for _, path in batch:
            if not path.startswith(prefix):
                # macOS reports the project's folder as the disk spells it, which may differ in case.
                path = "/".join((self._top, *path.split("/")[prefix.count("/") :]))
            if path.rpartition("/")[0] in self._folders:
                yield FileEvent(path, os.path.isdir(path))
