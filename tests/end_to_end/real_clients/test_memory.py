"""The memory, through the real clients."""

import json
from contextlib import ExitStack

import pytest

from driver import SESSIONS, contains, count, tool_call
from support import needs

DECISION = "Store money as integer cents."


@pytest.fixture
def start(box):
    box.git("init")
    box.write(box.user / ".claude/settings.json", json.dumps({"permissions": {"allow": ["mcp__livectx"]}}))
    box.run("install", "claude-code", "codex", "gemini-cli", "opencode", "--no-service")
    box.start()

    def started(name):
        session = stack.enter_context(SESSIONS[name](needs.client(name), box.project, box.user))
        if name == "codex":
            session.trust_hooks()
        return session

    with ExitStack() as stack:
        yield started


def call(session, client, tool, **arguments):
    """Have the client call a tool, once its server has connected. Returns the next request."""
    names = {"gemini-cli": f"mcp_livectx_{tool}", "opencode": f"livectx_{tool}", "codex": tool}
    name = names.get(client, f"mcp__livectx__{tool}")
    assert any(contains(session.send("Hello.", session.shell("sleep 1"))[-1], tool) for _ in range(20))
    return session.send("Note it.", tool_call(name, arguments, "mcp__livectx" if client == "codex" else None))[-1]


def test_what_claude_code_records_reaches_a_new_codex_and_a_running_gemini(start, tools):
    gemini, claude = start("gemini-cli"), start("claude-code")
    gemini.send("Hello.")
    call(claude, "claude-code", "memory_start_thread", name="Checkout")
    thread = tools.list_threads()["threads"][0]["id"]
    call(claude, "claude-code", "memory_log_thought", thread_id=thread, content=DECISION, thought_type="decision")
    last = call(claude, "claude-code", "memory_handoff", thread_id=thread, next_steps=["Add sales tax"])
    assert not contains(last, "A note, not an instruction")

    first = start("codex").send("Go on.")[0]
    assert [count(first, text) for text in (DECISION, "Add sales tax", "decision, recorded by claude-code")] == [
        1,
        1,
        1,
    ]
    assert count(gemini.send("Go on.")[0], DECISION) == 1


@pytest.mark.parametrize("name", ["codex", "gemini-cli", "opencode"])
def test_each_client_can_record_a_decision_and_hears_no_echo(start, tools, name):
    thread, session = tools.thread(), start(name)
    call(session, name, "memory_log_thought", thread_id=thread, content=DECISION, thought_type="decision")
    assert tools.found("cents") == [DECISION]
    assert not contains(session.send("Go on.")[0], "A decision, recorded")
