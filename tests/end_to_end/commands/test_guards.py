"""`guards`, `guards try` and `check` on marks, with no daemon. They run in this process, which is much quicker."""

import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from livectx.cli import livectx
from livectx.plumbing.errors import ExcludedError

RULES = r"""---
name: Shop
---
- Never force a push. <!-- livectx: deny run "git push --force" -->
- Never edit generated code. <!-- livectx: deny edit "src/generated/**" -->
- Log with the logger. <!-- livectx: remind write "print\(" in "src/**" -->
- Test before you commit. <!-- livectx: require "make test" before "git commit" -->
- Format the docs. <!-- livectx: require "make fmt" before stop -->
- Answer in British English. <!-- livectx: repeat -->
"""


@pytest.fixture
def run(box, monkeypatch):
    monkeypatch.chdir(box.project)
    box.write("src/generated/a.py", "")

    def run(*words, status=0):
        done = CliRunner().invoke(livectx, list(map(str, words)), catch_exceptions=False)
        assert status in (None, done.exit_code), done.output
        return done.output

    return run


def found(run, *paths):
    return [(one["path"], one["line"], one["kind"]) for one in json.loads(run("check", "--json", *paths, status=None))]


def test_the_listing_shows_each_mark_and_its_faults_and_stores_nothing(box, run):
    assert "<!-- livectx: deny run" in run("guards")
    box.write("CLAUDE.md", RULES + '- No \x1b[2J. <!-- livectx: deny run "clear" --> <!-- livectx: dney run "x" -->')
    said = run("guards")
    assert "6 guards and 1 repeated block" in said
    assert 'CLAUDE.md:4  deny run "git push --force"\n  - Never force a push.\n  Matched 0, refused 0' in said
    assert "Only in" not in said
    assert "Problems\n  CLAUDE.md:10: the mark has `dney`" in said
    assert "\x1b" not in said
    strengths = [one["strength"] for one in json.loads(run("guards", "--json"))]
    assert strengths == ["deny", "deny", "remind", "require", "require", "repeat", "deny"]
    assert not (box.home / "data/state.db").exists()


def test_an_older_or_damaged_state_file_is_left_as_it_is(box, run):
    box.write("CLAUDE.md", RULES)
    state = box.write(box.home / "data/state.db", b"not a database" * 100)
    assert "state.db: cannot be read" in run("guards")
    assert state.read_bytes() == b"not a database" * 100
    for version in (0, 4):
        state.unlink()
        with closing(sqlite3.connect(state)) as database:
            database.execute(f"PRAGMA user_version = {version}")
        before = state.read_bytes()
        assert "5 guards" in run("guards")
        assert state.read_bytes() == before


def test_an_excluded_project_is_refused(box, run):
    box.configure(exclude=[str(box.project)])
    for words in (["guards"], ["guards", "try", "ls"]):
        with pytest.raises(ExcludedError):
            run(*words)


@pytest.mark.parametrize(
    ("words", "status", "parts"),
    [
        (["git", "push", "-u", "origin", "--force"], 1, ["- Never force a push."]),
        (["cd src && git push --force"], 1, ["would be refused"]),
        (["echo", "a; git push --force", "-h"], 0, ["No guard matches"]),
        (["git push --force", "--client", "codex"], 1, ["- Never force a push."]),
        (["--read", "src/generated/a.py"], 0, ["No guard matches"]),
        (["git push --force 'unclosed"], 0, ["It would run. It does not parse"]),
        (["git", "commit", "-m", "a b"], 0, ["has edited nothing", "Run `make test` first"]),
        (["make test && git commit"], 0, ["It keeps each `require`"]),
        (["--edit", "src/generated/new.py"], 1, ["- Never edit generated code."]),
        (["--edit", "src/a.py", "--text", "print(1)"], 0, ["With its result", "- Log with the logger."]),
        (["--edit", "a.py", "--text", "print(1)"], 0, ["It would run.", "asked to go on", "Run `make fmt`"]),
        ([], 2, ["Give either"]),
        (["ls", "--edit", "a.py"], 2, ["Give either"]),
        (["--clinet", "codex", "ls"], 2, ["--clinet"]),
        (["ls", "--client", "emacs"], 2, ["not a client"]),
    ],
)
def test_a_call_is_tried(box, run, words, status, parts):
    box.write("CLAUDE.md", RULES)
    said = run("guards", "try", *words, status=status)
    assert [part for part in parts if part not in said] == [], said


def test_reads_and_tools_are_tried_and_only_installed_clients_are_named(box, run):
    marks = '- No. <!-- livectx: deny read ".env*" except ".env.example" --> <!-- livectx: ask tool "jira/create_*" -->'
    box.write(".livectx/rules/a.md", f"---\nclients: [codex, pi]\n---\n{marks}")
    box.write(box.user / ".codex/config.toml", "")
    assert "Only in" not in run("guards")
    box.write(box.user / ".claude/settings.json", "{}")
    assert "Only in codex\n" in run("guards")
    for words, status in (
        ("--read .env", 1),
        ("--read .env.example", 0),
        ("--tool jira/create_a", 1),
        ("--tool a/b", 0),
    ):
        run("guards", "try", *words.split(), status=status)


def test_options_before_try_count_and_a_path_counts_from_the_folder(box, run, monkeypatch):
    box.write("CLAUDE.md", RULES)
    box.git("init")
    monkeypatch.chdir(box.root)
    said = run("guards", "--json", "--project", box.project / "src", "try", "--edit", "generated/a.py", status=1)
    assert [guard["line"] for guard in json.loads(said)["guards"]] == [5]


@pytest.mark.parametrize("name", ["AGENTS.md", ".livectx/rules/a.md", "notes/draft.md"])
def test_check_reports_each_fault_of_a_mark_once_at_its_line(box, run, name):
    box.git("init")
    faults = {
        '<!-- livectx: dney run "x" -->': "mark",
        '<!-- livectx deny run "x" -->': "mark",
        '<!-- livectx: deny write "(" -->': "mark",
        '<!-- livectx: deny edit "src/**" "scr/**" -->': "glob",
        '<!-- livectx: deny write "x" in "src/genrated/*.py" -->': "glob",
        '<!-- livectx: deny edit "dist/**" "*.rs" -->': None,
        '<!-- livetcx: deny run "x" -->': "mark",
        '<!-- livectx dney run "x" -->': "mark",
        "<!-- live-ctx repeat -->": "mark",
        '<!-- deny run "x" -->': "mark",
        '<!-- require "a" before stop -->': "mark",
        '<!-- livectx: deny edit "~/.ssh/**" "/etc/**" "node_modules/**" "src/**" "!src/b.py" -->': None,
        '`<!-- deny run "x" -->` <!-- livectx reads this --> <!-- repeat --> <!-- TODO: deny it -->': None,
    }
    box.write(name, "---\nname: a\n---\n" + "".join(f"- Rule {at}. {mark}\n" for at, mark in enumerate(faults)))
    expected = [(name, line, kind) for line, kind in enumerate(faults.values(), 4) if kind]
    assert found(run, name) == expected
    assert found(run) == ([] if name.startswith("notes") else expected)


def test_check_takes_a_nested_files_globs_from_its_folder_and_spares_the_users_own(box, run):
    box.write("src/CLAUDE.md", 'Leave it. <!-- livectx: deny edit "generated/**" -->')
    text = 'A. <!-- livectx: deny edit "nowhere/**" -->\n\nB. <!-- livectx: deny -->'
    box.write(box.home / "rules/a.md", text)
    box.write(box.user / ".claude/CLAUDE.md", text.replace(".", "!"))
    assert found(run) == []
    assert found(run, box.home / "rules") == [("../u/.livectx/rules/a.md", 3, "mark")]
    assert found(run, box.user / ".claude/CLAUDE.md") == [("../u/.claude/CLAUDE.md", 3, "mark")]


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_client_is_named_by_its_program_too_and_an_unknown_one_is_refused(box, has_daemon):
    box.write("CLAUDE.md", RULES)
    if has_daemon:
        box.start()
    assert [rule["origin"] for rule in box.json("show", "--client", "claude")["rules"]] == ["CLAUDE.md"]
    assert box.json("guards", "try", "git push --force", "--client", "claude", status=1)["outcome"] == "refused"
    for words in (["show"], ["guards", "try", "ls"]):
        assert "'emacs' is not a client" in box.run(*words, "--client", "emacs", status=2).stderr
