"""The branch to which a work tree's handoffs belong. It is read from git's files, without running git."""

import os

from livectx.core.sources import git
from livectx.core.sources.disk import Signature, look, printable

_MOST_ROOTS = 1000


def branch_at(root: str) -> str | None:
    """None outside git. A work tree on no branch gets a name of its own, with spaces, which no branch can have."""
    folder = git.own_folder(root)
    if not (head := git.first_line(os.path.join(folder, "HEAD"))):
        return None
    # A rebase detaches `HEAD`, and notes the branch to which it will return.
    rebased = (git.first_line(os.path.join(folder, name, "head-name")) for name in ("rebase-merge", "rebase-apply"))
    for ref in (head.removeprefix("ref: "), *rebased):
        # A repository in the reftable format always has `.invalid` there.
        if ref.startswith("refs/heads/") and ref != "refs/heads/.invalid":
            return printable(ref.removeprefix("refs/heads/"))
    return f"no branch in {printable(os.path.basename(root))}"


class Branches:
    """This remembers each work tree's branch, so that asking again costs one `stat` of its `HEAD`."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, Signature | int, str | None]] = {}

    def at(self, root: str) -> str | None:
        if (known := self._known.get(root)) and look(known[0]) == known[1]:
            return known[2]
        if len(self._known) >= _MOST_ROOTS:
            self._known.clear()
        head = os.path.join(git.own_folder(root), "HEAD")
        # The signature is taken first, so that a switch between the two steps is noticed the next time.
        self._known[root] = known = head, look(head), branch_at(root)
        return known[2]
