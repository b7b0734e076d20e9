"""Managed rules as a client's own files."""

import shutil

import pytest

from livectx.core.rules.mirrors import read_mirror_file
from support.waiting import until

CURSOR, COPILOT = ".cursor/rules/python.mdc", ".github/instructions/python.instructions.md"
PYTHON = "---\ndescription: Python style\npaths: ['*.{py,pyi}', 'tools/']\npriority: 70\nowner: core\n---\nAnnotate.\n"


@pytest.fixture
def source(box):
    box.configure(projects=[{"path": str(box.project), "mirrors": ["cursor", "copilot", "agents"]}])
    box.write(box.home / "rules/mine.md", "My own habit.")
    return box.write(".livectx/rules/python.md", PYTHON)


def text(box, name):
    return (box.project / name).read_text()


def refresh(box):
    box.run("refresh-now", "--force")


@pytest.mark.each_python
def test_scopes_are_translated_other_keys_are_kept_and_personal_rules_stay_out(box, source):
    box.write(".livectx/rules/always.md", "Be brief.")
    box.write(".livectx/rules/db.md", "---\ndescription: 'Use: migrations'\nalwaysApply: false\n---\nLong.")
    box.write(".livectx/rules/codex.md", "---\nclients: [codex]\n---\nOnly Codex.")
    box.run("rules", "add", "A global habit.", "--name", "global")
    box.run("rules", "add", "Use cents.", "--name", "money", "--project", ".")
    box.start()
    assert text(box, CURSOR).startswith(
        "---\ndescription: Python style\nglobs: **/*.py,**/*.pyi,**/tools/**\nalwaysApply: false\n"
        "priority: 70\nowner: core\n---\n"
    )
    assert 'applyTo: "**/*.py,**/*.pyi,**/tools/**"\npriority: 70\nowner: core\n' in text(box, COPILOT)
    assert text(box, ".cursor/rules/always.mdc").startswith("---\nalwaysApply: true\n---\n")
    assert text(box, ".cursor/rules/db.mdc").startswith('---\ndescription: "Use: migrations"\nalwaysApply: false\n')
    assert "(only for *.{py,pyi}, tools/):\n\nAnnotate." in text(box, "AGENTS.md")
    names = sorted(path.stem for path in (box.project / ".cursor/rules").iterdir())
    assert names == ["always", "db", "money", "python"]
    assert not any(words in text(box, "AGENTS.md") for words in ("habit", "Only Codex", "Long."))
    assert [rule["origin"] for rule in box.json("show")["rules"] if rule["kind"] == "native"] == []
    assert (box.status()["stats"]["pending_changes"], box.problems()) == ([], "")


def test_paths_that_a_rule_leaves_out_are_said_in_words_that_are_no_part_of_the_rule(box, source):
    source.write_text("---\npaths: ['src/**', '!src/generated/**']\n---\nAnnotate.\n")
    box.write("src/a.py", "")
    box.start(box.project)
    for name in (CURSOR, COPILOT):
        assert text(box, name).endswith("-->\nThis rule does not apply to `src/generated/**`.\n\nAnnotate.\n")
        assert read_mirror_file(text(box, name))[-2:] == ("Annotate.\n", True)
    box.run("check")


@pytest.mark.parametrize("own", [None, b"Mine.", b"\xef\xbb\xbfMine.\r\n\r\nCaf\xe9\r\n"])
def test_a_mirror_follows_its_source_and_goes_with_it(box, source, own):
    agents = box.write("AGENTS.md", own) if own else box.project / "AGENTS.md"
    box.start(box.project)
    source.write_text("Changed.")
    until(lambda: "Changed." in text(box, CURSOR) and b"Changed." in agents.read_bytes())
    source.unlink()
    refresh(box)
    assert not (box.project / CURSOR).exists()
    assert not (box.project / COPILOT).exists()
    assert (agents.read_bytes() if agents.exists() else None) == own


def test_mirrors_go_when_they_are_no_longer_asked_for_but_not_on_a_machine_that_never_asked(box, source):
    box.start().reload(projects=[{"path": str(box.project), "mirrors": ["cursor"]}])
    assert [name for name in (CURSOR, COPILOT, "AGENTS.md") if (box.project / name).exists()] == [CURSOR]
    box.stop()
    (box.home / "data/state.db").unlink()
    box.configure(projects=[str(box.project)])
    refresh(box.start())
    assert (box.project / CURSOR).exists()


def test_what_livectx_did_not_write_is_kept_and_the_clash_is_reported(box, source):
    box.write(COPILOT, "Somebody's own.")
    box.start()
    kept = {
        COPILOT: "Somebody's own.",
        CURSOR: text(box, CURSOR) + "By hand.\n",
        "AGENTS.md": text(box, "AGENTS.md").replace("Annotate.", "By hand."),
    }
    for name, content in kept.items():
        box.write(name, content)
    for change in (lambda: source.write_text("Changed."), source.unlink):
        change()
        refresh(box)
        assert {name: text(box, name) for name in kept} == kept
        assert all(f"{name}: " in box.problems() for name in kept if source.exists() or name != COPILOT)


def test_no_mirror_is_written_through_a_link_out_of_the_project(box, source):
    outside = box.write(box.root / "outside/AGENTS.md", "Outside.")
    (box.project / ".cursor").symlink_to(outside.parent)
    (box.project / "AGENTS.md").symlink_to(outside)
    box.start()
    assert (list(outside.parent.iterdir()), outside.read_text()) == ([outside], "Outside.")
    assert f"{CURSOR}: is not mirrored" in box.problems()


def test_no_session_gets_a_rule_from_both_a_mirror_and_the_hook(box, source):
    always = box.write(".livectx/rules/always.md", "Be brief.")
    box.start()
    # Without a CLAUDE.md, Claude Code loads AGENTS.md too.
    claude = box.session()

    def cursor(event, **fields):
        payload = {"hook_event_name": event, "conversation_id": "c", "workspace_roots": [str(box.project)]} | fields
        return box.hook(payload, "cursor").get("additional_context", "")

    only_mine = "livectx: rules updated.\n[~/.livectx/rules/mine.md]\nMy own habit."
    assert [claude.opening, cursor("sessionStart")] == [only_mine] * 2
    assert claude.touch("a.py") == cursor("postToolUse", tool_name="Read", tool_input={"file_path": "a.py"}) == ""
    always.write_text("Be very brief.")
    refresh(box)
    for told in (claude.prompt(), cursor("postToolUse")):
        assert told.count("Be very brief.") == 1
        assert told.count("now reads") == 1
        assert "AGENTS" not in told


def test_a_mirror_whose_source_is_gone_still_counts_as_held(box, source):
    first = box.start().json("history")[0]["version"]
    box.reload(projects=[{"path": str(box.project), "mirrors": ["agents"]}], refresh={"debounce_seconds": 3600})
    source.unlink()
    assert "withdrawn: all of .livectx/rules/python.md" in box.session().opening
    box.run("rollback", first)
    assert "python.md" not in box.session().opening


def test_an_edited_mirror_is_reported_and_a_deleted_one_comes_back_without_a_refresh(box, source):
    source.write_text("---\ndescription: Use ``` for code\n---\nAnnotate.")
    box.start()
    box.write("AGENTS.md", "\ufeff" + text(box, "AGENTS.md"))
    with box.events("problem") as problems:
        box.write(CURSOR, text(box, CURSOR) + "By hand.")
        until(lambda: CURSOR in [problem["source"] for problem in problems])
    (box.project / CURSOR).unlink()
    until((box.project / CURSOR).exists)
    assert box.problems() == ""


def test_a_teammates_mirror_of_a_stored_rule_is_kept(box, source):
    box.run("rules", "add", "Use cents.", "--name", "money", "--project", ".")
    box.start().stop()
    shutil.rmtree(box.home / "data")
    box.start()
    assert all("Use cents." in text(box, name) for name in ("AGENTS.md", ".cursor/rules/money.mdc"))
    assert "this machine has never had" in box.problems()
    assert "withdrawn" not in box.session().opening


def test_opencode_still_gets_claude_md_when_the_mirror_displaces_it(box, source):
    box.write("CLAUDE.md", "Use tabs.")
    reply = box.start().hook({"event": "start", "session_id": "s", "cwd": str(box.project)}, "opencode")
    assert "Use tabs." in reply["context"]
    assert "Annotate." not in reply["context"]


def test_opencode_is_sent_what_a_refresh_wrote_after_it_read_the_mirror(box, source):
    box.start()
    payload = {"event": "request", "session_id": "s", "cwd": str(box.project), "system": text(box, "AGENTS.md")}
    source.write_text(PYTHON.replace("Annotate.", "Changed."))
    refresh(box)
    assert "Changed." in box.hook(payload, "opencode")["context"]
    assert "Changed." not in box.hook(payload | {"system": text(box, "AGENTS.md")}, "opencode")["context"]
