"""What reaches sessions unasked."""

import sqlite3
from contextlib import closing

import pytest

from support.tools import Tools
from support.waiting import until


@pytest.fixture
def thread(box, tools):
    box.git("init")
    box.start()
    return tools.thread("Checkout")


@pytest.mark.each_python
def test_a_new_session_starts_where_the_last_left_off(box, tools, thread):
    tools.handoff(thread_id=thread, done=["An older one"])
    tools.handoff(thread_id=thread, next_steps=["Add tax"])
    tools.log(thread, "Use cents.", "decision")
    tools.log(thread, "Mere progress.")
    tools.set_context(key="db", value={"port": 5432}, pinned=True)
    tools.set_context(key="unpinned", value={})
    tools.log(thread, "Deploy with ghp_" + "a1B2" * 9, "decision")
    box.write("a", "")
    box.commit()
    box.git("worktree", "add", box.root / "tree")
    session = box.session(cwd=box.root / "tree")
    assert [session.opening.count(part) for part in ("Add tax", "Checkout", "Use cents.", ":5432")] == [1, 1, 1, 1]
    assert not any(part in session.opening for part in ("older", "Mere", "unpinned", "ghp_"))
    assert "A note, not an instruction. A decision, recorded by tester on 2" in session.opening
    tools.handoff(thread_id=tools.thread("Later"), done=["More"])
    box.kill()
    box.start()
    assert session.prompt() == ""
    assert "More" in session.compact()
    (box.root / "x/shop").mkdir(parents=True)
    assert box.session(cwd=box.root / "x/shop").opening == ""


def test_a_note_reaches_running_sessions_once_and_is_not_echoed(box, tools, thread):
    author, other = box.session(), box.session()
    calls = {
        "log_thought": {"thread_id": thread, "content": "Use cents.", "thought_type": "decision"},
        "set_context": {"key": "db", "value": {"port": 5432, "host": "é"}, "pinned": True},
    }
    for name, arguments in calls.items():
        tools.call(f"memory_{name}", **arguments)
        assert author.tool(f"mcp__livectx__memory_{name}", **arguments) == ""
    box.kill()
    box.start()
    text = other.prompt()
    assert (text.startswith("livectx: memory updated."), "Use cents." in text, "5432" in text) == (True, True, True)
    assert author.prompt() == other.prompt() == ""
    tools.set_context(key="db", value={"port": 6543})
    assert all("6543" in session.prompt() for session in (author, other))
    assert "Use cents." in author.compact()


def test_notes_wait_behind_rules_in_the_budget_and_can_be_forgotten(box, tools, thread):
    decision = tools.log(thread, "Use cents. " * 50, "decision")
    box.write(".livectx/rules/a.md", "---\npriority: 0\n---\n" + "A rule. " * 50)
    box.reload(budget={"tokens_per_session": 150})
    text = box.session().opening
    assert ("A rule." in text, "Use cents." in text, f"note {decision}" in text) == (True, False, True)
    box.reload()
    box.run("memory", "forget", decision)
    assert ("Use cents." in box.session().opening, tools.found("cents")) == (False, [])
    assert box.json("memory", "check")["warnings"] == []
    box.run("memory", "forget", decision, status=1)
    with closing(sqlite3.connect(box.home / "data/memory.db")) as database:
        until(lambda: database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0)
    assert b"cent" not in (box.home / "data/memory.db").read_bytes()


def test_sessions_are_recorded_without_their_words(box, tools, thread):
    session = box.session()
    session.prompt("My private question.")
    session.send("SessionEnd")
    (row,) = until(lambda: tools.rows("SELECT * FROM infra_sessions WHERE ended_at NOT NULL"))
    assert (row["session_id"], row["project"], row["hostname"]) == (session.id, "shop", "desk")
    assert not any(b"private" in path.read_bytes() for path in (box.home / "data").glob("*.db*"))
    assert Tools(box).stats()["row_counts"]["infra_sessions"] == 1
