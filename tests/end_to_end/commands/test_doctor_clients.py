"""What `doctor` says of a client's version, and of a client that is used without running its hook."""

import json
import os
import time

import psutil
import pytest

from livectx.core.clients import CLIENTS
from livectx.plumbing.home import Home
from livectx.setup.client_versions import TESTED
from livectx.setup.silent_hooks import unheard_prompt
from livectx.text.measure import timestamp
from support.past import PastSession
from support.waiting import until

HOUR = 3600


def findings(box, status):
    return [" ".join(finding.values()) for finding in box.json("doctor", status=status)]


def program(box, path, script):
    box.write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def test_each_version_stands_beside_the_tested_one_whatever_the_client_does_when_asked(box):
    folder, package, child = box.root / "bin", box.root / "node_modules/@google/gemini-cli", box.root / "child"
    box.env["PATH"] = str(folder)
    program(box, folder / "claude", "echo '99.0.1 (Claude Code)'")
    program(box, folder / "codex", "echo codex-cli 0.999.0")
    program(box, folder / "copilot", f"/bin/sleep 600 & echo $! > {child}; wait")
    program(box, folder / "qwen", "echo 'Node.js v18.1.0 is too old'; exit 1")
    program(box, folder / "cursor", r"printf '\377 3.1.4'")
    (folder / "gemini").symlink_to(program(box, package / "bundle/gemini.js", "exit 1"))
    box.write(package / "package.json", json.dumps({"name": "@google/gemini-cli", "version": "0.1.2"}))
    found = findings(box, 1)

    def newest(name):
        return f"the newest tested is {max(TESTED[name].values())}"

    advice = "if its rules do not arrive, upgrade livectx"
    assert f"warning claude-code version 99.0.1; {newest('claude-code')}; {advice}" in found
    assert f"ok codex version 0.999.0; {newest('codex')}" in found
    assert f"ok gemini-cli version 0.1.2; {newest('gemini-cli')}" in found
    assert f"ok copilot its version is unknown; {newest('copilot')}" in found
    assert f"ok qwen-code its version is unknown; {newest('qwen-code')}" in found
    assert "ok cursor version 3.1.4; no version is tested" in found
    assert "fault hooks no client has them; run `livectx install`" in found
    left = int(child.read_text())
    until(lambda: not psutil.pid_exists(left) or psutil.Process(left).status() == psutil.STATUS_ZOMBIE)


def test_every_client_but_cursor_has_a_tested_version():
    assert TESTED.keys() == CLIENTS.keys() - {"cursor"}


def use(box, at, cwd=None, command="ls"):
    session = PastSession(box, cwd, days_ago=(time.time() - at) / 86_400).run(*filter(None, [command]))
    os.utime(session.path, (session.time, session.time))
    return session


def test_a_client_that_is_used_without_its_hook_is_a_fault_until_the_hook_fires(box):
    box.run("install", "claude-code", "--no-service", "--mcp", "none")
    box.start()
    session = use(box, time.time() + 4.1)
    until(lambda: time.time() > session.time, 20)
    (fault,) = (finding for finding in findings(box, 1) if finding.startswith("fault"))
    assert fault.startswith("fault claude-code was used at ")
    assert f"in {box.project}, but its hook has never fired" in fault
    box.session()
    findings(box, 0)


@pytest.mark.parametrize(
    ("case", "is_reported"),
    [
        ({}, True),
        ({"fired": 0.5}, True),
        ({"fired": 0.99}, False),
        ({"fired": 1.5}, False),
        ({"started": -2, "used": -1}, False),
        ({"started": 1.5}, False),
        ({"used": 3}, False),
        ({"exclude": True}, False),
        ({"cwd": "/on/another/machine"}, False),
        ({"command": None}, False),
    ],
    ids=str,
)
def test_only_a_prompt_that_this_daemon_should_have_heard_counts(box, monkeypatch, case, is_reported):
    """Times are in hours after the install, and `doctor` runs at 2."""
    monkeypatch.setattr(os, "environ", box.env)
    box.write(box.user / ".claude/settings.json", "{}")
    box.configure(exclude=[str(box.project)] if case.get("exclude") else [])
    now = time.time()
    use(box, now + case.get("used", 1) * HOUR, case.get("cwd"), case.get("command", "ls"))
    status = {
        "hooks_heard_since": timestamp(now + case.get("started", 0) * HOUR),
        "hooks_last_fired": {"claude-code": timestamp(now + case["fired"] * HOUR)} if "fired" in case else {},
    }
    prompt = unheard_prompt(Home.from_environment(), CLIENTS["claude-code"], status, now + 2 * HOUR)
    assert bool(prompt) is is_reported
