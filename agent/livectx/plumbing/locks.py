"""Locks between processes. The kernel frees one when its file is closed, also by the death of its holder."""

import fcntl
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home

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


# `daemon_pid` takes the lock for an instant, which must not turn a daemon away.
_ATTEMPTS = 5


def take_daemon_lock(home: Home) -> None:
    """It is held for the rest of this process's life."""
    home.create()
    descriptor = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(_ATTEMPTS):
        if try_lock(descriptor):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, str(os.getpid()).encode())
            return
        time.sleep(0.02)
    raise LivectxError(f"A daemon is already running for {home.path}; stop it first with `livectx stop`.")


def daemon_pid(home: Home) -> int | None:
    """None if no daemon is running."""
    with suppress(FileNotFoundError), home.lock.open("rb") as file:
        if not try_lock(file, shared=True):
            return int(file.read() or 0) or None
    return None
