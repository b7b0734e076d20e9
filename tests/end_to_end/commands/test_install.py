import json
import subprocess

import pytest

from support.sandbox import ScriptedSession

COMMAND = '"${LIVECTX_HOME:-$HOME/.livectx}/bin/hook" claude-code 2>/dev/null || true'
THEIRS = {"matcher": "", "hooks": [{"type": "command", "command": "echo é"}]}


@pytest.fixture
def settings(box):
    return box.user / ".claude/settings.json"


def install(box, status=0):
    return box.run("install", "claude-code", "--no-service", status=status)


@pytest.mark.parametrize(
    "before",
    [
        None,
        "",
        "{}",
        '{"hooks": {}}\n',
        '\ufeff{\r\n\t"model": "opus",\r\n\t"hooks": {"SessionStart": []}\r\n}',
        json.dumps({"hooks": {"SessionStart": [THEIRS], "Stop": [THEIRS]}, "n": 1.50}, indent=4, ensure_ascii=False),
    ],
)
def test_installing_keeps_the_rest_and_uninstalling_restores_every_byte(box, settings, before):
    if before is not None:
        box.write(settings, before)
    install(box)
    once = settings.read_bytes()
    assert json.loads(once)["hooks"]["SessionStart"][-1]["hooks"][0]["command"] == COMMAND
    assert "already" in install(box).stdout
    assert settings.read_bytes() == once
    box.run("uninstall", "claude-code")
    assert (settings.read_bytes().decode() if settings.exists() else None) == before


@pytest.mark.each_python
def test_uninstalling_keeps_what_was_added_since_and_a_link_stays_a_link(box, settings):
    real = box.write(box.root / "dotfiles/settings.json", "{}")
    real.chmod(0o600)
    settings.parent.mkdir()
    settings.symlink_to(real)
    install(box)
    content = json.loads(real.read_text())
    content["hooks"]["SessionEnd"].append(THEIRS)
    content["hooks"]["SessionStart"][0]["hooks"] += THEIRS["hooks"]
    real.write_text(json.dumps(content | {"model": "opus"}))
    box.run("uninstall")
    kept = {"SessionStart": [{"hooks": THEIRS["hooks"]}], "SessionEnd": [THEIRS]}
    assert json.loads(real.read_text()) == {"hooks": kept, "model": "opus"}
    assert (settings.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    "text", ['{"a": ', '{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"SessionEnd": 1}}', b"\xff"]
)
def test_a_file_that_cannot_be_parsed_is_refused(box, settings, text):
    before = box.write(settings, text).read_bytes()
    assert f"{settings} " in install(box, status=1).stderr
    assert settings.read_bytes() == before


def test_the_entry_works_with_spaces_in_the_home_and_is_silent_once_it_is_gone(box):
    box.env["LIVECTX_HOME"] = str(home := box.root / "my home")
    box.home = home
    box.write(home / "rules/a.md", "A rule.")
    assert "LIVECTX_HOME" in install(box).stdout
    payload = json.dumps(ScriptedSession(box.start()).payload("SessionStart"))

    def through_the_entry():
        done = subprocess.run(["sh", "-c", COMMAND], input=payload, env=box.env, capture_output=True, text=True)
        return done.returncode, "A rule." in done.stdout, done.stderr

    assert through_the_entry() == (0, True, "")
    (home / "bin/hook").unlink()
    assert through_the_entry() == (0, False, "")
