"""The changes to files that a tool call asked for. Whether they were made is for the files to show."""

import re
from collections.abc import Iterator

from livectx.clients.calls import ToolCall
from livectx.clients.events import Edit
from livectx.clients.mentions import PathFinder
from livectx.clients.values import text_at
from livectx.rules.model import MOST_RULE_BYTES

_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVED = re.compile(r"\n\*\*\* Move to: (.+)")
_HUNK_START = re.compile(r"^@@.*$", re.MULTILINE)
_MOST_PATCH_CHARACTERS = 2 * MOST_RULE_BYTES
_MOST_PATCHED_FILES = 1000

# Each client has its own names for the same arguments.
_PATH_KEYS = ("file_path", "filePath", "notebook_path", "path")
_WHOLE_TEXT_KEYS = ("content", "file_text")
_OLD_AND_NEW_KEYS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("oldText", "newText"),
)


def file_edits(call: ToolCall, finder: PathFinder) -> Iterator[Edit]:
    """Those of a tool that takes a whole text, old and new strings, or a cell of a notebook."""
    given = call.given
    if not (path := finder.absolute(next(filter(None, (text_at(given, key) for key in _PATH_KEYS)), ""))):
        return
    yield from (Edit(path, None, text_at(given, key)) for key in _WHOLE_TEXT_KEYS if key in given)
    if "notebook_path" in given:
        # The call does not say what the cell held before.
        yield Edit(path, "", "" if given.get("edit_mode") == "delete" else text_at(given, "new_source"))
    listed = given.get("edits")
    for change in listed if isinstance(listed, list) else [given]:
        for old, new in _OLD_AND_NEW_KEYS:
            if isinstance(change, dict) and old in change:
                yield Edit(path, text_at(change, old) or None, text_at(change, new))


def patch_edits(patch: str, finder: PathFinder, folder: str | None = None) -> Iterator[Edit]:
    """Those of a patch in the format of Codex's `apply_patch`, one for each hunk. Its paths count from `folder`."""
    if len(patch) > _MOST_PATCH_CHARACTERS:
        return
    inside, end, _ = patch.replace("\r\n", "\n").partition("*** Begin Patch")[2].partition("\n*** End Patch")
    _, *parts = _PATCHED_FILE.split(inside)
    if not end or len(parts) > 3 * _MOST_PATCHED_FILES:
        return
    for action, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if not (path := finder.absolute(name.strip(), folder)):
            continue
        if action != "Update":
            yield Edit(path, None, _side(body, "+"))
            continue
        if (moved := _MOVED.match(body)) and (destination := finder.absolute(moved[1].strip(), folder)):
            yield Edit(path, None, "")
            path, body = destination, body[moved.end() :]
        hunks = [hunk for hunk in _HUNK_START.split(body) if hunk.strip()] or [""]
        yield from (Edit(path, _side(hunk, " -"), _side(hunk, " +")) for hunk in hunks)


def _side(hunk: str, signs: str) -> str:
    """The lines that begin with one of the signs. An empty line belongs to both sides."""
    return "\n".join(line[1:] for line in hunk.strip("\n").split("\n") if line[:1] in signs)
