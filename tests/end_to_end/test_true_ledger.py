"""A session is never counted as holding what it lacks, and is not sent what it has."""

import json
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from livectx.text.measure import timestamp
from support.sandbox import ScriptedSession
from support.texts import FILLER
from support.waiting import until

TEAM = ".livectx/rules/team.md"


@pytest.fixture
def session(box):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    box.write(TEAM, "Ask first.")
    return box.start().session()


def is_current(box):
    return box.status()["sessions"][0]["current"]


def write_entries(session, *entries):
    """Append (id, parent, kind) to the transcript. The kind is `user`, `assistant`, or injected text."""
    with session.transcript.open("a") as file:
        for own, parent, kind in entries:
            entry = {"parentUuid": parent, "type": kind, "uuid": own, "timestamp": timestamp(time.time() + 1)}
            if kind not in ("user", "assistant"):
                attachment = {"type": "hook_additional_context", "content": [kind], "hookEvent": "UserPromptSubmit"}
                entry |= {"type": "attachment", "attachment": attachment}
            file.write(json.dumps(entry, separators=(",", ":")) + "\n")


@pytest.mark.parametrize("restart", [False, True])
def test_a_delivery_that_a_later_prompt_bypasses_is_made_again_once(box, session, restart):
    write_entries(session, ("u1", None, "user"), ("a1", "u1", "assistant"))
    box.write(TEAM, "Ask twice.")
    text = session.prompt()
    write_entries(session, ("u2", "a1", "user"), ("h2", "u2", text), ("a2", "h2", "assistant"))
    assert (session.prompt(), is_current(box)) == ("", True)
    write_entries(session, ("u3", "a1", "user"), ("a3", "u3", "assistant"))
    assert not is_current(box)
    if restart:
        box.kill()
        box.start()
    assert session.tool() == text
    write_entries(session, ("h3", "a3", text), ("a4", "h3", "assistant"))
    assert (session.tool(), session.prompt(), is_current(box)) == ("", "", True)


def test_a_rewind_past_many_deliveries_brings_them_all_again(box, session):
    for number in range(25):
        box.write(f".livectx/rules/{number}.md", f"Point {number}.")
        session.tool()
    command = {"display": "/rewind", "timestamp": time.time() * 1000, "sessionId": session.id}
    box.write(box.user / ".claude/history.jsonl", json.dumps(command, separators=(",", ":")) + "\n")
    text = session.prompt()
    assert [number for number in range(25) if f"Point {number}." not in text] == []
    assert ("Ask first." in text, session.prompt()) == (False, "")


def test_a_fork_of_an_unknown_conversation_is_given_everything_anew(box, session):
    text = ScriptedSession(box, env={"CLAUDE_CODE_ENTRYPOINT": "cli"}).send("SessionStart", source="fork")
    assert all(part in text for part in ("livectx sent earlier", "CLAUDE.md now reads as follows", "Ask first."))


def test_text_under_a_deleted_heading_is_sent_after_a_compaction(box, session):
    box.write(TEAM, "# Team" + FILLER.replace("Unrelated", "Shared"))
    session.prompt()
    box.write(TEAM, FILLER.replace("Unrelated", "Shared"))
    session.prompt()
    assert session.compact().count("Shared point") == 30


def test_a_section_that_is_cut_and_later_pasted_into_a_managed_rule_is_sent_after_a_compaction(box, session):
    box.write("CLAUDE.md", FILLER)
    assert "withdrawn" in session.prompt()
    box.write(TEAM, "Ask first.\n\nUse tabs.")
    session.prompt()
    text = session.compact()
    assert ("Use tabs." in text, "withdrawn" in text) == (True, False)


def test_a_session_whose_worktree_is_removed_goes_back_to_the_repository(box):
    box.git("init")
    box.write("CLAUDE.md", "Use tabs.")
    box.commit()
    session = box.start().session()
    box.git("worktree", "add", tree := box.root / "tree")
    assert session.send("PostToolBatch", cwd=str(tree)) == ""
    box.git("worktree", "remove", tree)
    assert session.send("PostToolBatch", cwd=str(tree)) + session.prompt() == ""
    box.write("CLAUDE.md", "Use spaces.")
    assert "Use spaces." in session.prompt()


@pytest.mark.parametrize("reports_new_name", [True, False])
def test_a_session_follows_its_project_to_a_new_name(box, session, reports_new_name):
    box.project.rename(renamed := box.root / "renamed")
    session.fields["cwd"] = str(renamed if reports_new_name else box.project)
    assert session.prompt() == ""
    box.write(renamed / TEAM, "Ask twice.")
    assert "Ask twice." in session.prompt()
    assert box.status()["sessions"][0]["project"] == str(renamed)
    renamed.rename(box.project)


@pytest.mark.parametrize("event", ["SessionStart", "SessionStart.compact"])
def test_an_edit_after_a_start_that_is_handled_late_is_not_counted_as_loaded(box, session, event):
    session = ScriptedSession(box, env={"CLAUDE_CODE_ENTRYPOINT": "cli"}) if event == "SessionStart" else session
    box.daemon.send_signal(signal.SIGSTOP)
    try:
        session.send(event)
        box.write("CLAUDE.md", "Use spaces." + FILLER)
    finally:
        box.daemon.send_signal(signal.SIGCONT)
    until(lambda: any(one["id"] == session.id and not one["current"] for one in box.status()["sessions"]))
    assert "Use spaces." in session.prompt()


def test_an_edit_after_a_first_prompt_that_was_missed_is_not_counted_as_loaded(box, session):
    session = ScriptedSession(box)
    session.send("SessionStart")
    write_entries(session, ("u1", None, "user"), ("a1", "u1", "assistant"))
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "Use spaces." in session.prompt()


def test_an_answer_that_misses_its_deadline_is_not_taken_for_nothing_new(box, session):
    box.write(TEAM, "Ask twice.")
    with box.http() as client:
        headers = {"livectx-until": str(time.monotonic())}
        assert (
            client.post("/v1/hooks/claude-code", json=session.payload("PostToolBatch"), headers=headers).status_code
            == 504
        )
    assert "Ask twice." in session.tool()


def test_the_user_is_told_once_of_a_loaded_file_that_cannot_be_read(box):
    box.write("CLAUDE.md", b"Don\x92t push.")
    session = ScriptedSession(box.start())
    for _ in range(2):
        assert session.send("SessionStart") == ""
        assert session.receipt.startswith("livectx: cannot read CLAUDE.md (")
        assert "UTF-8" in session.receipt
        session.prompt()
        assert session.receipt is None
        box.write("CLAUDE.md", "Mended.")
        assert "Mended." in session.prompt()
        box.write("CLAUDE.md", b"Don\x92t push.")


def test_a_scoped_rule_stays_after_many_paths_and_a_restart(box, session):
    box.write(".livectx/rules/python.md", "---\nglobs: src/*.py\n---\nAnnotate.")
    assert "Annotate." in session.touch("src/a.py")
    for batch in range(45):
        calls = [{"tool_name": "Grep", "tool_input": {"path": f"docs/{batch}-{n}.md"}} for n in range(100)]
        assert session.send("PostToolBatch", tool_calls=calls) == ""
        if batch in (19, 20):
            box.kill()
            box.start()
    assert "Annotate." in session.compact()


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


def test_a_session_that_lacks_a_rule_by_the_budget_is_not_current(box, session):
    box.reload(budget={"tokens_per_session": 100})
    box.write(".livectx/rules/long.md", "Long. " * 200)
    assert "Held back" in session.prompt()
    assert not is_current(box)
    shutil.rmtree(box.project / ".livectx")
    session.prompt()
    assert is_current(box)
