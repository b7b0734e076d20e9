"""Changes to files, worked out in full before any is made."""

import difflib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from livectx.atomic import InUseError, replace_if_unchanged
from livectx.errors import LivectxError

_LONGEST_WAIT_SECONDS = 3
_PAUSE_SECONDS = 0.02
_ABANDONED_SECONDS = 10
_BUSY = "{} is being written by another program, and was left as it is; close that program and run this again."


class Edit(NamedTuple):
    """An edit is one planned change to one file, with its text before and after."""

    path: Path
    before: str | None
    after: str | None
    """None for no file."""
    executable: bool = False
    made_folder: str | None = None
    """The outermost folder that was made for the file, and goes with it if nothing else is in it."""

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def diff(self) -> str:
        before, after = (self.before or "").splitlines(), (self.after or "").splitlines()
        return "\n".join(difflib.unified_diff(before, after, str(self.path), str(self.path), lineterm=""))

    def apply(self) -> None:
        """Raises InUseError, and changes nothing, if the file is being written or no longer holds `before`."""
        # A settings file is often a link into someone's dotfiles, and stays one.
        real = Path(os.path.realpath(self.path))
        if self.changes and read_if_present(real) != self.after:
            before, after = (None if text is None else text.encode() for text in (self.before, self.after))
            replace_if_unchanged(real, before, after)
        if self.after is not None and self.executable:
            real.chmod(0o700)

    def remove_made_folders(self) -> None:
        with suppress(OSError):
            for folder in self.path.parents if self.after is None else ():
                if self.made_folder and folder.is_relative_to(self.made_folder):
                    folder.rmdir()


def carry_out(plan: Callable[[], list[Edit]]) -> set[Path]:
    """Make the planned edits, and return the files that they changed.

    A running client may write its settings at any moment. Then the edits are planned again, from what it wrote.
    """
    made: list[Edit] = []
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    with _holding_client_locks([edit.path for edit in plan() if edit.changes]):
        while busy := _apply_until_busy(plan(), made):
            if time.monotonic() > deadline:
                raise LivectxError(_BUSY.format(busy))
            time.sleep(_PAUSE_SECONDS)
    for edit in made:
        edit.remove_made_folders()
    return {edit.path for edit in made}


def _apply_until_busy(edits: list[Edit], made: list[Edit]) -> Path | None:
    """Adds each edit that changed a file to `made`. Returns the file that another program is writing, if any."""
    for edit in edits:
        try:
            edit.apply()
        except InUseError:
            return edit.path
        if edit.changes:
            made.append(edit)
    return None


@contextmanager
def _holding_client_locks(paths: list[Path]) -> Iterator[None]:
    """Claude Code makes a folder `.claude.json.lock`, reads and writes that file, and removes the folder."""
    with ExitStack() as stack:
        for path in paths:
            if path.name == ".claude.json" and _take_lock(path, lock := path.with_name(f"{path.name}.lock")):
                stack.callback(_release_lock, lock)
        yield


def _take_lock(path: Path, lock: Path) -> bool:
    """Returns False if there is no lock to wait for: it cannot be made, or a client that was killed left it."""
    deadline = time.monotonic() + _ABANDONED_SECONDS + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            lock.mkdir()
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > _ABANDONED_SECONDS:
                    return False
            time.sleep(_PAUSE_SECONDS)
        except OSError:
            return False
        else:
            return True
    raise LivectxError(_BUSY.format(path))


def _release_lock(lock: Path) -> None:
    with suppress(FileNotFoundError):
        lock.rmdir()


def read_if_present(path: Path) -> str | None:
    if path.exists() and not path.is_file():
        raise LivectxError(f"{path} is not a regular file, so nothing was changed; move it away and try again.")
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise LivectxError(f"{path} is not UTF-8, so nothing was changed; save it as UTF-8 and try again.") from None
