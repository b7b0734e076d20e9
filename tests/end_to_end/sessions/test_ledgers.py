"""A session is never counted as holding what it lacks, and is not sent what it has."""

import signal

import pytest

from support.sandbox import ScriptedSession
from support.texts import FILLER
from support.transcripts import write_entries
from support.waiting import until

TEAM = ".livectx/rules/team.md"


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
