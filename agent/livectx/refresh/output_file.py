"""Writing the output file without harming anything of the user's."""

import os
import time
from pathlib import Path

from livectx.atomic import write_atomically
from livectx.clients import MARKERS
from livectx.errors import LivectxError
from livectx.rules.document import is_generated, is_untouched, render_document
from livectx.rules.globs import is_within
from livectx.rules.model import RuleSet


def write_output(output: str, root: str, rule_set: RuleSet) -> Path | None:
    """Bring the file up to date. If that meant setting a hand edit aside, return where it went."""
    path = Path(os.path.realpath(output))
    if is_within(output, root) and not is_within(str(path), root):
        raise LivectxError("a link leads it out of the project; remove the link or name another output")
    if not os.path.isdir(root):
        raise LivectxError("the project's folder does not exist")
    if os.path.lexists(path) and not path.is_file():
        raise LivectxError("something that is not a regular file is in its place")
    document, aside = render_document(rule_set), None
    try:
        if path.exists():
            present = path.read_text(encoding="utf-8-sig", errors="replace")
            if present == document:
                return None
            if path.name in MARKERS and not is_generated(present):
                raise LivectxError("that file is a source of rules; name another output")
            if present and not is_untouched(present):
                aside = _free_name(path)
                write_atomically(aside, path.read_bytes())
        write_atomically(path, document.encode())
    except OSError as error:
        raise LivectxError(error.strerror) from None
    return aside


def _free_name(path: Path) -> Path:
    """It does not end in `.md`, so that no client takes the copy for a rule."""
    stem = f"{path.name}.edited-{time.strftime('%Y%m%d-%H%M%S')}"
    aside, number = path.with_name(stem), 1
    while os.path.lexists(aside):
        number += 1
        aside = path.with_name(f"{stem}-{number}")
    return aside
