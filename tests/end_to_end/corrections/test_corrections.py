"""Corrections, from the command or the tool to a session."""

import pytest

from livectx.core.corrections.proposals import Proposals
from livectx.plumbing.home import Home
from support.tools import ToolError, Tools

GUARDED = 'Use pnpm. <!-- livectx: deny run "npm" -->'


def test_a_passing_instruction_reaches_every_session_of_the_repository(box):
    box.git("init")
    box.write("CLAUDE.md", "Use tabs.")
    box.commit()
    box.git("worktree", "add", worktree := box.root / "feature")
    box.configure(budget={"tokens_per_session": 1})
    box.run("tell", "Do not push.")
    early = box.session()
    assert early.opening.count("Do not push.") == 1

    box.start()
    elsewhere = box.session(cwd=box.user)
    box.run("pause")
    version = box.status()["projects"][0]["version"]
    box.run("tell", "Leave the database alone.", "--for", "1h", cwd=worktree)
    assert early.tool().endswith("[passing instructions from the user]\n- Leave the database alone.")
    assert early.receipt == "livectx: passing instructions from the user +1"
    for opening in (early.subagent().opening, box.session(cwd=worktree).opening):
        assert "- Do not push.\n- Leave the database alone." in opening
    assert elsewhere.opening + elsewhere.tool() == ""
    assert "Leave the database alone." in box.run("status").stdout
    assert box.status()["projects"][0]["version"] == version

    box.run("tell", "--clear")
    assert 'Now withdrawn: "Do not push."' in early.tool()


def test_a_proposal_reaches_no_session_until_it_is_accepted(box):
    box.configure()
    session, tools = box.start().session(), Tools(box, name="codex-mcp-client")
    listed = next(one for one in tools.request("tools/list")["tools"] if one["name"] == "propose_rule")
    assert listed["annotations"]["destructiveHint"] is False
    result = tools.call("propose_rule", text=GUARDED)
    assert f"not in force until the user runs `livectx accept {result['id']}`" in result["message"]
    assert session.tool() == ""

    proposals = Proposals(Home(box.home))
    assert [(one.text, one.client) for one in proposals.all_waiting()] == [(GUARDED, "codex")]
    proposals.accept(str(box.project), result["id"])
    assert session.tool().endswith("- Use pnpm.")
    call = session.payload("PreToolUse.shell", tool_name="Bash", tool_input={"command": "npm install"})
    assert box.hook(call)["hookSpecificOutput"]["permissionDecision"] == "deny"

    assert "already remembered" in tools.call("propose_rule", text=GUARDED)["message"]
    with pytest.raises(ToolError, match="may be meant as `deny`"):
        tools.call("propose_rule", text=GUARDED.replace("deny", "denny"))
    box.stop()
    assert tools.call("propose_rule", text="Be brief.")["id"]
    box.run("off")
    with pytest.raises(ToolError, match="livectx on"):
        tools.call("propose_rule", text="Be kind.")
