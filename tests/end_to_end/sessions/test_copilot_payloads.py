"""Copilot CLI by its recorded payloads, for what would take too long with the real client."""

import json

import pytest

from support.sandbox import PAYLOADS


@pytest.fixture
def send(box):
    def send(sample, client="copilot", env=None, **fields):
        payload = json.loads((PAYLOADS / "copilot" / f"{sample}.json").read_text())
        reply = box.hook(payload | {"cwd": str(box.project)} | fields, client, **(env or {}))
        return reply.get("additionalContext") or reply.get("permissionDecisionReason") or reply or ""

    return send


def test_it_follows_files_in_every_place(box, send):
    box.git("init")
    box.write("AGENTS.md", "@docs/imported.md")
    box.write("GEMINI.md", "@docs/unexpanded.md")
    box.write("docs/unexpanded.md", "Never expanded.")
    names = [
        box.user / ".copilot/instructions/a/own.instructions.md",
        ".claude/rules/deep/style.md",
        "docs/imported.md",
        "a/AGENTS.md",
        "a/b/.github/instructions/near.instructions.md",
        "a/b/c/CLAUDE.md",
    ]
    paths = [box.write(name, f"Old {number}.") for number, name in enumerate(names)]
    cwd = str(box.start().project / "a/b")
    assert send("sessionStart", cwd=cwd) == ""
    opening = send("userPromptSubmitted", cwd=cwd)
    assert "Old" not in opening
    assert "Never expanded." in opening
    assert "Old 5." in send("postToolUse", cwd=cwd, toolName="view", toolArgs='{"path": "c/a.py"}')
    for number, path in enumerate(paths):
        path.write_text(f"New {number}.")
    text = send("postToolUse", cwd=cwd)
    assert [name for number, name in enumerate(names) if f"New {number}." not in text] == []


def test_a_scoped_mirror_is_sent_and_one_that_always_loads_is_not(box, send):
    box.write(".livectx/rules/always.md", "Ask first.")
    box.write(".livectx/rules/python.md", "---\npaths: ['*.py']\n---\nAnnotate.")
    box.configure(projects=[{"path": str(box.project), "mirrors": ["copilot"]}])
    box.start().run("refresh-now")
    assert len(list((box.project / ".github/instructions").iterdir())) == 2
    assert send("sessionStart") == send("userPromptSubmitted") == ""
    assert send("postToolUse", toolName="view", toolArgs={"path": "a.py"}).endswith("Annotate.")


def test_only_the_last_line_of_a_result_says_that_a_command_succeeded(box, send):
    box.write(".livectx/rules/team.md", 'Test first. <!-- livectx: require "make test" before "git commit" -->')
    box.start()
    send("sessionStart")
    send("postToolUse", toolName="create", toolArgs={"path": "a.py", "file_text": "1"})
    passed = "<shellId: 1 completed with exit code 0>"

    def commit_after(text):
        result = {"resultType": "success", "textResultForLlm": text}
        send("postToolUse", toolArgs={"command": "make test"}, toolResult=result)
        return send("preToolUse.shell", toolArgs={"command": "git commit"})

    assert "Test first." in commit_after(f"{passed}\n<shellId: 2 completed with exit code 3>")
    assert "Test first." in commit_after("<command started in background with shellId: 2>")
    assert "Test first." not in commit_after(f"ok\n{passed}")


def test_its_user_is_told_once_that_the_daemon_is_down(box, send):
    told = send("postToolUse")
    assert told["type"] == "progress"
    assert "the daemon is not running" in told["message"]
    assert send("postToolUse") == ""


def test_the_claude_code_hooks_that_it_runs_get_no_answer_and_use_up_no_warning(box, send):
    box.write(".livectx/rules/team.md", "Ask first.")
    # Copilot may itself have been started from Claude Code.
    inherited = {"COPILOT_CLI": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}

    def prompt():
        return send("PreToolUse.claude-format", "claude-code", inherited, hook_event_name="UserPromptSubmit")

    assert prompt() == ""
    assert not (box.home / "data/told").exists()
    box.start()
    assert prompt() == ""
    assert "claude-code" not in [one["client"] for one in box.status()["sessions"]]
