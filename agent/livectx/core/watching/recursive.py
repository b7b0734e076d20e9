"""Watching a project on macOS, where a watch is always recursive and each added path would restart it.

The watch starts on a thread of its own, and starts again only if it fails or the project's folder is replaced.
"""

import os
from collections.abc import Collection, Iterable, Iterator

from livectx.core.sources.disk import Signature
from livectx.core.watching.polling import PollingWatch
from livectx.core.watching.portable import WatchfilesWatch
from livectx.core.watching.watch import Listener
from livectx.text.paths import folders_down_to, is_within


class RecursiveWatch(WatchfilesWatch):
    """Has one recursive watch on the project's folder, and polls the paths that lie outside it."""

    def __init__(self, listener: Listener, root: str) -> None:
        super().__init__(listener, recursive=True)
        self._top, self._polling = root, PollingWatch(listener, root, self._saw_root)
        self._folders: set[str] = set()
        """The folders whose events are passed on."""

    def add(self, folder: str) -> None:
        self._folders.add(folder)

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        paths = folders if paths is None else paths
        inside = {folder for folder in map(os.path.dirname, paths) if is_within(folder, self._top)}
        # A wanted folder may be missing, and is then first heard of in one of the folders above it.
        self._folders = set(folders).union(*(folders_down_to(folder, self._top) for folder in inside))
        # A recursive watch does not follow links.
        reached = {folder for folder in inside if os.path.realpath(folder) == folder}
        self._polling.keep_only((), [path for path in paths if os.path.dirname(path) not in reached])

    def close(self) -> None:
        super().close()
        self._polling.close()

    def _saw_root(self, identity: Signature | int) -> None:
        self._follow({(self._top, identity)} if isinstance(identity, Signature) else set())

    def _wanted(self, paths: Iterable[str]) -> Iterator[str]:
        """An event from a folder such as `node_modules` costs one look into a set, and never reaches the loop."""
        prefix = self._top + "/"
        for path in paths:
            if not path.startswith(prefix):
                # macOS reports the project's folder as the disk spells it, which may differ in case.
                path = "/".join((self._top, *path.split("/")[prefix.count("/") :]))
            if path.rpartition("/")[0] in self._folders:
                yield path
