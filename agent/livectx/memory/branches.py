"""The branch to which a work tree's handoffs belong. It is read from git's files, without running git."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from livectx.core import git
from livectx.core.sources.disk import Signature, look, printable
from livectx.memory.schema import stamp

_MOST_ROOTS = 1000
_RENAME_OR_COPY = re.compile(rb" (\d{1,11}) [+-]\d{4}\tBranch: (renamed|copied) refs/heads/(\S+) to ")


class Branch(NamedTuple):
    name: str | None = None
    """None outside git. A work tree on no branch gets a name of its own, with spaces, which no branch can have."""
    earlier_names: tuple[tuple[str, str], ...] = ()
    """Each with the time until which the branch had it."""


def branch_at(root: str) -> Branch:
    folder = git.own_folder(root)
    if not (head := git.first_line(os.path.join(folder, "HEAD"))):
        return Branch()
    # A rebase detaches `HEAD`, and notes the branch to which it will return.
    rebased = (git.first_line(os.path.join(folder, name, "head-name")) for name in ("rebase-merge", "rebase-apply"))
    for ref in (head.removeprefix("ref: "), *rebased):
        # A repository in the reftable format always has `.invalid` there.
        if ref.startswith("refs/heads/") and ref != "refs/heads/.invalid":
            reflog = os.path.join(git.repository(root) or folder, "logs", ref)
            return Branch(printable(ref.removeprefix("refs/heads/")), _earlier_names(reflog))
    return Branch(f"no branch in {printable(os.path.basename(root))}")


def _earlier_names(reflog: str) -> tuple[tuple[str, str], ...]:
    names: dict[str, str] = {}
    with suppress(OSError):
        entries = Path(reflog).read_bytes() if os.path.isfile(reflog) else b""
        for seconds, action, name in _RENAME_OR_COPY.findall(entries):
            if action == b"copied":
                # A copy gets the reflog of its original, whose names were never its own.
                names.clear()
            else:
                # The reflog has whole seconds, and a handoff may be from the very second of the rename.
                names[printable(os.fsdecode(name))] = stamp(int(seconds) + 1)
    return tuple(names.items())


class Branches:
    """This remembers each work tree's branch, so that asking again costs one `stat` of its `HEAD`."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, Signature | int, Branch]] = {}

    def at(self, root: str) -> Branch:
        if (known := self._known.get(root)) and look(known[0]) == known[1]:
            return known[2]
        if len(self._known) >= _MOST_ROOTS:
            self._known.clear()
        head = os.path.join(git.own_folder(root), "HEAD")
        # The signature is taken first, so that a switch between the two steps is noticed the next time.
        self._known[root] = known = head, look(head), branch_at(root)
        return known[2]
