import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from livectx.core.corrections.remembering import remember
from livectx.core.rules.document import render_document
from livectx.core.rules.mirrors import mirror_files
from livectx.core.rules.model import Rule, RuleSet
from livectx.plumbing.home import Home

REMEMBERED = ".livectx/rules/remembered.md"


def test_it_says_whom_a_rule_reaches_outside_git(box, livectx):
    assert "It reaches the sessions that start in this folder." in livectx("remember", "Use tabs.")
    assert "It reaches your sessions in every project." in livectx("remember", "Be brief.", "--project", str(box.user))
    assert (box.home / "rules/remembered.md").read_text() == "- Be brief.\n"


def test_it_goes_to_the_project_or_to_the_home(box, livectx):
    box.git("init")
    box.write("src/a.py", "")
    assert livectx("remember", "- Use the shell.", "--project", "src").splitlines() == [
        f"Remembered in {REMEMBERED}.",
        "It reaches this checkout's sessions, and everyone's once you commit it.",
    ]
    assert "has that already" in livectx("remember", "Use the\nshell.")
    assert (box.project / REMEMBERED).read_text() == "- Use the shell.\n"
    livectx("remember", "--force=true is banned.", "--global")
    assert (box.home / "rules/remembered.md").read_text() == "- --force=true is banned.\n"


def test_a_file_keeps_its_bytes_its_mode_and_its_link(box, livectx):
    before = "\ufeff# Café  \r\n\r\n- One.".encode()
    target = box.write("AGENTS.md", before)
    target.chmod(0o640)
    (box.project / "CLAUDE.md").symlink_to("AGENTS.md")
    assert livectx("remember", "Two\nlines.", "--to", "CLAUDE.md") == "Remembered in CLAUDE.md.\n"
    assert target.read_bytes() == before + b"\r\n- Two\r\n  lines.\r\n"
    assert target.stat().st_mode & 0o777 == 0o640
    assert (box.project / "CLAUDE.md").is_symlink()


def test_only_the_users_own_links_may_leave(box, livectx):
    outside = box.write(box.root / "dotfiles/rules.md", "")
    for link in (box.project / REMEMBERED, box.project / "CLAUDE.md", box.user / ".claude/CLAUDE.md"):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(outside)
    assert "out of the project" in livectx("remember", "One.", status=1)
    assert "out of the project" in livectx("remember", "One.", "--to", "CLAUDE.md", status=1)
    assert livectx("remember", "Two.", "--to", "~/.claude/CLAUDE.md") == "Remembered in ~/.claude/CLAUDE.md.\n"
    assert outside.read_text() == "- Two.\n"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("notes.md", "", "No client reads that file"),
        (".livectx/rules/web.md", "---\npaths: web/**\n---\n", "applies only to web/**"),
    ],
)
def test_it_says_when_a_file_does_not_reach_every_session(box, livectx, name, content, words):
    assert words in livectx("remember", "One.", "--to", box.write(name, content))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Café".encode("latin-1"), "not UTF-8"),
        ("Cafe".encode("utf-16-le"), "has a NUL byte"),
        (b"x" * (1024 * 1024 - 3), "limit of 1,048,576 bytes"),
        (b"<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n", "merge conflict"),
        (render_document(RuleSet({}, ())).encode(), "from other rules"),
        ("".join(mirror_files([Rule("a.md", "a", "Rule.", ())], "cursor").values()).encode(), "from other rules"),
    ],
    ids=["latin-1", "utf-16", "large", "conflict", "output", "mirror"],
)
def test_a_file_that_cannot_take_it_stays_as_it_is(box, livectx, content, words):
    path = box.write("CLAUDE.md", content)
    assert words in livectx("remember", "One.", "--to", path, status=1)
    assert path.read_bytes() == content


def test_bad_input_changes_nothing(box, livectx):
    assert "is empty" in livectx("remember", " ", status=2)
    assert "limit of 10,000" in livectx("remember", "x" * 10_001, status=2)
    assert "has a mark that" in livectx("remember", "One. <!-- livectx: deny -->", status=2)
    assert "is not there" in livectx("remember", "One.", "--to", "CLAUDE.md", status=2)
    assert "not a regular file" in livectx("remember", "One.", "--to", ".", status=1)
    assert "only one" in livectx("remember", "One.", "--global", "--to", "x", status=2)
    livectx("off")
    assert "is excluded" in livectx("remember", "One.", status=1)
    assert os.listdir(box.project) == []


def test_several_at_once_lose_nothing(box):
    path, texts = box.project / REMEMBERED, ["One.", "Two.", "Three.", "One."]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: remember(Home(box.home), text, path, str(box.project)), texts))
    assert sorted(path.read_text().splitlines()) == ["- One.", "- Three.", "- Two."]
