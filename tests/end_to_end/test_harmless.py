"""The hook never gets in the way, and the user can see what it does."""

import itertools
import json
import subprocess
import time

import pytest

from support.sandbox import BIN, PAYLOADS, ScriptedSession

pytestmark = pytest.mark.new_interpreters

GARBAGE = [b"", b"\xff\xfe\0", b"{", b"[]", b"null", b"{}", b'{"a":' * 100_000, b'{"hook_event_name": ["x"]}']
ODD_VALUES = [None, 7, [], {"a": [None]}, "", "\0\ud800", "/" + "x" * 5000]


@pytest.mark.each_python
def test_garbage_gets_silence(box):
    box.write(".livectx/rules/a.md", "A.")
    box.start()
    for data in GARBAGE:
        assert box.hook(data) == {}
    payload = ScriptedSession(box).payload("UserPromptSubmit")
    for client in ("nobody", "../status", "a b\r\nc"):
        assert box.hook(payload, client) == {}


def test_any_field_may_hold_anything(box):
    samples = ("SessionStart", "UserPromptSubmit", "PostToolUse.read", "PostToolBatch", "InstructionsLoaded")
    sessions = [(odd, ScriptedSession(box)) for odd in ODD_VALUES]
    with box.start().http() as client:
        for (odd, session), sample in itertools.product(sessions, samples):
            payload = session.payload(sample)
            for changed in [payload | {key: odd} for key in payload] + [payload | {"tool_input": {"path": odd}}]:
                assert client.post("/v1/hooks/claude-code", content=json.dumps(changed)).status_code == 204, changed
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


@pytest.mark.each_python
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


def test_each_session_is_told_of_an_outage_except_in_an_excluded_folder(box):
    secret = box.write(box.root / "secret/notes.md", "").parent
    box.configure(exclude=[str(secret)])
    excluded = ScriptedSession(box, cwd=secret)
    for sample in ("SessionStart", "UserPromptSubmit"):
        assert excluded.send(sample) == ""
        assert excluded.receipt is None
    for sample in ("SessionStart", "UserPromptSubmit", "PostToolBatch"):
        (session := ScriptedSession(box)).send(sample)
        assert "livectx start" in session.receipt, sample
        session.prompt()
        assert session.receipt is None, sample


@pytest.mark.parametrize(
    ("client", "event"), [("claude-code", "PreToolUse"), ("codex", "PreToolUse"), ("gemini-cli", "BeforeTool")]
)
def test_without_the_daemon_a_call_runs_and_the_user_is_told_once_which_guards_hold(box, client, event):
    payload = (PAYLOADS / client / f"{event}.shell.json").read_bytes()
    reply = box.hook(payload, client)
    assert list(reply) == ["systemMessage"]
    assert "Only `deny` and `ask` guards are in force" in reply["systemMessage"]
    assert box.hook(payload, client) == {}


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


TEAM = ".livectx/rules/team.md"


def test_an_answer_that_misses_its_deadline_is_not_taken_for_nothing_new(box, session):
    box.write(TEAM, "Ask twice.")
    with box.http() as client:
        headers = {"livectx-until": str(time.monotonic())}
        assert (
            client.post("/v1/hooks/claude-code", json=session.payload("PostToolBatch"), headers=headers).status_code
            == 504
        )
    assert "Ask twice." in session.tool()


@pytest.mark.parametrize("name", [TEAM, "../u/.livectx/rules/mine.md"])
def test_each_user_is_told_once_of_a_managed_rule_that_was_never_readable(box, name):
    box.write(name, b"Don\x92t push.")
    box.write("GEMINI.md", b"Don\x92t tell Claude Code.")
    box.write(".livectx/rules/read.md", "---\npriority: high\n---\nIt is read, though its priority is wrong.")
    for session in (ScriptedSession(box.start()), ScriptedSession(box)):
        session.send("SessionStart")
        assert f"cannot read {name.replace('../u', '~')} (is not UTF-8" in session.receipt
        session.prompt()
        assert session.receipt is None


def test_the_user_is_told_once_of_a_loaded_file_that_cannot_be_read(box):
    box.write("CLAUDE.md", b"Don\x92t push.")
    session = ScriptedSession(box.start())
    for _ in range(2):
        assert session.send("SessionStart") == ""
        assert session.receipt.startswith("livectx: cannot read CLAUDE.md (")
        assert "UTF-8" in session.receipt
        session.prompt()
        assert session.receipt is None
        box.write("CLAUDE.md", "Mended.")
        assert "Mended." in session.prompt()
        box.write("CLAUDE.md", b"Don\x92t push.")
