"""One daemon for each home. The kernel frees the lock when its holder dies, so there is never a stale one."""

import os
import time

from livectx.errors import LivectxError
from livectx.file_lock import try_lock
from livectx.home import Home

# `holder` takes the lock for an instant, which must not turn a daemon away.
_ATTEMPTS = 5


def hold(home: Home) -> None:
    """Take the lock for the rest of this process's life."""
    home.create()
    descriptor = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    for _ in range(_ATTEMPTS):
        if try_lock(descriptor):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, str(os.getpid()).encode())
            return
        time.sleep(0.02)
    raise LivectxError(f"A daemon is already running for {home.path}; stop it first with `livectx stop`.")


def holder(home: Home) -> int | None:
    """The daemon's process id, if one is running."""
    try:
        with home.lock.open("rb") as file:
            if not try_lock(file, shared=True):
                return int(file.read() or 0) or None
    except FileNotFoundError:
        pass
    return None
