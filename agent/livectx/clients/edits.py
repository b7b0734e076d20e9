"""The changes to files that a tool call asked for. Whether they were made is for the files to show."""

import re
from collections.abc import Iterator

from livectx.clients.calls import ToolCall
from livectx.clients.events import Edit
from livectx.clients.mentions import PathFinder
from livectx.clients.values import text_at
from livectx.rules.model import MOST_RULE_BYTES

_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_HUNK_START = re.compile(r"^@@.*$", re.MULTILINE)


def file_edits(call: ToolCall, finder: PathFinder) -> Iterator[Edit]:
    """Those of a tool that takes a whole text, or old and new strings."""
    if not (path := finder.absolute(text_at(call.given, "file_path"))):
        return
    if "content" in call.given:
        yield Edit(path, None, text_at(call.given, "content"))
    listed = call.given.get("edits")
    for change in listed if isinstance(listed, list) else [call.given]:
        if isinstance(change, dict) and "old_string" in change:
            yield Edit(path, text_at(change, "old_string") or None, text_at(change, "new_string"))


def patch_edits(patch: str, finder: PathFinder) -> Iterator[Edit]:
    """Those of a patch in the format of Codex's `apply_patch`, one for each hunk."""
    if "*** Begin Patch" not in patch or len(patch) > 2 * MOST_RULE_BYTES:
        return
    _, *parts = _PATCHED_FILE.split(patch.partition("\n*** End Patch")[0])
    for action, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if not (path := finder.absolute(name.strip())):
            continue
        if action != "Update":
            yield Edit(path, None, _side(body, "+"))
        else:
            yield from (Edit(path, _side(hunk, " -"), _side(hunk, " +")) for hunk in _HUNK_START.split(body))


def _side(hunk: str, signs: str) -> str:
    """The lines that begin with one of the signs. An empty line belongs to both sides."""
    return "\n".join(line[1:] for line in hunk.strip("\n").split("\n") if line[:1] in signs)
