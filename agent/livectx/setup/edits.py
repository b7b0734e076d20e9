"""Changes to files, worked out in full before any is made."""

import difflib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from livectx.atomic import write_atomically
from livectx.errors import LivectxError


class Edit(NamedTuple):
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
        # A settings file is often a link into someone's dotfiles, and stays one.
        real = Path(os.path.realpath(self.path))
        if self.after is None:
            real.unlink(missing_ok=True)
            with suppress(OSError):
                for folder in self.path.parents:
                    if self.made_folder and folder.is_relative_to(self.made_folder):
                        folder.rmdir()
        elif self.changes:
            write_atomically(real, self.after.encode())
        if self.after is not None and self.executable:
            real.chmod(0o700)


def read_if_present(path: Path) -> str | None:
    if path.exists() and not path.is_file():
        raise LivectxError(f"{path} is not a regular file, so nothing was changed; move it away and try again.")
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise LivectxError(f"{path} is not UTF-8, so nothing was changed; save it as UTF-8 and try again.") from None
