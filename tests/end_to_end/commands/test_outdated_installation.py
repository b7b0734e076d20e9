"""An outdated installation, what `status`, `doctor` and a session say of it, and bringing it up to date."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from livectx import hook
from livectx.core.clients import CLIENTS
from livectx.plumbing.home import Home
from livectx.setup import hooks
from support.sandbox import ScriptedSession

# These files are what `install` wrote into an empty home before there were guards.
BEFORE = Path(__file__).parent.parent / "stored/before-guards"
NEW_EVENTS = {
    "claude-code": ["PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"],
    "codex": ["PreToolUse", "Stop"],
    "gemini-cli": ["BeforeTool", "AfterAgent"],
    "cursor": ["preToolUse", "postToolUseFailure", "stop"],
    "copilot": ["preToolUse", "postToolUseFailure", "agentStop"],
}


def as_before(box, name):
    (stored,) = BEFORE.glob(f"{name}.*")
    return box.write(CLIENTS[name].installer.hook_file(box.env), stored.read_bytes())


def trust_in_codex(box):
    """Codex names a trusted entry by its file, its event and its position."""
    hooks, config = box.user / ".codex/hooks.json", box.user / ".codex/config.toml"
    events = (re.sub(r"\B([A-Z])", r"_\1", event).lower() for event in json.loads(hooks.read_text())["hooks"])
    config.write_text("".join(f'[hooks.state."{hooks}:{event}:0:0"]\ntrusted_hash = "h"\n' for event in events))


@pytest.mark.parametrize("name", NEW_EVENTS)
def test_the_new_entries_follow_the_old_ones_which_keep_every_byte(box, name):
    path = as_before(box, name)
    before = path.read_text()
    box.run("install", name, "--no-service")
    assert path.read_text().startswith(before[: before.rindex("]") + 1])
    assert list(json.loads(path.read_text())["hooks"]) == [*json.loads(before)["hooks"], *NEW_EVENTS[name]]
    box.run("uninstall", name)
    assert "livectx" not in path.read_text()


def install_problems(box):
    return [problem for problem in box.json("status")["problems"] if "`livectx install`" in problem]


def narrow_a_matcher(box):
    path = box.user / ".claude/settings.json"
    path.write_text(path.read_text().replace('"Bash|', '"'))


def name_the_script_in_the_launcher(box):
    box.write(box.home / "bin/hook", f'#!/bin/sh\nexec {sys.executable} -IS {hook.__file__} "$@"\n')


def through_launcher(box, payload):
    command = [box.home / "bin/hook", "claude-code"]
    return subprocess.run(command, input=json.dumps(payload), env=box.env, capture_output=True, text=True).stdout


def test_whatever_is_outdated_is_one_problem_until_install_is_run(box):
    box.write(".livectx/rules/team.md", "Ask first.")
    box.run("install", "claude-code", "--no-service")
    assert "outdated" not in (box.start().session().receipt or "")
    for outdate in (narrow_a_matcher, name_the_script_in_the_launcher, lambda box: as_before(box, "opencode")):
        outdate(box)
        assert len(install_problems(box)) == 1, outdate
        assert [one["subject"] for one in box.json("doctor", status=1) if one["level"] == "fault"] == ["installation"]
        session = ScriptedSession(box)
        samples = ("SessionStart", "UserPromptSubmit", "UserPromptSubmit")
        replies = "".join(through_launcher(box, session.payload(sample)) for sample in samples)
        assert replies.count("run `livectx install`") == 1, replies
        assert "Ask first." in replies
        box.run("install", "--no-service")
        assert install_problems(box) == []
    assert "outdated" not in through_launcher(box, ScriptedSession(box).payload("SessionStart"))


def test_doctor_vouches_for_no_plugin_that_is_outdated_or_has_never_run(box):
    box.run("install", "opencode", "--no-service")
    said = box.start().run("doctor").stdout
    assert "opencode: has a plugin, which is not yet known to load" in said
    as_before(box, "opencode")
    said += box.run("doctor", status=1).stdout
    assert "the client may refuse it; run `livectx install opencode`" in said
    assert "reaches the daemon" not in said


def test_both_launchers_work_without_the_daemon_and_the_new_one_keeps_its_bytecode_in_the_home(box):
    box.write(".livectx/rules/team.md", "Ask first.")
    box.run("install", "claude-code", "--no-service")
    assert "Ask first." in through_launcher(box, ScriptedSession(box).payload("SessionStart"))
    assert list(box.home.glob("bin/bytecode/**/hook.*.pyc"))
    name_the_script_in_the_launcher(box)
    assert "Ask first." in through_launcher(box, ScriptedSession(box).payload("SessionStart"))


@pytest.mark.parametrize("folder", ["my tools", "t" * 200, "werkzeuge-für-alle"])
def test_the_launcher_works_wherever_the_interpreter_is(box, monkeypatch, folder):
    (box.root / folder).symlink_to(Path(sys.executable).parent)
    monkeypatch.setattr(hooks, "_interpreter", lambda: str(box.root / folder / Path(sys.executable).name))
    box.write(box.home / "bin/hook", hooks.launcher_text(Home(box.home))).chmod(0o755)
    assert "daemon is not running" in through_launcher(box, ScriptedSession(box).payload("UserPromptSubmit"))


def test_status_names_hooks_that_codex_does_not_trust(box):
    box.run("install", "codex", "--no-service")
    box.start()
    for command in ("status", "guards", "guards try ls"):
        assert "codex: has not been told to trust the hooks" in box.run(*command.split()).stdout, command
    trust_in_codex(box)
    assert box.json("status")["problems"] == []
