"""Which files are rules, and what becomes of bad ones."""

import json
import os

import pytest

from support.reports import shown


def test_conflict_markers_in_an_example_are_text(box):
    box.write("CLAUDE.md", "Resolve these:\n\n```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n```\n")
    assert shown(box)[1] == ""


def test_imports_stop_at_a_cycle_at_five_deep_and_at_the_projects_edge(box):
    box.write(box.root / "outside/secret.md", "Top secret.")
    box.write("CLAUDE.md", "@1.md\n@a.md\n@../outside/secret.md\n\nAsk @alice about @types/node.")
    for number in range(1, 8):
        box.write(f"{number}.md", f"@{number + 1}.md")
    box.write("a.md", "@b.md")
    box.write("b.md", "@a.md")
    rules, problems = shown(box)
    assert set(rules) == {"CLAUDE.md", "a.md", "b.md", "1.md", "2.md", "3.md", "4.md", "5.md"}
    assert "5.md: has imports past the limit of 5 deep" in problems
    assert "b.md: has an import cycle with a.md" in problems
    assert "secret.md: leads outside the project" in problems
    box.configure(allow_outside=[str(box.root / "outside")])
    assert str(box.root / "outside/secret.md") in shown(box)[0]


@pytest.mark.each_python
def test_a_linked_folder_stays_inside_the_project_and_out_of_loops(box):
    box.write(box.root / "outside/secret.md", "Top secret.")
    box.write(".claude/rules/a.md", "A.")
    (box.project / ".claude/rules/again").symlink_to(".")
    (box.project / ".claude/rules/out").symlink_to(box.root / "outside")
    (box.project / ".livectx").mkdir()
    (box.project / ".livectx/rules").symlink_to(box.root / "outside")
    rules, problems = shown(box)
    assert set(rules) == {".claude/rules/a.md"}
    assert ".claude/rules/again: is a symlink loop" in problems
    assert ".claude/rules/out: leads outside" in problems
    assert ".livectx/rules: leads outside" in problems


def test_the_users_own_files_may_link_anywhere_and_managed_rules_import_nothing(box):
    box.write(box.root / "dotfiles/a.md", "@b.md")
    box.write(box.root / "dotfiles/b.md", "B.")
    (box.home / "rules").symlink_to(box.root / "dotfiles")
    box.write(".livectx/rules/c.md", "@../../d.md")
    box.write("d.md", "D.")
    rules, problems = shown(box)
    assert (set(rules), problems) == ({"~/.livectx/rules/a.md", "~/.livectx/rules/b.md", ".livectx/rules/c.md"}, "")


def test_agents_md_counts_only_without_a_claude_md_and_once_when_linked(box):
    box.write(box.user / ".claude/CLAUDE.md", "Mine.")
    box.write("AGENTS.md", "Shared.")
    assert set(shown(box, "--client", "claude-code")[0]) == {"~/.claude/CLAUDE.md", "AGENTS.md"}
    (box.project / "CLAUDE.md").symlink_to("AGENTS.md")
    assert set(shown(box, "--client", "claude-code")[0]) == {"~/.claude/CLAUDE.md", "CLAUDE.md"}


@pytest.mark.each_python
def test_odd_file_names_stay_text(box):
    for name in (b"caf\xe9.md", b"two\nlines.md"):
        box.write(f".livectx/rules/{os.fsdecode(name)}", f"Rule {len(name)}.")
    text = box.start().session().opening
    assert "[.livectx/rules/caf\\xe9.md]\nRule 7." in text
    assert "[.livectx/rules/two\\nlines.md]\nRule 12." in text
    assert len(shown(box)[0]) == 2


def test_the_limit_on_rules_is_named(box):
    for number in range(10_002):
        box.write(f".livectx/rules/{number:05}.md", "")
    rules, problems = shown(box)
    assert len(rules) == 10_000
    assert problems == ".livectx/rules/10000.md: this and later files are past the limit of 10,000 rules"


def test_the_clients_own_settings_count(box):
    box.write(box.user / ".claude/CLAUDE.md", "Usual.")
    other = box.write(box.root / "other/CLAUDE.md", "Other.")
    box.write(box.root / "other/settings.json", json.dumps({"claudeMdExcludes": ["**/CLAUDE.local.md"]}))
    box.start()
    usual, special = box.session(), box.session(env={"CLAUDE_CONFIG_DIR": str(other.parent)})
    other.write_text("Changed.")
    box.write("CLAUDE.local.md", "Local.")
    to_usual, to_special = usual.prompt(), special.prompt()
    assert "Changed." not in to_usual
    assert "Local." in to_usual
    assert "Changed." in to_special
    assert "Local." not in to_special


def test_a_mistyped_client_and_broken_settings_are_named(box):
    settings = box.write(".claude/settings.json", '{"claudeMdExcludes": ["**/CLAUDE.md"], "env": {"KEY": "hunter2"}}')
    box.write("CLAUDE.md", "Excluded.")
    box.write(".livectx/rules/a.md", "---\nclients: claude\n---\nA.")
    session = box.start().session()
    settings.write_text('{"claudeMdExcludes": ')
    assert session.prompt() == ""
    assert "settings.json: is not a JSON object" in box.problems()
    assert "`clients` has `claude`" in box.problems()
    assert b"hunter2" not in b"".join(path.read_bytes() for path in (box.home / "data").glob("state.db*"))
