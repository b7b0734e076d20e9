"""The hook never gets in the way, and the user can see what it does."""

import json
import subprocess

import pytest

from support.sandbox import BIN, PAYLOADS, ScriptedSession

GARBAGE = [b"", b"\xff\xfe\0", b"{", b"[]", b"null", b"{}", b'{"a":' * 100_000, b'{"hook_event_name": ["x"]}']


def test_garbage_gets_silence(box):
    box.write(".livectx/rules/a.md", "A.")
    box.start()
    for data in GARBAGE:
        assert box.hook(data) == {}
    payload = ScriptedSession(box).payload("UserPromptSubmit")
    for client in ("nobody", "../status", "a b\r\nc"):
        assert box.hook(payload, client) == {}


@pytest.mark.parametrize("odd", [None, 7, [], {"a": [None]}, "", "\0\ud800", "/" + "x" * 5000])
def test_any_field_may_hold_anything(box, odd):
    box.start()
    session = ScriptedSession(box)
    with box.http() as client:
        for sample in ("SessionStart", "UserPromptSubmit", "PostToolUse.read", "PostToolBatch", "InstructionsLoaded"):
            payload = session.payload(sample)
            for changed in [payload | {key: odd} for key in payload] + [payload | {"tool_input": {"path": odd}}]:
                assert client.post("/v1/hooks/claude-code", content=json.dumps(changed)).status_code == 204
    box.write(".livectx/rules/a.md", "Still working.")
    assert "Still working." in box.session().opening


def test_every_recorded_payload_is_understood(box):
    box.write(".livectx/rules/a.md", "A rule.")
    box.start()
    answering = ("SessionStart", "UserPromptSubmit", "PostTool", "SubagentStart")
    for sample in sorted(path.stem for path in (PAYLOADS / "claude-code").iterdir()):
        assert ("A rule." in ScriptedSession(box).send(sample)) == sample.startswith(answering), sample


def test_a_payload_past_the_limit_is_refused_by_name(box):
    box.write(".livectx/rules/a.md", "A rule.")
    session = ScriptedSession(box.start())
    assert session.prompt("x" * 2**25) == ""
    assert "32 MB" in session.receipt
    assert "A rule." in session.send("PostToolUse", tool_response="x" * 20_000_000) + session.prompt()


def test_input_that_never_ends_does_not_hold_the_hook(box):
    with subprocess.Popen([BIN / "livectx-hook", "claude-code"], stdin=subprocess.PIPE, env=box.env) as hook:
        assert hook.wait(20) == 0


def test_the_user_is_told_once_for_each_outage_and_no_daemon_is_started(box):
    session = ScriptedSession(box)
    for _ in range(2):
        session.send("SessionEnd")
        assert session.receipt is None
        assert session.prompt() == ""
        assert "livectx start" in session.receipt
        session.prompt()
        assert session.receipt is None
        box.run("status", status=3)
        box.start().kill()


def test_receipts_can_be_turned_off(box):
    session = box.start().session()
    box.reload(receipts=False)
    box.write("CLAUDE.md", "New.")
    assert "New." in session.prompt()
    assert session.receipt is None


def test_a_home_too_long_for_a_socket_address(box):
    box.env["LIVECTX_HOME"] = str(home := box.root / ("long" * 30))
    box.write(home / "rules/a.md", "A rule.")
    box.run("start")
    try:
        assert "A rule." in box.session().opening
        assert (home / "livectx.sock").stat().st_mode & 0o777 == 0o600
    finally:
        box.run("stop")


def test_nothing_is_read_sent_or_recorded_in_an_excluded_project(box):
    box.write(box.home / "rules/a.md", "A rule.")
    box.write("sub/CLAUDE.md", "Private words.")
    box.run("off")
    box.start()
    session = box.session(cwd=box.project / "sub")
    assert (session.opening, box.status()["projects"], box.status()["sessions"]) == ("", [], [])
    assert "excluded" in box.run("show", status=1).stderr
    stored = b"".join(path.read_bytes() for path in (box.home / "data").glob("state.db*"))
    assert b"shop" not in stored
    box.run("on")
    assert "A rule." in session.prompt()
    box.reload(exclude=["sho*"])
    box.write("sub/CLAUDE.md", "Changed.")
    assert (session.prompt(), box.status()["projects"]) == ("", [])
    assert "`exclude`" in box.run("on", status=1).stderr
