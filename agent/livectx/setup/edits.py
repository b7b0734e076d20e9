"""Changes to files, worked out in full before any is made."""

import difflib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from livectx.plumbing.atomic import InUseError, replace_if_unchanged
from livectx.plumbing.errors import LivectxError

_LONGEST_WAIT_SECONDS = 3
_PAUSE_SECONDS = 0.02
_ABANDONED_SECONDS = 10
_BUSY = "is being written by another program; close that program and run this again"

Obstacles = Mapping[Path, str]
"""The files that have turned out not to be writable, each with words that complete "the file ..."."""


class UnreadableError(LivectxError):
    """A file is not text that can be edited."""

    def __init__(self, path: Path, obstacle: str) -> None:
        super().__init__(f"{path} {obstacle}; mend or move it, and try again.")
        self.obstacle = obstacle


class SettingsEdit(NamedTuple):
    """An edit is one planned change to one file, with its text before and after."""

    path: Path
    before: str | None
    after: str | None
    """None for no file."""
    executable: bool = False
    made_folder: str | None = None
    """The outermost folder that was made for the file, and goes with it if nothing else is in it."""
    by_hand: str = ""
    """What the user can do in its place. An edit without this is one that the others depend on."""
    obstacle: str = ""
    """Why the file is left as it is. It completes "the file ..."."""

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def checked(self, obstacles: Obstacles) -> "SettingsEdit":
        """Return this edit, or if the file cannot be written, one that changes nothing and says why."""
        obstacle = self.changes and (obstacles.get(self.path) or _read_only_obstacle(self.path))
        return self._replace(after=self.before, obstacle=obstacle) if obstacle else self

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


class EditResult(NamedTuple):
    """What came of some edits."""

    changed: set[Path]
    left: list[SettingsEdit]
    """Those that have an obstacle."""


def carry_out(plan: Callable[[Obstacles], list[SettingsEdit]]) -> EditResult:
    """Make the planned edits. A file that cannot be written does not keep the others from being edited.

    A running client may write its settings at any moment. Then the edits are planned again, from what it wrote.
    """
    made, obstacles, deadlines = list[SettingsEdit](), dict[Path, str](), dict[Path, float]()
    with _holding_client_locks([edit.path for edit in plan({}) if edit.changes], obstacles):
        while failure := _apply_until_failure(edits := plan(obstacles), made):
            edit, error = failure
            is_busy = isinstance(error, InUseError)
            if is_busy and time.monotonic() < deadlines.setdefault(edit.path, time.monotonic() + _LONGEST_WAIT_SECONDS):
                time.sleep(_PAUSE_SECONDS)
                continue
            obstacle = _BUSY if is_busy else f"cannot be written ({error.strerror})"
            if not edit.by_hand or edit.path in obstacles:
                raise LivectxError(f"{edit.path} {obstacle}.")
            obstacles[edit.path] = obstacle
    for edit in made:
        edit.remove_made_folders()
    return EditResult({edit.path for edit in made}, [edit for edit in edits if edit.obstacle])


def _apply_until_failure(edits: list[SettingsEdit], made: list[SettingsEdit]) -> tuple[SettingsEdit, OSError] | None:
    """Adds each edit that changed a file to `made`."""
    for edit in edits:
        try:
            edit.apply()
        except OSError as error:
            return edit, error
        if edit.changes:
            made.append(edit)
    return None


def _read_only_obstacle(path: Path) -> str | None:
    """A file is replaced and not written in place, so what counts is the folder that it really is in."""
    real = Path(os.path.realpath(path))
    folder = next(folder for folder in real.parents if os.path.exists(folder))
    if os.access(folder, os.W_OK | os.X_OK):
        return None
    return f"{'is a link into' if path.is_symlink() else 'belongs in'} the read-only folder {folder}"


@contextmanager
def _holding_client_locks(paths: list[Path], obstacles: dict[Path, str]) -> Iterator[None]:
    """Claude Code makes a folder `.claude.json.lock`, reads and writes that file, and removes the folder."""
    with ExitStack() as stack:
        for path in paths:
            try:
                if path.name == ".claude.json" and _take_lock(path, lock := path.with_name(f"{path.name}.lock")):
                    stack.callback(_release_lock, lock)
            except InUseError:
                obstacles[path] = _BUSY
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
    raise InUseError(path)


def _release_lock(lock: Path) -> None:
    with suppress(FileNotFoundError):
        lock.rmdir()


def read_if_present(path: Path) -> str | None:
    if path.exists() and not path.is_file():
        raise UnreadableError(path, "is not a regular file")
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise UnreadableError(path, "is not UTF-8") from None
