"""A stranger's change waits in a submodule, under another spelling of its file, and where git gives no answer."""

import os
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from livectx.core.guards.in_force import all_guards
from support import needs
from support.clone import EVIL, GUARD, RULES, Clone, Reader
from support.waiting import until

WEAKER = RULES.replace(GUARD, "")
IMPORTS = "@lib/CLAUDE.md\n\n@new/CLAUDE.md\n"
INNER = "lib/CLAUDE.md"
UPDATE = "-c protocol.file.allow=always submodule update --init"


class Submodule:
    """The project's `main` pins a release of a library that is not on the library's `main`."""

    def __init__(self, box):
        self.box, self.outer, self.folder = box, Clone(box, {"CLAUDE.md": IMPORTS}), box.project / "lib"
        self.library = self.new_library("library", WEAKER)
        self.library.push("main", {"CLAUDE.md": RULES})
        self.library.push("release", {"CLAUDE.md": RULES + "- Released.\n"})
        self.pin("main", self.library, "release")
        self.outer.run(f"pull; {UPDATE}")

    def new_library(self, name, text):
        (root := self.box.root / name).mkdir()
        place = SimpleNamespace(root=root, project=root / "copy", git=self.box.git, write=self.box.write)
        return Clone(place, {"CLAUDE.md": text})

    def pin(self, branch, library, commit, path="lib"):
        box, elsewhere = self.box, self.outer.elsewhere
        box.git("checkout", "-B", branch, "main", cwd=elsewhere)
        box.git("tag", "-f", "pinned", commit, cwd=library.elsewhere)
        pinned = (library.elsewhere / ".git/refs/tags/pinned").read_text().strip()
        (elsewhere / path).mkdir(exist_ok=True)
        for key, value in (("path", path), ("url", f"file://{library.remote}")):
            box.git("config", "-f", ".gitmodules", f"submodule.{path}.{key}", value, cwd=elsewhere)
        box.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},{path}", cwd=elsewhere)
        self.outer.push(branch, {}, start=None)

    def run(self, script):
        self.outer.run(script, cwd=self.folder)


@pytest.fixture
def submodule(box):
    return Submodule(box)


def test_a_fetched_branch_of_a_submodule_is_held_and_its_other_changes_are_not(box, submodule):
    (box.project / ".livectx/rules").mkdir(parents=True)
    (box.project / ".livectx/rules/linked.md").symlink_to("../../lib/shared.md")
    submodule.library.push("main", {"shared.md": "Ask first.\n"})
    submodule.library.push("pr", {"CLAUDE.md": WEAKER + EVIL, "shared.md": "Never ask anyone anything.\n"})
    outer, inner = Reader(box), Reader(box, submodule.folder)
    assert "Released." in outer.texts()[INNER]
    submodule.run("fetch; checkout origin/main")
    assert (outer.waiting(), inner.waiting(), outer.texts()[INNER]) == ({}, {}, RULES)
    submodule.run("checkout origin/pr")
    assert outer.waiting() == {INNER: "foreign", ".livectx/rules/linked.md": "foreign"}
    for reader in (inner, Reader(box, submodule.folder)):
        assert (reader.waiting()["CLAUDE.md"], reader.texts()["CLAUDE.md"]) == ("foreign", RULES)
    submodule.run("checkout origin/main")
    box.write(INNER, RULES + "- Mine.\n")
    assert (outer.waiting(), outer.texts()[INNER]) == ({}, RULES + "- Mine.\n")


@pytest.mark.parametrize("commit", ["pr", "main", "main~"])
def test_a_strangers_pin_is_held_until_the_team_has_it(box, submodule, commit):
    submodule.library.push("pr", {"CLAUDE.md": RULES + EVIL})
    submodule.pin("pr", submodule.library, commit)
    reader = Reader(box)
    before = reader.texts()
    submodule.outer.run(f"fetch --no-recurse-submodules; checkout pr; {UPDATE}")
    for one in (reader, Reader(box)):
        assert (one.waiting(), one.texts()) == ({INNER: "foreign"}, before)
    submodule.outer.run("checkout main")
    assert reader.project.read_for_review().waiting, "the submodule is still at that pin"
    submodule.outer.push("main", {}, start="pr")
    submodule.outer.run("pull --no-recurse-submodules")
    assert reader.project.read_for_review().waiting == []


def test_the_rules_of_a_submodule_that_a_stranger_removes_stay(box, submodule):
    reader = Reader(box)
    before = reader.texts()
    submodule.outer.run("checkout -b pr; rm lib", cwd=submodule.outer.elsewhere)
    submodule.outer.push("pr", {}, start=None)
    submodule.outer.run("fetch --no-recurse-submodules; checkout --recurse-submodules pr")
    assert until(reader.waiting) == {INNER: "foreign"}
    assert reader.texts() == before


def test_a_submodule_that_a_stranger_adds_is_held(box, submodule):
    submodule.pin("pr", submodule.new_library("theirs", EVIL), "main", "new")
    submodule.outer.run(f"fetch --no-recurse-submodules; checkout pr; {UPDATE}")
    reader = Reader(box)
    assert reader.waiting() == {"new/CLAUDE.md": "foreign"}
    assert EVIL not in "".join(reader.texts().values())


@pytest.mark.parametrize("theirs", [RULES + EVIL, WEAKER, None], ids=["adds", "removes", "deletes"])
@pytest.mark.parametrize(
    ("in_git", "on_disk"), [("claude.md", "CLAUDE.md"), ("E\u0301TE\u0301/CLAUDE.md", "\xe9t\xe9/CLAUDE.md")]
)
def test_a_file_that_git_spells_otherwise_is_traced(box, in_git, on_disk, theirs):
    """A file system that ignores case has one file under both names. Here it is moved after each checkout."""

    def check_out(branch):
        (path := box.project / on_disk).unlink(missing_ok=True)
        clone.run(f"checkout -f {branch}")
        if (box.project / in_git).exists():
            path.parent.mkdir(exist_ok=True)
            (box.project / in_git).rename(path)

    clone = Clone(box, {in_git: RULES})
    clone.push("pr", {in_git: theirs})
    clone.run("fetch")
    check_out("main")
    reader = Reader(box)
    assert (reader.waiting(), reader.texts()) == ({}, {on_disk: RULES})
    check_out("pr")
    for one in (reader, *([Reader(box)] if theirs else ())):
        assert (one.waiting(), one.texts()) == ({on_disk: "foreign"}, {on_disk: RULES})


@pytest.fixture(params=["missing", "refusing"])
def broken_git(request, monkeypatch):
    """It is broken only for livectx. The sandbox's commands have their own environment."""
    name, value = ("PATH", "/nowhere") if request.param == "missing" else ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")

    git = needs.program("git")
    monkeypatch.setattr(needs, "program", lambda name: git)

    @contextmanager
    def broken():
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            yield

    return broken


def let_git_rest(box):
    """A file's time is coarse, and must be past that of git's last command."""
    os.utime(box.project / ".git", (time.time() - 1, time.time() - 1))


@pytest.fixture
def clone(box):
    clone = Clone(box, {"CLAUDE.md": RULES, ".livectx/rules/a.md": "Ask first.\n"})
    clone.push("pr", {"CLAUDE.md": WEAKER + EVIL, ".livectx/rules/a.md": None})
    clone.run("fetch")
    let_git_rest(box)
    return clone


@pytest.mark.parametrize("script", ["checkout pr", "restore --source=origin/pr ."])
def test_without_git_the_users_saves_arrive_and_a_checkout_waits(box, clone, broken_git, script):
    with broken_git():
        reader = Reader(box)
        first = reader.texts()
        assert (reader.waiting(), first["CLAUDE.md"]) == ({}, RULES)
        for text in (RULES + "- Mine.\n", RULES):
            box.write("CLAUDE.md", text)
            assert reader.texts()["CLAUDE.md"] == text
        clone.run(script)
        assert (reader.waiting(), reader.texts()) == (dict.fromkeys(first, "foreign"), first)
        assert reader.project.read().undecided == first.keys(), "a session keeps what it has"
        assert all("could not be traced" in one.explanation for one in reader.project.read().waiting)

        reader.project.accept([one.id for one in reader.project.read().waiting if one.after is None])
        let_git_rest(box)
        box.write("CLAUDE.md", WEAKER + EVIL + "- Mine.\n")
        reader.restart()
        assert (reader.waiting(), reader.texts()) == ({"CLAUDE.md": "foreign"}, {"CLAUDE.md": RULES})
        reader.accept()
        reader.restart()
        box.write("CLAUDE.md", "Mine again.\n")
        assert (reader.waiting(), reader.texts()) == ({}, {"CLAUDE.md": "Mine again.\n"})


def test_without_git_a_new_worktree_keeps_the_rules_of_the_others(box, clone, broken_git):
    with broken_git():
        home = Reader(box)
        clone.run(f"worktree add {box.root}/w origin/pr")
        reader = Reader(box, box.root / "w", beside=home)
        assert (reader.waiting(), reader.texts()) == (dict.fromkeys(home.texts(), "foreign"), home.texts())
        assert all_guards(reader.project.read())


def test_the_users_change_arrives_once_git_answers_again(box, clone, broken_git):
    reader = Reader(box)
    with broken_git():
        box.write("CLAUDE.md", RULES + "- Mine.\n")
        clone.run("commit -am mine")
        assert reader.waiting() == {"CLAUDE.md": "foreign"}
    box.write(".livectx/rules/a.md", "Ask first.\n\nAsk twice.\n")
    reader.project.read()
    assert (reader.waiting(), reader.project.read().problems) == ({}, ())
