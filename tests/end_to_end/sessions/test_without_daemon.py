"""With no daemon, a session's start still brings the managed rules."""

import json
import subprocess

import pytest

from livectx.core.clients import CLIENTS
from livectx.setup.hook_entries import hook_command
from support.sandbox import ScriptedSession

TEAM = ".livectx/rules/team.md"


@pytest.fixture(autouse=True)
def rules(box):
    box.write(TEAM, "Ask first.")


@pytest.mark.each_python
def test_a_start_brings_the_rules_and_a_later_daemon_sends_only_what_changed(box):
    session = ScriptedSession(box)
    assert session.send("SessionStart") == f"livectx: rules updated.\n[{TEAM}]\nAsk first."
    assert all(words in session.receipt for words in ("team.md +1", "read once", "livectx start"))
    box.write(TEAM, "Ask first.\n\nSign commits.")
    assert (session.prompt('Quote "SessionStart".'), session.receipt) == ("", None)
    assert not (box.home / "livectx.sock").exists()
    box.start()
    assert session.prompt() == f"livectx: rules updated.\n[{TEAM}]\nSign commits."
    assert len(box.json("sent")) == 2


def test_a_compaction_and_a_subagent_get_the_rules_too(box):
    session = box.session()
    assert "Ask first." in session.compact()
    assert "Ask first." in session.subagent().opening


def test_qwen_code_gets_the_rules_at_a_start_and_the_first_prompt_after_a_compaction(box):
    box.run("install", "qwen-code", "--no-service")

    def brings_rules(name, **fields):
        payload = json.dumps({"hook_event_name": name, "session_id": "s", "cwd": str(box.project), **fields})
        command = ["sh", "-c", hook_command(CLIENTS["qwen-code"])]
        return "Ask first." in subprocess.check_output(command, input=payload, env=box.env, text=True)

    assert brings_rules("SessionStart", source="startup")
    assert not brings_rules("UserPromptSubmit", prompt="Go.")
    assert not brings_rules("PostCompact")
    assert brings_rules("UserPromptSubmit", prompt="Go.")
    assert not brings_rules("UserPromptSubmit", prompt="Go.")


def test_the_one_answer_names_what_does_not_fit(box):
    for name in "abc":
        box.write(f".livectx/rules/{name}.md", f"Rule {name}. " + "word " * 900)
    text = box.session().opening
    assert len(text.encode()) <= 10_000
    assert text.endswith(f"Not included for lack of room (`livectx show` has them): .livectx/rules/c.md, {TEAM}.")


def test_a_project_that_is_off_gets_nothing(box):
    box.run("off")
    assert box.session().opening == ""
    box.run("on")
    assert box.start().status()["sessions"] == []


@pytest.mark.parametrize("command", ["pause", "rollback"])
def test_a_pause_and_a_rollback_hold(box, command):
    box.start().session()
    version = box.json("show")["version"]
    if command == "pause":
        box.run("pause")
    box.write(TEAM, "Ask nobody.")
    if command == "rollback":
        box.run("rollback", version)
    box.kill()
    assert box.session().opening.endswith("Ask first.")


def test_a_rule_in_the_store_arrives(box):
    box.run("rules", "add", "Never log cards.", "--name", "cards")
    assert "Never log cards." in box.session().opening


def test_rules_that_cannot_be_read_directly_leave_a_message(box):
    box.write(box.home / "config.yaml", "budget: [")
    session = ScriptedSession(box)
    assert session.send("SessionStart") == ""
    assert "rules and their changes are not being delivered" in session.receipt
