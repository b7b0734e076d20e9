"""A project may be reached through a link, and its scoped rules still follow the paths that a session names."""

import pytest

SCOPED = "---\nglobs: src/**\n---\nAnnotate."


@pytest.fixture
def link(box):
    box.write(".livectx/rules/a.md", SCOPED)
    box.write("src/a.py", "")
    (box.root / "link").symlink_to(box.project)
    return box.root / "link"


def test_a_path_that_is_named_through_a_link_to_the_project(box, link):
    box.start()
    assert "Annotate." in box.session().prompt(f"Look at {link}/src/a.py")
    assert "Annotate." in box.session().tool(command=f"cat {link}/src/a.py")
    assert "Annotate." in box.session(cwd=link).tool(command="cat src/a.py")


def test_a_session_that_comes_back_from_an_excluded_worktree(box, link):
    box.git("init")
    box.commit()
    box.git("worktree", "add", box.root / "private")
    box.configure(exclude=[str(box.root / "private")])
    session = box.start().session(cwd=link)
    assert session.send("PostToolBatch", cwd=str(box.root / "private")) == ""
    assert "Annotate." in session.tool(command="cat src/a.py")
