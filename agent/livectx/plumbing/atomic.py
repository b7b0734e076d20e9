"""Writing a file so that a reader sees all of the old content or all of the new."""

import errno
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_UNCHANGED_SECONDS = 0.1


class InUseError(OSError):
    """Another program is writing the file, or has written it since it was read."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "another program is writing it", str(path))


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, root: str | None = None) -> None:
    """Replace `path`. An existing file keeps its permissions; a new one gets `mode`, less the umask.

    Missing folders are made, but never `root`, so that a project which has just been deleted does not come back.
    """
    with _temporary_file(path, data, mode, root) as draft:
        draft.replace(path)


def replace_if_unchanged(path: Path, before: bytes | None, after: bytes | None, *, root: str | None = None) -> None:
    """Like `write_atomically`, for a file that other programs write too. None stands for no file.

    Raises InUseError if the file no longer holds `before`, or if a program has it open for writing: what that
    program wrote next would go to the replaced file, which no longer has a name.
    """
    with _temporary_file(path, after or b"", 0o666, root) as draft:
        if path.exists():
            # A program that opens the file anew for each line has it closed most of the time.
            age = max(0.0, time.time() - path.stat().st_ctime)
            time.sleep(max(0.0, _UNCHANGED_SECONDS - age))
            if _is_open_for_writing(path, draft):
                raise InUseError(path)
        if bytes_if_present(path) != before:
            raise InUseError(path)
        if after is None:
            path.unlink(missing_ok=True)
        else:
            draft.replace(path)


def bytes_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def free_name(path: Path, label: str) -> Path:
    """A name beside `path`, with the label and the time, that no file has."""
    stem = f"{path.name}.{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    free, number = path.with_name(stem), 1
    while os.path.lexists(free):
        number += 1
        free = path.with_name(f"{stem}-{number}")
    return free


@contextmanager
def _temporary_file(path: Path, data: bytes, mode: int, root: str | None) -> Iterator[Path]:
    """A file beside `path` that holds the data, and is deleted unless it has been renamed."""
    if root and path.is_relative_to(root):
        for folder in reversed(path.relative_to(root).parents[:-1]):
            Path(root, folder).mkdir(exist_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".livectx-{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    except OSError as error:
        # The user knows nothing of the temporary file.
        if error.filename is None or os.fspath(error.filename) == str(draft):
            error.filename = str(path)
        raise
    finally:
        # On a read-only file system this fails even though there is no such file.
        with suppress(OSError):
            draft.unlink()


def _is_open_for_writing(path: Path, closed_neighbour: Path) -> bool:
    """Linux refuses a read lease on such a file. Where there are no leases, as on macOS or NFS, `lsof` is asked."""
    refusal = _lease_refusal(path)
    if refusal is None:
        return False
    if refusal == errno.EAGAIN and _lease_refusal(closed_neighbour) is None:
        return True
    try:
        listing = subprocess.run(["lsof", "-w", "-F", "a", "--", path], capture_output=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not {b"aw", b"au"}.isdisjoint(listing.split())


def _lease_refusal(path: Path) -> int | None:
    """The number of the error with which a read lease is refused, or None if it is granted."""
    if sys.platform != "linux":
        return errno.ENOSYS
    try:
        with path.open("rb") as file:
            # A writer that comes just now is announced with a signal, and the usual one would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return error.errno
    return None
