"""Writing suggested marks into their rule files."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from livectx.audit.placed_blocks import PlacedBlock, file_text_of, placed_blocks
from livectx.audit.suggestions import Suggestion
from livectx.core.rules.document import is_generated
from livectx.core.rules.mirrors import read_mirror_file
from livectx.core.rules.model import MIRROR, Rule
from livectx.plumbing.atomic import replace_if_unchanged
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.grouping import grouped
from livectx.text.limits import TEXT_BYTES
from livectx.text.markdown import with_line_feeds

_LINE_END = re.compile(r"(\r\n|\r|\n)")
# What closes a line, and so must stay after a mark.
_CLOSINGS = {"row": re.compile(r"(?<!\s)\s*(?<!\\)\|\s*\Z"), "heading": re.compile(r"(?<!\s)\s+#+\s*\Z")}


def marked_text(whole_text: str, suggestions: Iterable[Suggestion]) -> str:
    """Return a file's text with the marks that were suggested for it, each at the end of its sentence's block."""
    pieces = _LINE_END.split(whole_text)
    blocks: dict[Rule, list[PlacedBlock]] = {}
    for (line, mark), rule in {(one.line, one.mark): one.rule for one in suggestions}.items():
        if rule not in blocks:
            blocks[rule] = placed_blocks(rule)
        placed = next(one for one in reversed(blocks[rule]) if one.line <= line)
        # A heading may be underlined, and so is the first row of a table.
        last = placed.line if placed.block.kind in _CLOSINGS else placed.last_line
        pieces[2 * (last - 1)] = _with_mark(pieces[2 * (last - 1)], placed.block.kind, mark)
    return "".join(pieces)


def add_marks(suggestions: Sequence[Suggestion]) -> None:
    """Raises `LivectxError`, before anything is written, if one of the files cannot take its marks."""
    by_file = grouped(suggestions, lambda one: _file_of(one.rule))
    changes = [(path, *_contents(path, own)) for path, own in by_file.items()]
    for path, before, after in changes:
        try:
            replace_if_unchanged(path, before, after)
        except OSError as error:
            raise LivectxError(f"{path} cannot be written: {error.strerror}.") from None


def _with_mark(line: str, kind: str, mark: str) -> str:
    closing = _CLOSINGS[kind].search(line) if kind in _CLOSINGS else None
    end = closing.start() if closing else len(line.rstrip())
    return f"{line[:end]} <!-- livectx: {mark} -->{line[end:]}"


def _file_of(rule: Rule) -> Path:
    if not rule.path:
        raise LivectxError(f"{rule.origin} is not a file of yours; add the mark where that rule is kept.")
    return Path(os.path.realpath(rule.path))


def _contents(path: Path, suggestions: Sequence[Suggestion]) -> tuple[bytes, bytes]:
    """Return what the file holds, and what it would hold with the marks."""
    rule = suggestions[0].rule
    before = _read(path) if str(path) == (rule.real_path or str(path)) else b""
    text = with_line_feeds(before.decode("utf-8-sig", errors="replace"))
    if rule.kind is MIRROR or is_generated(text) or read_mirror_file(text):
        raise LivectxError(f"livectx writes {rule.origin} from other rules; add the mark to one of those.")
    if any(text != file_text_of(one.rule) for one in suggestions):
        raise LivectxError(f"{rule.origin} has changed since it was read; run the audit again.")
    # Replacing a file needs only its folder's permission.
    if not os.access(path, os.W_OK):
        raise LivectxError(f"{rule.origin} is read-only; make it writable and try again.")
    after = marked_text(before.decode(errors="surrogateescape"), suggestions).encode(errors="surrogateescape")
    if fault := TEXT_BYTES.fault(len(after)):
        raise LivectxError(f"With these marks, {rule.origin} {fault}; split it first.")
    return before, after


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise LivectxError(f"{path} cannot be read: {error.strerror}.") from None
