"""Writing the output file without harming anything of the user's."""

import os
from pathlib import Path

from livectx.core.clients import NATIVE_NAMES
from livectx.core.rules.document import is_as_written, is_generated, is_untouched, render_document
from livectx.core.rules.model import RuleSet
from livectx.core.sources.links import leaves_project
from livectx.plumbing.atomic import bytes_if_present, free_name, replace_if_unchanged, write_atomically
from livectx.plumbing.errors import LivectxError
from livectx.text.markdown import with_line_feeds


def write_output(output: str, root: str, rule_set: RuleSet) -> Path | None:
    """Bring the file up to date. If that meant setting a hand edit aside, return where it went."""
    path = Path(os.path.realpath(output))
    if leaves_project(output, root):
        raise LivectxError("a link leads it out of the project or into `.git`; remove the link or name another output")
    if not os.path.isdir(root):
        raise LivectxError("the project's folder does not exist")
    if os.path.lexists(path) and not path.is_file():
        raise LivectxError("something that is not a regular file is in its place")
    try:
        return _replace(path, render_document(rule_set), root)
    except OSError as error:
        raise LivectxError(error.strerror) from None


def _replace(path: Path, document: str, root: str) -> Path | None:
    before, aside, after = bytes_if_present(path), None, document.encode()
    if before == after:
        return None
    if before is not None and not is_as_written(before):
        present = with_line_feeds(before.decode("utf-8-sig", errors="replace"))
        if present == document:
            return None
        if path.name in NATIVE_NAMES and not is_generated(present):
            raise LivectxError("that file is a source of rules; name another output")
        if present and not is_untouched(present):
            # The name does not end in `.md`, so that no client takes the copy for a rule.
            write_atomically(aside := free_name(path, "edited"), before, root=root)
    try:
        replace_if_unchanged(path, before, after, root=root)
    except OSError:
        # The edit is still in its place, and each further attempt would leave one more copy.
        if aside:
            aside.unlink()
        raise
    return aside
