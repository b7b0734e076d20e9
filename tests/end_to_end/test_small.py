"""Small: a session is not sent what it has, what its client loads by itself, or what it wrote itself."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.reports import shown
from support.sandbox import ScriptedSession
from support.texts import FILLER, withdrawals


def test_a_new_session_gets_managed_rules_and_none_of_its_own(session):
    assert session.opening == "livectx: rules updated.\n[.livectx/rules/team.md]\nAsk first."


def test_an_edit_before_the_first_prompt_is_the_clients_to_load(box, session):
    late = ScriptedSession(box)
    late.send("SessionStart.clear")
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert late.prompt() == ""


def test_text_that_moves_behind_an_import_is_no_change(box, session):
    box.write("AGENTS.md", "Use tabs." + FILLER)
    box.write("CLAUDE.md", "@AGENTS.md\n")
    assert session.prompt() == ""
    box.write("AGENTS.md", FILLER)
    assert withdrawals(session.prompt()) == ['Now withdrawn: "Use tabs."']


@pytest.mark.parametrize("event", ["SessionStart", "SessionStart.compact"])
def test_a_reset_that_is_reported_twice_brings_the_managed_rules_once(box, session, event):
    session = ScriptedSession(box) if event == "SessionStart" else session
    with ThreadPoolExecutor() as pool:
        assert "".join(pool.map(session.send, [event] * 2)).count("Ask first.") == 1
    session.send("PreCompact")
    assert "Ask first." in session.compact()


def test_naming_a_path_brings_no_native_file(box, session):
    rule = box.write(".claude/rules/web.md", "---\npaths: web/**\n---\nUse hooks.")
    box.write("web/CLAUDE.md", "Nested.")
    assert session.prompt("Look at web/a.ts") + session.tool(command="git log -- web/a.ts") == ""
    assert session.tool(command="head web/a.ts | wc") + session.tool() + session.touch("web/a.ts") == ""
    rule.write_text("---\npaths: web/**\n---\nUse classes.")
    assert "Use classes." in session.tool()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tabs", "spaces"),
        ("Use tabs.", "Use tabs.\n\nBe kind."),
        ("- Unrelated point number 3, which nobody edits.\n", ""),
        ("edits.\n- Unrelated point number 4,", "reads.\n- Unrelated point number four,"),
        ("## Other", "## Points"),
    ],
)
def test_a_session_is_told_of_anothers_edit_and_not_of_its_own(box, session, old, new):
    other, path = box.session(), box.project / "CLAUDE.md"
    path.write_text(path.read_text().replace(old, new))
    assert session.tool("Edit", file_path=str(path), old_string=old, new_string=new) == ""
    assert other.prompt() != ""


def test_an_own_edit_hides_neither_a_failure_nor_anothers_change(box, session):
    path = box.write("CLAUDE.md", "Use spaces.\n\nSign commits." + FILLER)
    text = session.tool("Edit", file_path=str(path), old_string="tabs", new_string="spaces")
    assert text == "livectx: rules updated.\n[CLAUDE.md]\nSign commits."
    box.write("CLAUDE.md", "Sign commits." + FILLER)
    assert "withdrawn" in session.tool("Write", file_path=str(path), content="Never written.")


def test_a_file_as_people_save_it_is_the_same_rule(box):
    clean = "---\nglobs: '*.py'\npriority: 70\nauthority: absolute\n---\n# A\n\nText.\n"
    messy = "\ufeff" + clean.replace("priority", "Priority").replace("absolute", "Absolute").replace("\n", "\r\n")[:-2]
    box.write(".livectx/rules/a.md", clean)
    box.write(".livectx/rules/B.MD", messy)
    a, b = ([r["globs"], r["priority"], r["authority"], r["text"].strip()] for r in shown(box)[0].values())
    assert a == b == [["*.py"], 70, "absolute", "# A\n\nText."]
