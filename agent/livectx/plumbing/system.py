"""What differs between machines: Linux, macOS or WSL, and the version of SQLite.

Only the branches for Linux have been run on a real system. Outside this module, `atomic.py` and `workers.py` each
do without one system call that macOS lacks.
"""

import errno
import os
import re
import socket
import sys
import unicodedata
from functools import cache
from typing import Literal

from livectx.plumbing.errors import LivectxError

NAME: Literal["linux", "macos", "wsl"] = (
    "macos" if sys.platform == "darwin" else "wsl" if "microsoft" in os.uname().release.lower() else "linux"
)
"""Only this module reads it, so a test simulates another system by setting it."""

PROTECTED = "macOS does not let livectx read it"
"""The words with which the problem of a protected folder begins."""

_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z](/|$)")


def return_free_memory() -> None:
    """glibc keeps what a burst of work has freed until it is asked. Other C libraries have no such call."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def uses_launchd() -> bool:
    return NAME == "macos"


def was_started_by_launchd() -> bool:
    """launchd is process 1, and the parent of each of its agents."""
    return uses_launchd() and os.getppid() == 1


def claude_code_managed_folder() -> str:
    return "/Library/Application Support/ClaudeCode" if NAME == "macos" else "/etc/claude-code"


def watch_method() -> Literal["inotify", "watchfiles", "recursive", "polling"]:
    """Return how changes in folders are noticed. `core/watching/watcher.py` gives the reasons."""
    is_polling_forced = bool(os.environ.get("WATCHFILES_FORCE_POLLING"))
    if NAME == "linux":
        return "watchfiles" if is_polling_forced else "inotify"
    return "recursive" if NAME == "macos" and not is_polling_forced else "polling"


def comparable(text: str, path: str) -> str:
    """Return a path or a glob in a form that is the same for all spellings that the file system of `path` takes alike.

    The disk is not asked, since it may be stuck. So every volume of a Mac is taken to ignore case, as is the default.
    """
    if NAME == "macos":
        return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    return text.lower() if NAME == "wsl" and _WINDOWS_DRIVE.match(path) else text


def host_name_follows_network() -> bool:
    """If so, the first host name is kept as the node's name, and the memory's writer id goes by the hardware's UUID.

    A home folder that is copied to another Mac then gets a new name and id. Elsewhere both go by the host name.
    """
    return NAME == "macos"


def machine_id() -> str:
    """Return what tells this machine from one to which its files were copied."""
    return _hardware_uuid() if host_name_follows_network() else socket.gethostname()


@cache
def _hardware_uuid() -> str:
    import ctypes

    # If the call fails, the id is all zeros. The second argument is a `timespec` that limits the wait.
    uuid, five_seconds = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(5, 0)
    ctypes.CDLL(None).gethostuuid(uuid, five_seconds)
    return uuid.raw.hex()


def protects_folders() -> bool:
    """Whether `EPERM` from a read means that the user has not given this program access to the folder."""
    return NAME == "macos"


def protected_folder_message() -> str:
    return (
        f"{PROTECTED}, so rules there are not delivered; give {_program()} Full Disk Access in System Settings > "
        "Privacy & Security, then run `livectx stop` and `livectx start`"
    )


def local_network_advice(failure: BaseException | str) -> str:
    """Return what to add to the cause of a failed connection, which is nothing unless macOS may have refused it."""
    if NAME != "macos" or not _says_no_route(failure):
        return ""
    return (
        f"; macOS may be keeping livectx from the local network, so allow {_program()} in System Settings > "
        "Privacy & Security > Local Network"
    )


def _says_no_route(failure: BaseException | str | None) -> bool:
    """Libraries wrap the system's error in their own, and asyncio keeps only its number."""
    if isinstance(failure, BaseExceptionGroup):
        return any(map(_says_no_route, failure.exceptions))
    if getattr(failure, "errno", None) == errno.EHOSTUNREACH or "No route to host" in str(failure):
        return True
    return isinstance(failure, BaseException) and _says_no_route(failure.__cause__ or failure.__context__)


def _program() -> str:
    """macOS grants access to the interpreter itself, and not to a link in a virtual environment."""
    return os.path.realpath(sys.executable)


# `pragma_table_list` came with 3.37. `RETURNING`, and `ON CONFLICT` without columns, came with 3.35.
_OLDEST_SQLITE = (3, 37)


def refuse_old_sqlite() -> None:
    import sqlite3

    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        found, oldest = (".".join(map(str, version)) for version in (sqlite3.sqlite_version_info, _OLDEST_SQLITE))
        raise LivectxError(
            f"This Python has SQLite {found}, and livectx needs {oldest} or later; install it with a newer Python."
        )
