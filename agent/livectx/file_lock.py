"""Locks between processes. The kernel frees one when its file is closed, also by the death of its holder."""

import fcntl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO, Any

_POLL_SECONDS = 0.1


def try_lock(file: IO[Any] | int, *, shared: bool = False) -> bool:
    """Take the lock of an open file without waiting, and return whether that succeeded."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock of a file, which is created if need be. Without `wait`, a taken lock is a BlockingIOError."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@asynccontextmanager
async def locked_async(path: Path) -> AsyncIterator[IO[str]]:
    """Hold the lock of a file. This polls, since a thread that waits for a lock could not be cancelled."""
    # Commands that only ask whether the daemon runs start sooner without asyncio.
    import asyncio

    with path.open("a") as file:
        while not try_lock(file):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        yield file
