"""Seeing guards from outside a session: their commands, their events, their figures and their prompt."""

import json
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from livectx.cli.events import describe_event
from support.tools import Tools
from support.waiting import until

RULES = """# Shop

- Install packages with pnpm. <!-- livectx: deny run "npm install" -->
- Take a backup first. <!-- livectx: interrupt run "alembic upgrade" -->
- Answer in British English. <!-- livectx: repeat -->
"""


def before_command(session, command, client="claude-code"):
    payload = session.fields | {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    return session.box.hook(payload, client).get("hookSpecificOutput", {}).get("permissionDecisionReason", "")


def counts(box):
    return [(one["line"], one["matched"], one["refused"], one["insisted"]) for one in box.json("guards")]


@pytest.mark.each_python
def test_guards_are_listed_and_tried_with_the_rules_in_force_with_and_without_a_daemon(box):
    box.write("AGENTS.md", RULES)
    (box.project / "CLAUDE.md").symlink_to("AGENTS.md")
    session = box.start().session()
    reason = before_command(session, "npm install")
    # Codex reads the same file under another name.
    assert before_command(session, "npm install", "codex")
    assert before_command(session, "npm install")
    tried = box.json("guards", "try", "npm install", "--client", "claude-code", status=1)
    assert (tried["outcome"], tried["text"]) == ("refused", reason)

    box.write("AGENTS.md", RULES + '- Never yarn. <!-- livectx: deny run "yarn" -->\n')
    expected = [(3, 3, 3, 1), (4, 0, 0, 0), (5, 0, 0, 0), (6, 0, 0, 0)]
    assert counts(box) == expected
    box.run("pause")
    box.write("AGENTS.md", "# Shop\n")
    assert "The rules are paused" in box.run("guards", "try", "yarn", status=1).stdout

    box.stop()
    stored = (box.home / "data/state.db").read_bytes()
    assert counts(box) == expected
    assert (box.home / "data/state.db").read_bytes() == stored


def test_events_reach_the_broker_and_the_figures_without_the_command_or_the_rule(box, broker):
    box.configure(mqtt={"url": broker.url, "topic_prefix": "team/a"})
    box.write("CLAUDE.md", RULES)
    received = broker.subscribe("team/a/desk/guard")
    session = box.start().session()
    with box.events("guard") as events:
        assert before_command(session, "alembic upgrade s3cret")
        session.prompt()
        assert not before_command(session, "alembic upgrade s3cret")
        until(lambda: len(events) == len(received) == 2)
    assert list(map(json.loads, received)) == events
    assert not re.search("s3cret|alembic|backup", "".join(received))
    assert [describe_event(event).removeprefix(f"guard {box.project}: ") for event in events] == [
        f"CLAUDE.md:4 refused claude-code {session.id[:8]}",
        f"CLAUDE.md:4 was followed by the same call in claude-code {session.id[:8]}",
    ]
    # A retained event would come before the one that is published now.
    later = broker.subscribe("team/a/desk/guard")
    broker.publish("team/a/desk/guard")
    assert until(lambda: later) == ["x"]

    with box.http() as client:
        families = text_string_to_metric_families(client.get("/metrics").text)
        for bad in ({}, {"path": "a/\0"}, {"command": "ls", "client": "emacs"}):
            assert client.post("/v1/guards/try", json={"folder": str(box.project)} | bad).status_code == 400
    assert {(s.name, *s.labels.values()): s.value for one in families for s in one.samples if "guard" in s.name} == {
        ("livectx_guards", str(box.project)): 2,
        ("livectx_guard_events_total", "refused"): 1,
        ("livectx_guard_events_total", "reminded"): 0,
        ("livectx_guard_events_total", "insisted"): 1,
    }


def test_the_prompts_marks_are_valid_and_a_model_is_given_rules_without_marks(box):
    tools = Tools(box)
    prompt = tools.request("prompts/get", name="guard")["messages"][0]["content"]["text"]
    assert "livectx guards try" in prompt
    box.write("CLAUDE.md", prompt)
    assert len(box.json("guards")) == prompt.count("<!--") == 10
    assert tools.call("rules_current")["rules"][0]["text"] == re.sub(r" <!--.*-->", "", prompt)
    assert 'deny run "npm"' in box.run("show").stdout


@pytest.mark.new_interpreters
def test_a_daemon_loads_the_parsers_only_when_guards_need_them(box):
    def loaded():
        if not (maps := Path(f"/proc/{box.daemon.pid}/maps")).exists():
            pytest.skip("only Linux lists a process's libraries")
        return set(re.findall(r"/(re2|tree_sitter)/", maps.read_text()))

    box.write("CLAUDE.md", "Use tabs.")
    session = box.start().session()
    with box.http() as client:
        client.get("/metrics").raise_for_status()
    assert loaded() == set()
    box.write("CLAUDE.md", RULES + '- Log properly. <!-- livectx: deny write "print" -->')
    assert before_command(session, "npm install")
    assert loaded() == {"re2", "tree_sitter"}
