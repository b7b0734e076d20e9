"""Which branch a work tree is on."""

import subprocess

import pytest

from livectx.memory.branches import Branches


def test_the_branch_follows_switches_worktrees_and_rebases(box):
    branches, root = Branches(), str(box.project)
    assert branches.at(root).name is None
    box.git("init", "-b", "main")
    assert branches.at(root).name == "main"
    box.write("a", "one")
    box.commit()
    box.git("worktree", "add", "-b", "fix/é", box.root / "tree")
    assert (branches.at(root).name, branches.at(str(box.root / "tree")).name) == ("main", "fix/é")
    box.git("switch", "--detach")
    assert branches.at(root).name == "no branch in shop"
    box.write("a", "two")
    box.commit()
    assert branches.at(root).name == "no branch in shop"
    box.git("switch", "-c", "tax")
    with pytest.raises(subprocess.CalledProcessError):
        box.git("rebase", "--exec", "false", "main")
    assert not (box.project / ".git/HEAD").read_text().startswith("ref:")
    assert branches.at(root).name == "tax"


def test_a_worktree_knows_the_names_that_its_branch_had_before(box):
    box.git("init", "-b", "main")
    box.git("commit", "--allow-empty", "-m", "Branch: renamed refs/heads/other to refs/heads/main")
    box.git("worktree", "add", "-b", "fix/é", tree := box.root / "tree")
    branches = Branches()
    assert branches.at(str(tree)).earlier_names == branches.at(str(box.project)).earlier_names == ()
    box.git("branch", "-m", "fix/é", "tax")
    name, earlier_names = branches.at(str(tree))
    assert (name, list(dict(earlier_names))) == ("tax", ["fix/é"])
