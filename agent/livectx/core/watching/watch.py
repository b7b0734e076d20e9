"""What a watch on some folders looks like, whichever way the system reports changes."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

POLL_SECONDS = 1.0


class FileEvent(NamedTuple):
    """Something was made, changed, moved or removed at a path."""

    path: str
    is_folder: bool


Listener = Callable[[Sequence[FileEvent] | None], None]
"""Is called on the event loop with the changes, or with None if anything may have changed."""


class Watch(Protocol):
    """One owner's folders. A change in them, or to the set of them, costs other owners nothing.

    `add` and `keep_only` use the disk, so they belong on the owner's worker.
    """

    failure: str | None
    """Why some of the folders are not watched. The owner must then poll."""

    def add(self, folder: str) -> None:
        """Watch a folder, without those inside it. For one that is missing, the nearest that exists is watched.

        Call it again for a folder that may have been made or replaced since.
        """

    def keep_only(self, folders: Collection[str], paths: Collection[str] | None = None) -> None:
        """Stop watching all others. Call it after each round of `add`.

        `paths` are the files and folders that the owner depends on, present or not, and by default those folders.
        Where folders are polled, only these paths are looked at.
        """

    def close(self) -> None: ...
