"""Which branch a work tree is on."""

import subprocess

import pytest

from livectx.memory.branches import Branches


def test_the_branch_follows_switches_worktrees_and_rebases(box):
    branches, root = Branches(), str(box.project)
    assert branches.at(root) is None
    box.git("init", "-b", "main")
    assert branches.at(root) == "main"
    box.write("a", "one")
    box.commit()
    box.git("worktree", "add", "-b", "fix/é", box.root / "tree")
    assert (branches.at(root), branches.at(str(box.root / "tree"))) == ("main", "fix/é")
    box.git("switch", "--detach")
    assert branches.at(root) == "no branch in shop"
    box.write("a", "two")
    box.commit()
    assert branches.at(root) == "no branch in shop"
    box.git("switch", "-c", "tax")
    with pytest.raises(subprocess.CalledProcessError):
        box.git("rebase", "--exec", "false", "main")
    assert not (box.project / ".git/HEAD").read_text().startswith("ref:")
    assert branches.at(root) == "tax"
