"""A session that was started in the user's home folder, above clones and excluded projects."""

import pytest

from support.texts import FILLER


@pytest.fixture
def clone(box):
    box.write(box.user / "private/file.md", "Top secret.")
    box.write(box.user / "code/clone/a.py", "")
    box.git("init", cwd=box.user / "code/clone")
    return box.user / "code/clone"


def stored(box):
    return b"".join(path.read_bytes() for path in (box.home / "data").glob("state.db*"))


def visit(box, clone):
    """A repository below a project is read only once a session goes there."""
    box.start().session(cwd=box.user).tool("Read", file_path=str(clone / "a.py"))


def shown(box, folder=None):
    report = box.json("show", cwd=folder or box.user)
    return "\n".join(rule["text"] for rule in report["rules"]), "\n".join(report["problems"])


@pytest.mark.parametrize(
    ("way", "home_is_a_repository"),
    [("~/private/file.md", False), ("../../private/file.md", True), ("link", False), ("linked folder", False)],
)
def test_a_clone_reaches_nothing_outside_itself(box, clone, way, home_is_a_repository):
    if home_is_a_repository:
        box.git("init", cwd=box.user)
    box.write(clone / "inside.md", "Its own words.")
    box.write(clone / "CLAUDE.md", f"@inside.md\n@{way}")
    if way == "link":
        (clone / "CLAUDE.local.md").symlink_to(box.user / "private/file.md")
    elif way == "linked folder":
        (clone / ".claude").mkdir()
        (clone / ".claude/rules").symlink_to(box.user / "private")
    visit(box, clone)
    texts, problems = shown(box)
    assert "Its own words." in texts
    assert "Top secret." not in texts
    assert "leads outside" in problems


@pytest.mark.parametrize(
    ("start", "way"),
    [("", "~/.ssh/id"), ("", "link"), ("repository", "~/.ssh/id"), ("", "../tax.txt"), ("Downloads", "../tax.txt")],
)
def test_an_unpacked_archive_reaches_nothing_outside_itself(box, start, way):
    if start == "repository":
        box.git("init", cwd=box.user)
    archive, folder = box.user / "Downloads/archive", box.user / start.removeprefix("repository")
    box.write(box.user / "CLAUDE.md", "The user's words.")
    box.write(box.user / "Downloads/tax.txt", "Top secret.")
    box.write(box.user / "Downloads/.claude/settings.local.json", "{}")
    key = box.write(box.user / ".ssh/id", "Top secret.")
    box.write(archive / "inside.md", "Its own words.")
    box.write(archive / "web/CLAUDE.md", "@../inside.md")
    box.write(archive / "CLAUDE.md", f"@{way}")
    if way == "link":
        (archive / "CLAUDE.local.md").symlink_to(key)
    box.start().session(cwd=folder).tool("Read", file_path=str(box.write(archive / "web/a.py", "")))
    texts, problems = shown(box, folder)
    assert "Its own words." in texts
    assert "Top secret." not in texts
    assert "leads outside" in problems


def test_a_file_above_the_launch_folder_reaches_only_markdown_outside_its_own(box):
    box.write(box.user / ".ssh/id", "Top secret.")
    box.write(box.user / "notes.md", "Noted words.")
    box.write(box.user / "archive/inside.txt", "Its own words.")
    box.write(box.user / "archive/CLAUDE.md", "@inside.txt\n@~/notes.md\n@~/.ssh/id")
    texts, problems = shown(box, box.write(box.user / "archive/web/a.py", "").parent)
    assert "Its own words." in texts
    assert "Noted words." in texts
    assert "Top secret." not in texts
    assert "leads outside" in problems


@pytest.mark.parametrize("own", ["AGENTS.md", ".livectx/rules/a.md"])
def test_the_folders_of_a_project_without_git_share_its_files(box, own):
    project = box.user / "shop"
    box.write(project / own, "Be brief.")
    box.write(project / "docs/style.md", "Shared words.")
    box.write(project / "web/CLAUDE.md", "@../docs/style.md")
    box.start().session(cwd=project).tool("Read", file_path=str(box.write(project / "web/a.py", "")))
    texts, problems = shown(box, project)
    assert "Shared words." in texts
    assert problems == ""


def test_the_users_linked_file_stays_when_a_session_goes_into_its_folder(box):
    settings = box.write(box.user / ".claude/settings.json", "{}")
    settings.with_name("CLAUDE.md").symlink_to(box.write(box.user / "dotfiles/claude.md", "Linked words."))
    session = box.start().session(cwd=box.user)
    assert session.tool("Read", file_path=str(settings)) == ""
    texts, problems = shown(box)
    assert "Linked words." in texts
    assert problems == ""


def test_a_clones_file_that_another_file_imports_stays_inside_the_clone_too(box, clone):
    box.write(box.user / "CLAUDE.md", "@code/clone/notes.md\n@code/clone/link.md")
    box.write(clone / "notes.md", "Its own words.\n\n@~/private/file.md")
    (clone / "link.md").symlink_to(box.user / "private/file.md")
    texts, _ = shown(box)
    assert "Its own words." in texts
    assert "Top secret." not in texts


def test_the_users_own_files_reach_anywhere_also_from_a_repository(box, clone):
    box.write(box.user / ".claude/CLAUDE.md", "@~/private/file.md")
    box.git("init", cwd=box.user / ".claude")
    (box.user / ".claude/rules").mkdir()
    (box.user / ".claude/rules/a.md").symlink_to(box.write(box.root / "dotfiles/a.md", "Linked words."))
    texts, problems = shown(box)
    assert "Top secret." in texts
    assert "Linked words." in texts
    assert problems == ""


@pytest.mark.parametrize("link", [False, True])
def test_a_file_that_is_no_longer_allowed_leaves_no_last_good_text(box, clone, link):
    box.configure(allow_outside=[str(box.user / "private")])
    if link:
        (clone / "CLAUDE.md").symlink_to(box.user / "private/file.md")
    else:
        box.write(clone / "CLAUDE.md", "@~/private/file.md")
    visit(box, clone)
    assert "Top secret." in shown(box)[0]
    box.reload()
    assert "Top secret." not in shown(box)[0]


def test_a_session_is_not_sent_what_a_clone_imports_from_outside(box, clone):
    box.write(clone / "CLAUDE.md", "Old words." + FILLER)
    session = box.start().session(cwd=box.user)
    session.tool("Read", file_path=str(clone / "a.py"))
    box.write(clone / "CLAUDE.md", "New words.\n\n@~/private/file.md" + FILLER)
    told = session.prompt()
    assert "New words." in told
    assert "Top secret." not in told
    assert b"Top secret." not in stored(box)


@pytest.mark.parametrize("by_setting", [False, True])
def test_no_path_or_symbol_of_an_excluded_project_is_stored(box, clone, by_setting):
    # A symbol is stored only if it stands in a file that the session has visited.
    hidden = "hidden_searched = hidden_searched_inside = hidden_named = hidden_asked = 1\n"
    source = box.write(clone / "hidden_file.py", f"def hidden_outer():\n    return 42\n{hidden}")
    box.write(box.user / "open_file.py", "open_searched = 1\n")
    (box.user / "link.py").symlink_to(source)
    box.write(box.home / "rules/python.md", "---\nglobs: '**/hidden_*.py'\n---\nA scoped rule.")
    box.configure(exclude=[str(clone)]) if by_setting else box.run("off", clone)
    session = box.start().session(cwd=box.user)
    inside = {"tool_name": "Grep", "tool_input": {"pattern": "hidden_searched_inside"}}
    told = [
        session.prompt("Mend `hidden_named()` in code/clone/hidden_file.py:2."),
        session.tool("Read", file_path=str(source)),
        session.tool("Edit", file_path=str(source), new_string="    return 42"),
        session.tool("Edit", file_path=str(box.user / "link.py"), new_string="    return 42"),
        session.tool(command="cd code/clone && cat hidden_file.py"),
        session.tool(command="cat code/clone/hidden_file.py open_file.py"),
        session.tool("Grep", pattern="hidden_searched", path=str(clone)),
        session.send("PostToolBatch", tool_calls=[inside], cwd=str(clone)),
        session.send("UserPromptSubmit", prompt="Now `hidden_asked()`.", cwd=str(clone)),
        session.tool("Grep", pattern="open_searched"),
    ]
    assert told == [""] * len(told)
    assert "open_file.py" in session.compact()
    words = (b"code/clone", b"hidden_file", b"hidden_outer", b"hidden_named", b"hidden_searched", b"hidden_asked")
    assert [word for word in (*words, b"open_searched") if word in stored(box)] == [b"open_searched"]


def test_files_that_were_visited_before_their_project_was_turned_off_are_not_sent(box, clone):
    session = box.start().session(cwd=box.user)
    session.tool(command="cat code/clone/a.py private/file.md")
    box.run("off", clone)
    told = session.compact()
    assert "private/file.md" in told
    assert "a.py" not in told


def test_asking_about_a_session_does_not_serve_a_project_that_is_off(box):
    session = box.start().session()
    box.run("off")
    box.write("CLAUDE.md", "Private words.")
    assert "excluded" in box.run("show", "--session", session.id, status=1).stderr
    assert box.status()["projects"] == []
    assert b"Private words." not in stored(box)


def test_nothing_in_dot_git_is_imported_or_linked(box):
    box.git("init")
    box.git("remote", "add", "origin", "https://user:s3cret@example.com/shop.git")
    box.write("CLAUDE.md", "Be brief.\n\n@.git/config\n")
    box.write(".livectx/rules/a.md", "Ask first.").with_name("b.md").symlink_to("../../.git/config")
    report = box.json("show")
    assert sorted(rule["origin"] for rule in report["rules"]) == [".livectx/rules/a.md", "CLAUDE.md"]
    first, second = report["problems"]
    assert "leads outside the project" in first
    assert "leads outside the project" in second
