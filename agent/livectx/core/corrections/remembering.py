"""Adding a correction to a rule file."""

import codecs
import os
from contextlib import suppress
from functools import reduce
from pathlib import Path

from livectx.core.corrections.insertion import with_item
from livectx.core.corrections.text import as_items, checked_text
from livectx.core.rules.document import is_generated
from livectx.core.rules.mirrors import read_mirror_file
from livectx.core.sources.folders import MANAGED_FOLDER
from livectx.core.sources.links import leaves_project
from livectx.plumbing.atomic import InUseError, replace_if_unchanged
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.plumbing.locks import locked
from livectx.text.limits import TEXT_BYTES, PastLimitError
from livectx.text.markdown import has_conflict, parse, split_lines, with_line_feeds

FILE_NAME = "remembered.md"
MOST_CHARACTERS = 10_000
_ATTEMPTS = 5


def remembered_file(root: str) -> Path:
    return Path(root, MANAGED_FOLDER, FILE_NAME)


def remember(home: Home, text: str, path: Path, root: str | None) -> bool:
    """Add the text to a file, which is made if need be, and return whether that changed it.

    `root` is the project that no link may lead out of. The user's own files have none.
    """
    text = checked_text(text, MOST_CHARACTERS)
    if root and not os.path.isdir(root):
        raise LivectxError(f"The project {root} is not there; bring it back and try again.")
    home.create()
    with locked(home.remember_lock):
        # An editor or a mirror may be writing the file too, and neither takes this lock.
        for _ in range(_ATTEMPTS):
            with suppress(InUseError):
                before, after = _contents(text, path, root)
                if after != before:
                    replace_if_unchanged(Path(os.path.realpath(path)), before, after)
                return after != before
    raise LivectxError(f"Another program keeps writing {path}; try again when it is done.")


def is_remembered(text: str, root: str) -> bool:
    """Whether the project's file has this checked text, with all its marks."""
    try:
        before, after = _contents(text, remembered_file(root), root)
    except (LivectxError, OSError):
        return False
    return after == before


def _contents(text: str, path: Path, root: str | None) -> tuple[bytes | None, bytes]:
    """Return what the file holds, if it is there, and what it would hold with the text."""
    if root and leaves_project(path, root):
        raise LivectxError(f"A link leads {path} out of the project or into `.git`; remove it or name another file.")
    before = _read(path)
    opening = codecs.BOM_UTF8 if before and before.startswith(codecs.BOM_UTF8) else b""
    try:
        TEXT_BYTES.check(len(before or b""))
        changed = reduce(with_item, as_items(text), _rule_text(path, before or b""))
        TEXT_BYTES.check(len(after := opening + changed.encode()))
        # The parser has limits of its own, past which all of the file's rules would stop arriving.
        parse(split_lines(changed))
    except PastLimitError as error:
        raise LivectxError(f"With this text, {path} {error}; name another file with `--to`.") from None
    return before, after


def _read(path: Path) -> bytes | None:
    if not path.exists():
        return None
    if not path.is_file():
        raise LivectxError(f"{path} is not a regular file; name one that is.")
    # Replacing a file needs only its folder's permission.
    if not os.access(path, os.W_OK):
        raise LivectxError(f"{path} is read-only; make it writable or name another file.")
    with path.open("rb") as file:
        return file.read(TEXT_BYTES.rule + 1)


def _rule_text(path: Path, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LivectxError(f"{path} is not UTF-8; save it as that and try again.") from None
    if "\0" in text:
        raise LivectxError(f"{path} has a NUL byte; save it as UTF-8 without one and try again.")
    if is_generated(text) or read_mirror_file(with_line_feeds(text)):
        raise LivectxError(f"livectx writes {path} from other rules; name one of those, or leave out `--to`.")
    if has_conflict(text):
        raise LivectxError(f"{path} has a merge conflict; resolve it and try again.")
    return text
