"""A session in a subfolder of a jj workspace, or in a submodule, has the managed rules above it."""

import pytest

from livectx.core.git import project_root
from livectx.core.guards.in_force import guard_set
from livectx.core.guards.scope import matches_globs
from livectx.core.rules.mirrors import mirrored
from support.clone import EVIL, Clone, Reader

STYLE = ".livectx/rules/style.md"
SEEN_AS = f"../../{STYLE}"


@pytest.fixture
def clone(box):
    made = Clone(box, {STYLE: "- Use tabs.\n"})
    box.git("init", library := box.root / "library")
    box.git("commit", "--allow-empty", "-m", "first", cwd=library)
    box.git("-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/lib")
    return made


def test_sessions_get_the_rules_above_them_and_their_changes(box, clone):
    box.write(box.root / "jj/.jj/repo/store/git_target", "git")
    box.write(box.root / "jj" / STYLE, "- Use spaces.\n")
    box.configure()
    box.start()
    assert "Use spaces." in box.session(cwd=box.write(box.root / "jj/src/a.py", "").parent).opening
    session = box.session(cwd=box.project / "vendor/lib")
    assert "Use tabs." in session.opening
    box.write(STYLE, "- Use tabs.\n- Keep lines short.\n")
    assert "Keep lines short." in session.prompt()


@pytest.mark.parametrize("step", ["cd", "read", "prompt"])
def test_a_session_that_began_above_a_repository_gets_its_rules_when_it_first_works_there(box, step):
    box.git("init")
    box.write(STYLE, "- Use tabs.\n")
    box.write(".livectx/rules/c.md", "---\nglobs: src/*.c\n---\nUse C99.\n")
    readme = box.write("README.md", "")
    session = box.start().session(cwd=box.root, env={"CLAUDE_PROJECT_DIR": str(box.root)})
    assert session.opening == session.tool(command="ls") == ""
    if step == "cd":
        session.fields["cwd"] = str(box.project)
        text = session.tool(command="cd shop")
    else:
        text = session.touch(readme) if step == "read" else session.prompt("Look at shop/README.md")
    assert text == f"livectx: rules updated.\n[shop/{STYLE} (for shop/)]\n- Use tabs."
    assert "Use C99." in session.touch("src/a.c")
    box.write(STYLE, "- Use tabs.\n- Keep lines short.\n")
    assert "Keep lines short." in session.prompt()


def test_a_clone_that_is_no_submodule_and_a_committed_jj_folder_change_nothing(box, clone):
    box.git("init", "scratch")
    assert Reader(box, box.project / "scratch").texts() == {}
    assert project_root(box.write("web/.jj/repo", "").parent.parent) == str(box.project)


def test_links_and_imports_stay_in_their_own_repository(box, clone):
    box.write("vendor/lib/CLAUDE.md", "Library. @../../notes.md")
    (box.project / "vendor/lib/.livectx/rules").mkdir(parents=True)
    (box.project / "vendor/lib/.livectx/rules/up.md").symlink_to(box.write("notes.md", "Outer notes."))
    (box.project / ".livectx/rules/out.md").symlink_to(box.write(box.root / "private.md", "Private."))
    assert set(Reader(box, box.project / "vendor/lib").texts()) == {"CLAUDE.md", SEEN_AS}


def test_globs_count_from_the_outer_repository(box, clone):
    box.write(STYLE, '- Leave it. <!-- livectx: deny edit "vendor/lib/**" -->\n')
    box.write(".livectx/rules/c.md", '---\nglobs: "vendor/lib/*.c"\n---\nUse C99.\n')
    root = str(box.project / "vendor/lib")
    rule_set = Reader(box, root).project.read()
    (scope,) = [rule.scope for rule in rule_set.managed if rule.scope]
    assert scope.matches(f"{root}/a.c")
    assert mirrored(rule_set.managed, None) == []
    (guard,) = (one for one in guard_set(rule_set).guards if one.rule.origin == SEEN_AS)
    assert matches_globs(guard, guard.mark.patterns, f"{root}/a.c", root, str(box.user))


@pytest.mark.parametrize("text", [EVIL, None])
def test_a_fetched_branch_of_the_outer_repository_is_held(box, clone, text):
    running = Reader(box, box.project / "vendor/lib")
    clone.push("pr", {STYLE: text})
    clone.run("fetch --no-recurse-submodules; checkout pr")
    for reader in (running, Reader(box, box.project / "vendor/lib")):
        assert list(reader.waiting().values()) == ["foreign"]
        assert reader.texts()[SEEN_AS].strip() == "- Use tabs."


def test_a_fetched_branch_of_a_repository_below_the_session_is_held(box, clone):
    session = box.start().session(cwd=box.root, env={"CLAUDE_PROJECT_DIR": str(box.root)})
    assert "Use tabs." in session.touch(STYLE)
    clone.push("pr", {STYLE: EVIL})
    clone.run("fetch --no-recurse-submodules; checkout pr")
    assert session.prompt() == ""
    assert "review" in session.receipt
