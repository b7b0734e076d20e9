"""The mirrors in a project that are out of date. Their own marks tell, so this needs no configuration."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from livectx.core.rules import mirrors
from livectx.core.rules.lint import Remark, line_of
from livectx.core.rules.mirrors import Copy
from livectx.core.rules.model import STORE_PREFIX, Rule
from livectx.core.sources import tree
from livectx.text.measure import one_line

_MEND = "with this project under `projects` and `{}` in its `mirrors`, run `livectx refresh-now`, and commit the result"


class _Present(NamedTuple):
    """One rule's copy, as it is in the project."""

    path: str
    line: int
    copy: Copy
    is_current: bool


def mirror_remarks(root: str, managed: Sequence[Rule], read: Callable[[str], str]) -> Iterator[tuple[str, Remark]]:
    """Yield each remark with the path of its file. A kind of mirror of which the project has none is not expected."""
    for kind in (*mirrors.FOLDERS, "agents"):
        is_block = kind not in mirrors.FOLDERS
        present = list(_in_block(root, managed, read) if is_block else _in_files(root, managed, read, kind))
        wanted = {rule.origin: rule for rule in mirrors.mirrored(managed, None if is_block else kind)}
        mend = _MEND.format(kind)
        # A rule store may be another machine's, so nothing is known of its rules.
        for one in (one for one in present if not (one.is_current or one.copy.source.startswith(STORE_PREFIX))):
            source = one_line(one.copy.source, 200)
            if not one.copy.untouched:
                what = "block" if is_block else "file"
                fault = f"was edited by hand, and differs from {source}; move the edit there, and delete the {what}"
            elif one.copy.source in wanted:
                fault = f"is out of date, since {source} has changed"
            else:
                fault = f"is out of date, since {source} is gone or is no longer mirrored"
            yield one.path, Remark(one.line, "mirror", f"the mirror {fault}; {mend}")
        for origin in wanted.keys() - {one.copy.source for one in present} if present else ():
            message = f"has no {kind} mirror, though other rules have one; {mend}"
            yield os.path.join(root, origin), Remark(1, "mirror", message)


def _in_files(root: str, managed: Sequence[Rule], read: Callable[[str], str], kind: str) -> Iterator[_Present]:
    folder, suffix = mirrors.FOLDERS[kind]
    texts = mirrors.mirror_files(managed, kind).values()
    wanted = {copy.source: text for text in texts if (copy := mirrors.read_mirror_file(text))}
    for path in tree.all_files(os.path.join(root, folder)):
        if path.endswith(suffix) and (copy := mirrors.read_mirror_file(text := read(path))):
            due = wanted.get(copy.source, "")
            is_as_written = copy.untouched and mirrors.was_written_as(text, due)
            yield _Present(path, 1, copy, bool(due) and (is_as_written or mirrors.says_the_same(text, due)))


def _in_block(root: str, managed: Sequence[Rule], read: Callable[[str], str]) -> Iterator[_Present]:
    text = read(path := os.path.join(root, mirrors.AGENTS_FILE))
    if not (copies := mirrors.split_mirrors(text)[0]):
        return
    wanted = {copy.source: copy for copy in mirrors.split_mirrors(mirrors.mirror_block(managed))[0]}
    for copy in copies:
        due = wanted.get(copy.source)
        has_its_terms = due is not None and (due.absolute, due.scope_words) == (copy.absolute, copy.scope_words)
        is_current = due is not None and has_its_terms and mirrors.says_the_same(copy.text, due.text)
        yield _Present(path, line_of(text, f'"source": "{copy.source}"'), copy, is_current)
