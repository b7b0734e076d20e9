"""Once: a delivery that the client drops with its turn is made again."""

import json
import time

import pytest

from support.reports import is_current
from support.sandbox import ScriptedSession
from support.transcripts import write_entries

TEAM = ".livectx/rules/team.md"


@pytest.mark.parametrize("restart", [False, True])
def test_a_delivery_that_a_later_prompt_bypasses_is_made_again_once(box, session, restart):
    write_entries(session, ("u1", None, "user"), ("a1", "u1", "assistant"))
    box.write(TEAM, "Ask twice.")
    text = session.prompt()
    write_entries(session, ("u2", "a1", "user"), ("h2", "u2", text), ("a2", "h2", "assistant"))
    assert session.prompt() == ""
    assert is_current(box)
    write_entries(session, ("u3", "a1", "user"), ("a3", "u3", "assistant"))
    assert not is_current(box)
    if restart:
        box.kill()
        box.start()
    assert session.tool() == text
    write_entries(session, ("h3", "a3", text), ("a4", "h3", "assistant"))
    assert session.tool() == ""
    assert session.prompt() == ""
    assert is_current(box)


def test_a_rewind_past_many_deliveries_brings_them_all_again(box, session):
    for number in range(25):
        box.write(f".livectx/rules/{number}.md", f"Point {number}.")
        session.tool()
    command = {"display": "/rewind", "timestamp": time.time() * 1000, "sessionId": session.id}
    box.write(box.user / ".claude/history.jsonl", json.dumps(command, separators=(",", ":")) + "\n")
    text = session.prompt()
    assert [number for number in range(25) if f"Point {number}." not in text] == []
    assert "Ask first." not in text
    assert session.prompt() == ""


def test_a_fork_of_an_unknown_conversation_is_given_everything_anew(box, session):
    text = ScriptedSession(box, env={"CLAUDE_CODE_ENTRYPOINT": "cli"}).send("SessionStart", source="fork")
    assert all(part in text for part in ("livectx sent earlier", "CLAUDE.md now reads as follows", "Ask first."))
