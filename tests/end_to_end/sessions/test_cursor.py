"""Cursor, by payloads that were written from its documentation. The real one has never been run."""

import json

import pytest
from mcp import Client, StdioServerParameters

from support.sandbox import BIN

RULES = ".livectx/rules/team.md"


@pytest.fixture
def send(box):
    def send(event, client="cursor", workspace=box.project, **fields):
        common = {"conversation_id": "c", "session_id": "c", "cursor_version": "2.4", "cwd": str(workspace)}
        return box.hook(common | {"hook_event_name": event, "workspace_roots": [str(workspace)]} | fields, client)

    return send


def test_a_change_comes_at_the_prompt_and_once_more_at_the_next_step(box, send):
    box.write(RULES, "Ask first.")
    rule = box.write(".cursor/rules/style.mdc", "---\nglobs: *.py\nalwaysApply: false\n---\nUse tabs.")
    box.start()
    assert send("SessionStart", "claude-code") == {}
    assert send("sessionStart") == {"additional_context": f"livectx: rules updated.\n[{RULES}]\nAsk first."}
    assert send("postToolUse", tool_name="Read", tool_input={"file_path": "a.py"}) == {}
    rule.write_text(rule.read_text().replace("tabs", "spaces"))
    assert send("PostToolUse", "claude-code") == {}
    assert "Use spaces." in send("beforeSubmitPrompt")["additional_context"]
    assert "Use spaces." not in send("beforeSubmitPrompt").get("additional_context", "")
    assert "Use spaces." in send("postToolUseFailure")["additional_context"]
    for event in ("postToolUse", "beforeSubmitPrompt"):
        assert "Use spaces." not in send(event).get("additional_context", ""), event
    assert send("preCompact") == {}
    assert "Ask first." in send("postToolUse")["additional_context"]
    assert [session["client"] for session in box.status()["sessions"]] == ["cursor"]


def test_it_follows_files_above_and_below_the_workspace(box, send):
    box.git("init")
    names = [
        "AGENTS.md",
        ".cursor/rules/above.mdc",
        "app/CLAUDE.local.md",
        "app/.cursorrules",
        "app/a/CLAUDE.md",
        "app/b/.cursor/rules/below.mdc",
    ]

    def write(word):
        for number, name in enumerate(names):
            box.write(name, "---\nalwaysApply: true\n---\n" * name.endswith(".mdc") + f"{word} {number}.")

    write("Old")
    workspace = box.start().project / "app"
    assert send("sessionStart", workspace=workspace) == {}
    for path in ("a/a.py", "b/b.py"):
        assert send("postToolUse", workspace=workspace, tool_name="Read", tool_input={"file_path": path}) == {}
    write("New")
    text = send("postToolUse", workspace=workspace)["additional_context"]
    assert [name for number, name in enumerate(names) if f"New {number}." not in text] == []


def test_guards_refuse_and_never_allow(box, send):
    box.write(
        RULES,
        'Keep the data. <!-- livectx: deny edit "data/**" -->\n\n'
        'Test first. <!-- livectx: require "make test" before "git commit" -->\n\n'
        'Format last. <!-- livectx: require "make fmt" before stop -->\n',
    )
    box.start()
    send("sessionStart")

    def shell(event, command, **fields):
        return send(event, tool_name="Shell", tool_input={"command": command}, **fields)

    for tool in ("Write", "Delete"):
        reply = send("preToolUse", tool_name=tool, tool_input={"file_path": "data/a.csv", "content": "1"})
        assert reply["permission"] == "deny"
        assert "Keep the data." in reply["agent_message"]
        assert reply["user_message"].startswith("livectx: refused")
    assert shell("preToolUse", "ls") == {}
    permissions = []
    for output in ('{"exitCode":2}', "1 failed", '{"stdout":"exitCode"}', '{"exitCode":0}'):
        send("postToolUse", tool_name="Write", tool_input={"file_path": "a.py", "content": "1"})
        shell("postToolUse", "make test", tool_output=output)
        permissions.append(shell("preToolUse", "git commit").get("permission"))
    assert permissions == ["deny", "deny", None, None]
    assert send("stop", status="aborted", loop_count=0) == {}
    assert "Format last." in send("stop", status="completed", loop_count=0)["followup_message"]
    assert send("stop", status="completed", loop_count=1) == {}


def test_an_mcp_entry_without_the_workspace_is_named_and_mended(box):
    def complaints():
        found = json.loads(box.run("doctor", "--json", status=1).stdout)
        return [one["level"] for one in found if "does not name the workspace" in one["message"]]

    box.run("install", "cursor", "--no-service")
    old = {"command": str(box.home / "bin/livectx"), "args": ["mcp"], "env": {"MINE": "1"}}
    path = box.write(box.user / ".cursor/mcp.json", json.dumps({"mcpServers": {"livectx": old}}))
    assert complaints() == ["fault"]
    box.run("install", "cursor", "--no-service")
    mended = old | {"args": ["mcp", "--project", "${workspaceFolder}"]}
    assert json.loads(path.read_text()) == {"mcpServers": {"livectx": mended}}
    assert complaints() == []


@pytest.mark.parametrize(
    ("given", "starts_at_home", "is_served"),
    [("PROJECT", True, True), ("${workspaceFolder}", True, False), ("", True, False), ("", False, True)],
)
async def test_the_mcp_server_never_takes_the_home_folder_for_the_workspace(box, given, starts_at_home, is_served):
    box.git("init")
    box.write(RULES, "Ask first.")
    arguments = ["mcp", "--project", given.replace("PROJECT", str(box.project))]
    folder = box.user if starts_at_home else box.project
    server = StdioServerParameters(command=str(BIN / "livectx"), args=arguments, env=box.env, cwd=folder)
    async with Client(server) as client:
        result = await client.call_tool("rules_current", {})
    assert result.is_error is not is_served
    assert ("Ask first." if is_served else "cannot tell which project") in result.content[0].text
