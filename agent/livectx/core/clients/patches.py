"""The format of Codex's `apply_patch`, which Copilot CLI and OpenCode take too."""

import re
from collections.abc import Callable, Iterator

from livectx.core.clients.actions import Edit
from livectx.core.rules.model import MOST_RULE_BYTES

_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVED = re.compile(r"\n[ \t]*\*\*\* Move to: (.+)")
_HUNK_START = re.compile(r"^@@.*$", re.MULTILINE)
_MOST_PATCH_CHARACTERS = 2 * MOST_RULE_BYTES
_MOST_PATCHED_FILES = 1000


def patch_edits(patch: str, absolute: Callable[[str], str]) -> Iterator[Edit]:
    """Yield one for each hunk. `absolute` gives the path that a name in the patch stands for."""
    if len(patch) > _MOST_PATCH_CHARACTERS:
        return
    inside, end, _ = patch.replace("\r\n", "\n").partition("*** Begin Patch")[2].rpartition("*** End Patch")
    _, *parts = _PATCHED_FILE.split(inside.rstrip(" \t"))
    if not end or len(parts) > 3 * _MOST_PATCHED_FILES:
        return
    for action, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if not (path := absolute(name.strip())):
            continue
        if action != "Update":
            yield Edit(path, None, _side(body, "+"))
            continue
        if (moved := _MOVED.match(body)) and (destination := absolute(moved[1].strip())):
            yield Edit(path, None, "")
            path, body = destination, body[moved.end() :]
        hunks = [hunk for hunk in _HUNK_START.split(body) if hunk.strip()] or [""]
        yield from (Edit(path, _side(hunk, " -"), _side(hunk, " +")) for hunk in hunks)


def _side(hunk: str, signs: str) -> str:
    """The lines that begin with one of the signs. An empty line belongs to both sides."""
    return "\n".join(line[1:] for line in hunk.strip("\n").split("\n") if line[:1] in signs)
