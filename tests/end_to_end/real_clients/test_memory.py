"""The memory, through the real clients."""

import json
from contextlib import ExitStack

import pytest

from driver import SESSIONS, client_of, contains, count, tool_call
from end_to_end.real_clients import past_sessions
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
    if client == "opencode-2":
        # The script hides any refusal, which must reach the model all the same.
        name, arguments = (
            "execute",
            {"code": f"try {{ await tools.livectx.{tool}({json.dumps(arguments)}) }} catch {{}}"},
        )
    return session.send("Note it.", tool_call(name, arguments, "mcp__livectx" if client == "codex" else None))[-1]


def test_claude_code_hands_off_in_one_call_and_an_open_codex_has_it_at_its_next_step(box, start, tools):
    codex, claude = start("codex"), start("claude-code")
    requests = (codex.send("Hello.", codex.shell("sleep 0.5"))[-1] for _ in range(40))
    offered = next(request for request in requests if contains(request, "memory_note"))["tools"]
    # Codex also adds three tools of its own for any MCP server, which are not counted here.
    (ours,) = (tool for tool in offered if tool.get("name") == "mcp__livectx")
    assert len(ours["tools"]) == 5
    assert len(json.dumps(ours, separators=(",", ":")).encode()) <= 3000
    last = call(claude, "claude-code", "memory_handoff", done=["The cart"], next_steps=["Add sales tax"])
    assert contains(last, "thought_id")
    assert not contains(last, "A note, not an instruction")
    request = codex.send("Go on.")[0]
    assert [count(request, text) for text in ("Next steps: Add sales tax", "recorded by claude-code")] == [1, 1]
    a_guard_refuses_the_tool(box, claude, "claude-code", tools)


def test_with_all_tools_a_threads_notes_reach_a_new_codex_and_a_running_gemini(box, start, tools):
    box.run("install", "claude-code", "--no-service", "--mcp", "all")
    gemini, claude, thread = start("gemini-cli"), start("claude-code"), tools.thread()
    gemini.send("Hello.")
    call(claude, "claude-code", "memory_log_thought", thread_id=thread, content=DECISION, thought_type="decision")
    last = call(claude, "claude-code", "memory_handoff", thread_id=thread, next_steps=["Add sales tax"])
    assert not contains(last, "A note, not an instruction")

    first = start("codex").send("Go on.")[0]
    assert {count(first, text) for text in (DECISION, "Add sales tax", "decision, recorded by claude-code")} == {1}
    assert count(gemini.send("Go on.")[0], DECISION) == 1


@pytest.mark.parametrize("name", ["codex", "gemini-cli", "opencode", "opencode-2"])
def test_each_client_can_record_a_decision_and_hears_no_echo(box, start, tools, name):
    session = start(name)
    call(session, name, "memory_note", text=DECISION)
    assert tools.found("cents") == [DECISION]
    assert not contains(session.send("Go on.")[0], "A decision, recorded")
    a_guard_refuses_the_tool(box, session, name, tools)
    assert past_sessions.results(box, client_of(name), "livectx/memory_note") == ["SUCCEEDED", "NOT_RUN_YET"]


def a_guard_refuses_the_tool(box, session, name, tools):
    box.write(".livectx/rules/a.md", 'Keep no notes. <!-- livectx: deny tool "livectx/memory_n*" -->')
    assert contains(call(session, name, "memory_note", text="Paint walls green."), "this call did not run")
    assert tools.found("walls") == []
