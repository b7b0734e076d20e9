"""What a session holds, as it starts, compacts, resumes, moves about and has subagents."""

import json
import time

import pytest

from livectx.text.measure import timestamp
from support.sandbox import ScriptedSession
from support.texts import FILLER, news, withdrawals

TO_SPACES = 'livectx: rules updated.\n[CLAUDE.md]\nIn place of "tabs", this rule now reads:\nUse spaces.'


@pytest.mark.parametrize(
    ("events", "sent"),
    [(["SessionStart.compact"], True), (["PreCompact", "SessionStart.compact"], False), (["PreCompact"], True)],
)
def test_only_after_a_manual_compaction_does_the_client_read_again_at_the_prompt(box, session, events, sent):
    for event in events:
        session.send(event)
    box.write("CLAUDE.md", "Use tabs.\n\nBe kind." + FILLER)
    assert ("Be kind." in session.prompt()) is sent


def test_a_scoped_file_may_have_been_loaded_before_the_session_was_seen(box, session):
    box.write("src/CLAUDE.md", "Nested.")
    late = ScriptedSession(box)
    late.prompt()
    assert "Nested." in late.touch("src/a.py")


def test_a_subagent_starts_from_its_parents_baseline_and_has_its_own_ledger(box, session):
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    session.prompt()
    agent = session.subagent()
    assert ["Use spaces." in agent.opening, "Ask first." in agent.opening, "Unrelated" in agent.opening] == [1, 1, 0]
    assert session.subagent("fork").opening == ""
    assert session.subagent("Explore").opening == session.opening
    box.write("CLAUDE.md", "Use both." + FILLER)
    assert "Use both." in agent.tool()
    assert "Use both." in session.tool()
    assert "Use both." in news(agent.compact())


def test_skipped_subagents_and_the_summariser_get_nothing(box, session):
    box.reload(skip_subagents=["Explore"])
    assert session.subagent("Explore").opening == ""
    assert session.send("PostToolBatch", agent_id="summariser") == ""
    assert len(box.status()["sessions"]) == 1


@pytest.mark.parametrize(
    "visit",
    [
        lambda session: session.touch("src/new/app.py", "Write"),
        lambda session: session.prompt("What does `src/app.py:12` do?"),
        lambda session: session.tool(command="python ./src/app.py --help"),
        lambda session: session.send(
            "PostToolUse", tool_input={"command": "rm app.py"}, cwd=f"{session.fields['cwd']}/src"
        ),
    ],
)
def test_a_scoped_rule_joins_at_the_first_matching_path_and_stays(box, session, visit):
    rule = box.write(".livectx/rules/python.md", "---\nglobs: src/**/*.py\n---\nAnnotate.")
    assert session.touch("docs/app.py") == ""
    assert "[.livectx/rules/python.md (for src/**/*.py)]\nAnnotate." in visit(session)
    rule.write_text("---\nglobs: src/**/*.py\n---\nAnnotate more.")
    assert "Annotate more." in session.prompt()
    assert "Annotate more." in session.compact()


@pytest.mark.parametrize("folder", ["src", "node_modules/lib"])
def test_a_nested_file_is_held_once_opened_and_its_edits_follow(box, session, folder):
    nested = box.write(f"{folder}/CLAUDE.md", "Old.")
    assert session.prompt() == ""
    assert session.touch(f"{folder}/deep/a.py") == ""
    nested.write_text("New.")
    assert "New." in session.touch(f"{folder}/b.py")
    assert "withdrawn" not in session.compact()
    assert session.touch(f"{folder}/b.py") == ""


def test_a_rule_on_request_is_only_pointed_to_and_one_for_another_client_is_not_sent(box, session):
    box.write(".livectx/rules/db.mdc", "---\ndescription: Migrations\nalwaysApply: false\n---\nLong text.")
    box.write(".livectx/rules/other.md", "---\nclients: [codex]\n---\nLong text.")
    text = session.prompt()
    assert 'The rule "db" is in .livectx/rules/db.mdc, to be read when it is relevant: Migrations' in text
    assert "Long text." not in text


def test_the_project_stays_through_a_cd_and_follows_a_worktree(box, session):
    box.git("init")
    box.commit()
    box.write(box.root / "other/CLAUDE.md", "Another project.")
    box.git("init", cwd=box.root / "other")
    assert session.send("PostToolBatch", cwd=str(box.root / "other")) == ""
    tree = box.project / ".claude/worktrees/w"
    box.git("worktree", "add", tree)
    box.write(tree / "CLAUDE.md", "Use spaces." + FILLER)
    text = session.send("PostToolBatch", cwd=str(tree))
    assert text == TO_SPACES
    assert box.status()["sessions"][0]["project"] == str(tree)


def test_a_session_seen_late_gets_the_files_that_changed_since_it_began(box, session):
    box.write(".claude/rules/old.md", "Unchanged.")
    late = ScriptedSession(box)
    late.transcript.write_text(json.dumps({"timestamp": timestamp(time.time() + 5)}) + "\n")
    assert "withdrawn" not in late.prompt()
    for stamp in (timestamp(time.time() - 60), None):
        late = ScriptedSession(box)
        late.transcript.write_text(json.dumps({"timestamp": stamp}) + "\n")
        text = late.prompt()
        assert len(withdrawals(text)) == 2
        assert all(part in text for part in ("Use tabs.", "Unrelated", "Unchanged.", "Ask first."))


def test_status_says_who_is_behind_and_sent_says_what_they_got(box, session):
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "behind: CLAUDE.md" in box.run("status").stdout
    with box.events("delivery") as events:
        text = session.prompt()
        assert box.json("status")["sessions"][0]["current"] is True
        assert [delivery["text"] for delivery in box.json("sent")] == [session.opening, text]
    assert text in box.run("sent", session.id).stdout
    assert [event["changes"] for event in events] == [["CLAUDE.md"]]
    assert "spaces" not in json.dumps(events)
    box.run("sent", "nobody", status=1)


def test_scoped_rules_arrive_for_such_paths_and_after_commands_that_cannot_be_parsed(box):
    commands = {
        "web/src/**": "cd web && cat src/a.ts",
        "app/*/page.tsx": "cat 'app/(shop)/page.tsx'",
        "My Docs/**": r"cat My\ Docs/a.txt",
        "faulty/**": "cat faulty/a.txt 'and",
        "long/**": "cat long/a.txt | " + "a|" * 30_000,
        "huge/**": "cat huge/a.txt " + "$(" * 2_000_000,
    }
    for number, glob in enumerate((*commands, "lib/*.py")):
        box.write(f".livectx/rules/{number}.md", f"---\nglobs: ['{glob}']\n---\nRule {number}.")
    session = box.start().session()
    assert session.opening == ""
    for number, command in enumerate(commands.values()):
        assert f"Rule {number}." in session.tool(command=command)
    assert f"Rule {len(commands)}." in session.prompt("请修改lib/a.py文件")
