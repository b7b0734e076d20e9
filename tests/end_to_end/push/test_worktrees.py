"""Mirrors and outputs in a project's worktrees."""

import shutil

from support.waiting import until

RULE, MIRROR = ".livectx/rules/style.md", ".cursor/rules/style.mdc"


def says(path, text):
    return path.exists() and text in path.read_text()


def test_each_worktree_gets_its_own_from_when_it_is_added_until_it_is_removed(box):
    box.git("init")
    box.write(RULE, "Use tabs.")
    box.commit()
    first, later, deleted = (box.root / name for name in ("first", "later", "deleted"))
    entry = {"path": str(box.project), "mirrors": ["cursor"], "output": "out/rules.md", "worktrees": True}
    box.configure(projects=[entry])
    box.start()
    for folder in (first, later, deleted):
        box.git("worktree", "add", folder)
        until(lambda folder=folder: says(folder / MIRROR, "Use tabs.") and says(folder / "out/rules.md", "Use tabs."))
    box.write(first / RULE, "Use spaces.")
    until(lambda: says(first / MIRROR, "Use spaces.") and says(first / "out/rules.md", "Use spaces."))
    assert says(box.project / MIRROR, "Use tabs.")

    box.git("worktree", "remove", "--force", later)
    shutil.rmtree(deleted)
    until(lambda: {project["path"] for project in box.status()["projects"]} == {str(box.project), str(first)})
    assert not later.exists()
    assert not deleted.exists()
    assert box.problems() == ""

    box.reload(projects=[entry | {"output": str(box.root / "all.md")}])
    assert [project["output"] for project in box.status()["projects"] if project["path"] == str(first)] == [None]
    assert says(box.root / "all.md", "Use tabs.")


def test_one_with_only_mirrors_is_watched_whole_once_a_session_starts_there(box):
    box.git("init")
    box.write(RULE, "Use tabs.")
    box.write("x/y/a.py", "")
    box.commit()
    box.git("worktree", "add", other := box.root / "other")
    box.configure(projects=[{"path": str(box.project), "mirrors": ["cursor"], "worktrees": True}])
    box.start()
    box.write(other / RULE, "Use spaces.")
    until(lambda: says(other / MIRROR, "Use spaces."))
    box.session(cwd=other)
    box.write(other / "x/y/AGENTS.md", "Nested.")
    until(lambda: [project["rules"] for project in box.status()["projects"] if project["path"] == str(other)] == [2])
