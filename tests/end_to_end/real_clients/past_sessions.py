"""Checks of what the audit reads in the transcripts that the other tests here have had the real clients write."""

import os
import re

import pytest

from driver import strings, tool_call
from livectx.audit.histories import HISTORIES
from livectx.core.clients import CLIENTS
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.mentions import PathFinder

REFUSED, PASSED, FAILED = "NOT_RUN_YET", "SUCCEEDED", "FAILED"


def read(box, name):
    """The events of each session."""

    def skip(path, reason):
        pytest.fail(f"{path} {reason}")

    history, settings = HISTORIES[name], CLIENTS[name].settings_folder(box.env | {"HOME": str(box.user)})
    sessions = list(history.sessions(settings, 0, skip))
    assert {session.folder for session in sessions} == {str(box.project)}
    return [[event.with_result() for event in history.events(session, skip)] for session in sessions]


def subjects(box, name, event):
    """The script, the changed files and the MCP names that the client's hook finds in a call."""
    asking = HookEvent(Moment.BEFORE_TOOL, "", "", event.cwd, event.cwd, calls=(event.call,))
    (action,) = CLIENTS[name].conversation.with_actions(asking, PathFinder(event.cwd, str(box.project))).actions
    return [action.script, *action.mcp_names, *(os.path.relpath(use.path, box.project) for use in action.changes)]


def calls(box, name, subject):
    steps = (event for events in read(box, name) for event in events if event.call)
    return [event for event in steps if subject in subjects(box, name, event)]


def results(box, name, subject):
    return [event.result.name for event in calls(box, name, subject)]


def they_have_what_the_guards_saw(box, name):
    assert results(box, name, "touch flag") == [REFUSED, PASSED]
    assert results(box, name, "sh tests.sh")[:2] == [FAILED, PASSED]
    assert "Exit code 3" in calls(box, name, "sh tests.sh")[1].output
    assert results(box, name, "generated/a.py") == [REFUSED]
    assert results(box, name, "c.py") == [PASSED]
    assert calls(box, name, "c.py")[0].creates == (name not in ("codex", "pi"))

    sessions = read(box, name)
    keys = [event.key for events in sessions for event in events]
    assert len(set(keys)) == len(keys)
    (events,) = (events for events in sessions if any(event.prompt == "Edit." for event in events))
    turn = events[[event.prompt for event in events].index("Edit.") :]
    moments = [event.moment.name for event in turn[:6]]
    assert moments == ["PROMPT", "STEP", "STEP", "STEP", "TURN_END", "PROMPT"]
    if name != "pi":
        assert results(box, name, "touch lock") == [REFUSED]
        # On a busy machine, Qwen Code may record no status of 0 for a subagent's command that did its work.
        assert results(box, name, "touch key") in ([[PASSED], [FAILED]] if name == "qwen-code" else [[PASSED]])
        assert calls(box, name, "touch key")[0] in events
        assert "Look around." not in [event.prompt for event in events]


def let_codex_resume_fork_and_wait(session):
    session.resume()
    slow = {"cmd": "until test -e ready; do sleep 0.05; done; exit 4", "yield_time_ms": 250, "login": False}
    last = session.send("Wait.", tool_call("exec_command", slow))[-1]
    job = int(re.findall(r"session ID (\d+)", " ".join(strings(last)))[-1])
    session.send("Ask.", session.shell("touch ready"), tool_call("write_stdin", {"session_id": job, "chars": ""}))
    session.fork()
    session.send("Fork.", session.shell("echo forked"))


def let_codex_work_from_a_script(box, session):
    box.write("sub/old.txt", "1\n")
    patch = r"*** Begin Patch\n*** Update File: sub/old.txt\n@@\n-1\n+2\n*** End Patch"
    script = f'await tools.exec_command({{cmd: "exit 5", workdir: "sub"}}); await tools.apply_patch("{patch}")'
    session.send("Script.", tool_call("exec", script))


def codex_has_its_long_commands_and_scripts(box):
    jobs = [event for events in read(box, "codex") for event in events if event.job]
    assert [event.result.name for event in jobs[-2:]] == ["RUNNING", FAILED]
    assert jobs[-2].job == jobs[-1].job
    assert results(box, "codex", "echo forked") == [PASSED]
    assert results(box, "codex", "exit 5") == [FAILED]
    assert calls(box, "codex", "exit 5")[0].cwd == str(box.project / "sub")
    assert results(box, "codex", "sub/old.txt") == [PASSED]
