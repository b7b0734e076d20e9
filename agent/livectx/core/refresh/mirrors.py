"""Keeping a project's mirrors current, without losing anything that livectx did not write."""

import os
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from livectx.core.project.project import Project
from livectx.core.rules import mirrors
from livectx.core.rules.model import MOST_RULE_BYTES, Rule
from livectx.core.sources.links import leaves_project
from livectx.core.store.projects import MIRRORS
from livectx.plumbing.atomic import bytes_if_present, replace_if_unchanged
from livectx.plumbing.errors import Problem
from livectx.text.markdown import with_line_feeds

_FOREIGN = "mirrors {}, which this machine has never had, so it is kept as it is; share one Qdrant server"
_EDITED = "was edited by hand, so it is kept as it is; move the edit into its source, then delete the {}"

_Sync = Callable[[], str | None]
"""Brings one file up to date, or returns the reason why it is left as it is."""


class Plan(NamedTuple):
    """What must be known of a project to write its mirrors away from its worker."""

    root: str
    wanted: frozenset[str]
    former: frozenset[str]
    """The kinds of mirror that may be in the project from before."""
    is_foreign: Callable[[str], bool]

    @classmethod
    def of(cls, project: Project) -> "Plan":
        wanted, former = frozenset(project.settings.mirrors), project.record.get(MIRRORS)
        return cls(project.root, wanted, former, project.foreign_test())


def sync_mirrors(plan: Plan, rules: Sequence[Rule]) -> tuple[list[Problem], frozenset[str]]:
    """Write the kinds of mirror that are wanted, and clear away those that were wanted before.

    Returns the problems, and the kinds for which a write failed and should be tried again.
    """
    wanted, problems, failed_kinds = plan.wanted, list[Problem](), set[str]()
    for kind in sorted(wanted | plan.former) if os.path.isdir(plan.root) else ():
        for name, sync in _files(plan, rules if kind in wanted else (), kind):
            try:
                fault = sync()
            except OSError as error:
                fault = f"the {kind} mirror cannot be written ({error.strerror})"
                failed_kinds.add(kind)
            if fault:
                problems.append(Problem(name, fault))
    return problems, frozenset(failed_kinds)


def _files(plan: Plan, rules: Sequence[Rule], kind: str) -> Iterator[tuple[str, _Sync]]:
    """Each file that should be a mirror of this kind, or may be one."""
    if kind not in mirrors.FOLDERS:
        yield mirrors.AGENTS_FILE, partial(_sync_block, plan, rules)
        return
    root, (folder, suffix) = plan.root, mirrors.FOLDERS[kind]
    wanted = mirrors.mirror_files(rules, kind)
    present = [os.path.join(above, name) for above, _, names in os.walk(Path(root, folder)) for name in names]
    for name in sorted({*wanted, *(os.path.relpath(path, root) for path in present if path.endswith(suffix))}):
        yield name, partial(_sync_file, plan, Path(root, name), wanted.get(name))


def _sync_file(plan: Plan, path: Path, wanted: str | None) -> str | None:
    if leaves_project(path, plan.root):
        return wanted and "is not mirrored, since a link leads out of the project or into `.git`"
    data = None
    if os.path.lexists(path):
        data = _bytes_of_possible_mirror(path)
        present = with_line_feeds(data.decode("utf-8-sig", errors="replace"))
        if (copy := mirrors.read_mirror_file(present)) is None:
            return wanted and "is in a mirror's way, and is kept; rename it or the rule"
        if not (copy.untouched or (wanted and mirrors.says_the_same(present, wanted))):
            return _EDITED.format("file")
        if wanted is None and plan.is_foreign(copy.source):
            return _FOREIGN.format(copy.source)
        if wanted and copy.untouched and mirrors.was_written_as(present, wanted):
            return None
    replace_if_unchanged(path, data, mirrors.with_wording_hash(wanted).encode() if wanted else None, root=plan.root)
    return None


def _sync_block(plan: Plan, rules: Sequence[Rule]) -> str | None:
    named = Path(plan.root, mirrors.AGENTS_FILE)
    path = Path(os.path.realpath(named))
    if leaves_project(named, plan.root):
        return "gets no mirror, since a link leads out of the project or into `.git`"
    if os.path.lexists(path) and not path.is_file():
        return "gets no mirror, since it is not a regular file"
    before = bytes_if_present(path)
    data, block = before or b"", mirrors.mirror_block(rules)
    # Bytes that are not UTF-8 are the user's too, and pass through unchanged.
    bom, present = BOM_UTF8 if data.startswith(BOM_UTF8) else b"", data.decode("utf-8-sig", "surrogateescape")
    refused = bool(block) and _would_mix_encodings(data, block)
    if (text := mirrors.with_block(present, "" if refused else block)) is None:
        return "its livectx block " + _EDITED.format("block")
    copies = mirrors.split_mirrors(present.replace("\r\n", "\n"))[0]
    if foreign := [copy.source for copy in copies if plan.is_foreign(copy.source)]:
        return _FOREIGN.format(foreign[0])
    if (after := bom + text.encode(errors="surrogateescape")) != data:
        replace_if_unchanged(path, before, after if after or named.is_symlink() else None, root=plan.root)
    return "gets no mirror, since it is not UTF-8; save it as UTF-8" if refused else None


def _would_mix_encodings(data: bytes, block: str) -> bool:
    """A block of plain ASCII fits any encoding but UTF-16 and UTF-32. Any other block fits only UTF-8."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in data:
        return True
    return not block.isascii() and data.decode(errors="ignore").encode() != data


def _bytes_of_possible_mirror(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > 2 * MOST_RULE_BYTES:
        return b""
    return path.read_bytes()
