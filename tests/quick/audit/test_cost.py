"""What rules cost and which files sessions lacked, from projects on a real disk."""

import pytest

from livectx.audit.cost import FileCost, Visits, costs
from livectx.core.clients import CLIENTS
from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.settings.loading import parse_config
from livectx.core.sources.folders import FolderSource
from livectx.core.store.database import Database
from livectx.plumbing.home import Home
from livectx.text.measure import estimate_tokens

SHORT, LONG = "Use tabs.", "Name each index after its table. " * 40 + "Always."
BOTH = ("claude-code", "codex")


@pytest.fixture
def audit(box, monkeypatch):
    """A visit is a client, the folder in which it began, and the paths that it worked on."""
    monkeypatch.setenv("HOME", str(box.user))
    box.write(".git/HEAD", "")

    def run(files, *visits, clients=BOTH, share=(), budget=None):
        for name, text in files.items():
            box.write(name, text)
        settings = ProjectSettings.of(None, parse_config({"share": share}, box.home, "test"), frozenset())
        project = Project(str(box.project), settings, [FolderSource(Home(box.home), None)], Database())
        project.survey()
        past = [
            Visits(client, str(box.project / folder), frozenset(str(box.project / path) for path in paths))
            for client, folder, *paths in visits
        ]
        return costs(project.root, project.read(), clients, past, budget)

    return run


def missed(found):
    return {file.origin: file.missed_by for file in found.files if file.missed_by}


def test_each_client_pays_only_for_what_it_has_from_the_start(audit):
    found = audit(
        {
            "CLAUDE.md": "@docs/style.md",
            "docs/style.md": LONG,
            "AGENTS.md": SHORT,
            "api/CLAUDE.md": LONG,
            ".claude/rules/go.md": f"---\npaths: '*.go'\n---\n{LONG}",
            ".cursor/rules/all.mdc": f"---\nalwaysApply: true\n---\n{LONG}",
            ".livectx/rules/all.md": "Use cents in every sum.",
            ".livectx/rules/sql.md": f"---\nglobs: '*.sql'\n---\n{LONG}",
            ".livectx/rules/pi.md": f"---\nclients: pi\n---\n{LONG}",
        }
    )
    assert found.files[0] == FileCost("docs/style.md", estimate_tokens(LONG), ("claude-code",), 0, "")
    assert {file.origin: file.clients for file in found.files[1:]} == {
        "CLAUDE.md": ("claude-code",),
        "AGENTS.md": ("codex",),
        ".livectx/rules/all.md": BOTH,
    }
    assert found.per_request == {
        "claude-code": sum(map(estimate_tokens, ("@docs/style.md", LONG, "Use cents in every sum."))),
        "codex": sum(map(estimate_tokens, (SHORT, "Use cents in every sum."))),
    }


def test_a_linked_file_is_one_file_and_the_users_own_count(audit, box):
    (box.project / "CLAUDE.md").symlink_to("AGENTS.md")
    box.write(box.user / ".claude/CLAUDE.md", SHORT)
    found = audit({"AGENTS.md": LONG})
    assert [file.clients for file in found.files] == [BOTH, ("claude-code",)]
    assert found.per_request["claude-code"] - found.per_request["codex"] == estimate_tokens(SHORT)


@pytest.mark.parametrize(
    ("front_matter", "note"),
    [
        ("alwaysApply: false", "always loaded: Claude Code ignores its `alwaysApply: false`"),
        ("globs: '*.go'\nalwaysApply: false", "always loaded: Claude Code ignores its globs"),
        ("globs: '*.go'\nalwaysApply: true", ""),
        ("description: Tickets", ""),
    ],
)
@pytest.mark.parametrize(("opening", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_setting_that_the_client_ignores_is_named(audit, front_matter, note, opening, line_end):
    text = f"{opening}---\n{front_matter}\n---\n{LONG}".replace("\n", line_end)
    (file,) = audit({".claude/rules/jira.md": text}).files
    assert file == FileCost(".claude/rules/jira.md", estimate_tokens(LONG), ("claude-code",), 0, note)


@pytest.mark.parametrize(("folder", "client"), [(".cursor/rules/a.mdc", "cursor"), (".livectx/rules/a.md", "codex")])
def test_a_rule_on_request_costs_only_its_pointer(audit, folder, client):
    found = audit({folder: f"---\nalwaysApply: false\n---\n{LONG}"}, clients=[client])
    assert 0 < found.per_request[client] < estimate_tokens(LONG) / 4
    assert found.files[0].note == ""


def test_what_codex_cuts_off_or_the_budget_holds_back_is_not_counted(audit):
    text = f"{LONG}\n\n" * 50
    found = audit({"AGENTS.md": text, ".livectx/rules/a.md": LONG}, clients=["codex"], budget=50)
    assert found.per_request == {"codex": estimate_tokens(text[: 32 * 1024])}
    assert [file.note for file in found.files] == ["Codex cuts it off, at its default cap of 32 KiB"]


@pytest.mark.parametrize(("commands", "origins"), [(["opencode"], ["CLAUDE.md"]), (["opencode", "opencode2"], [])])
def test_opencode_has_the_files_of_the_installed_version(audit, box, monkeypatch, commands, origins):
    program = box.write(box.root / "bin/program", "")
    program.chmod(0o755)
    for name in commands:
        program.with_name(name).symlink_to(program)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    assert [file.origin for file in audit({"CLAUDE.md": SHORT}, clients=["opencode"]).files] == origins


def test_sessions_that_worked_in_a_folder_without_its_file_are_counted(audit):
    found = audit(
        {"CLAUDE.md": SHORT, "AGENTS.md": SHORT, "cli/AGENTS.md": LONG, "web/AGENTS.md": LONG, "old/AGENTS.md": LONG},
        ("claude-code", ".", "cli/a.py", "cli/b.py", "web"),
        ("claude-code", "cli"),
        ("codex", ".", "cli/src/a.py", "webby/a.py"),
    )
    advice = "worked there without it; `livectx share AGENTS.md` gives it to"
    assert found.files[2:] == [
        FileCost("cli/AGENTS.md", 0, BOTH, 3, f"3 sessions {advice} them"),
        FileCost("web/AGENTS.md", 0, ("claude-code",), 1, f"1 session {advice} the next"),
    ]


@pytest.mark.parametrize(
    ("files", "visit", "share"),
    [
        ({}, ("codex", "cli/src"), ()),
        ({}, ("codex", ".", "cli/a.py"), ("AGENTS.md",)),
        ({}, ("claude-code", ".", "cli/a.py"), ()),
        ({"CLAUDE.md": "@cli/AGENTS.md"}, ("claude-code", ".", "cli/a.py"), ()),
        ({"CLAUDE.md": SHORT, "cli/CLAUDE.md": "@AGENTS.md"}, ("claude-code", ".", "cli/a.py"), ()),
        ({"CLAUDE.md": SHORT, "cli/CLAUDE.md": LONG}, ("claude-code", ".", "cli/a.py"), ()),
    ],
    ids=["started there", "shared", "no CLAUDE.md", "imported above", "imported beside", "copied"],
)
def test_a_file_that_reaches_the_client_in_any_way_is_not_missed(audit, files, visit, share):
    assert missed(audit({"cli/AGENTS.md": LONG, **files}, visit, share=share)) == {}


def test_a_link_gives_a_file_only_to_the_client_that_reads_it(audit, box):
    box.write("cli/AGENTS.md", LONG)
    (box.project / "cli/CLAUDE.md").symlink_to("AGENTS.md")
    found = audit({}, ("claude-code", ".", "cli/a.py"), ("codex", ".", "cli/a.py"))
    assert [(file.origin, file.clients) for file in found.files] == [("cli/AGENTS.md", ("codex",))]


def test_every_client_can_be_asked_about(audit):
    found = audit({"CLAUDE.md": SHORT, "a/GEMINI.md": SHORT}, *((one, "a") for one in CLIENTS), clients=list(CLIENTS))
    lacking = {file.origin: file.clients for file in found.files if file.missed_by}
    assert "codex" in lacking["CLAUDE.md"]
    assert "claude-code" in lacking["a/GEMINI.md"]
    assert "gemini-cli" not in lacking["a/GEMINI.md"]
