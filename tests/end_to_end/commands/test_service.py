"""Installing for every client, the login service, upgrades, and `doctor`."""

import json
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import livectx
from livectx.plumbing.home import Home
from livectx.setup.service import LaunchdAgent, SystemdUnit
from support import needs
from support.managers import hide_service_managers
from support.sandbox import BIN
from support.waiting import until

ALL = ("claude-code", "codex", "gemini-cli", "opencode", "cursor", "copilot", "qwen-code", "pi")
# From Apple's launchd.plist(5).
LAUNCHD_KEYS = {
    "Label": str,
    "ProgramArguments": list,
    "EnvironmentVariables": dict,
    "StandardErrorPath": str,
    "RunAtLoad": bool,
    "KeepAlive": dict,
    "ProcessType": str,
}
# Containers have no user manager. This one notes what it is asked, and runs the unit's own command.
SYSTEMCTL = """#!{python}
import os, re, shlex, subprocess, sys
print(*sys.argv[1:], file=open(os.path.expanduser("~/calls"), "a"))
if "start" in sys.argv:
    text = open(os.path.expanduser("~/.config/systemd/user/livectx.service")).read()
    unit = dict(re.findall("(?m)^([A-Za-z]+)=(.*)", text))
    env = dict(os.environ, **dict([shlex.split(unit["Environment"])[0].split("=", 1)]))
    subprocess.Popen(shlex.split(unit["ExecStart"]), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
"""
# Like launchd, it goes on listing a job for a while after `bootout`, and can neither load nor start it meanwhile.
LAUNCHCTL = """#!/bin/sh
job=$HOME/job
case $1 in
bootstrap) [ ! -e "$job" ] && echo running > "$job" ;;
bootout) echo leaving > "$job" ;;
kickstart) grep -q running "$job" ;;
print) if grep -q leaving "$job"; then echo last > "$job"; elif grep -q last "$job"; then rm "$job"; fi
  [ -e "$job" ] ;;
esac
"""


def files(box):
    return {path: path.is_file() and path.read_bytes() for path in box.user.rglob("*") if ".livectx" not in path.parts}


def test_every_client_is_installed_and_uninstalled_without_a_trace(box):
    box.write(box.user / ".gemini/settings.json", '// Mine.\n{\n  "theme": "dark", /* too */\n  "hooks": {},\n}\n')
    box.write(box.user / ".cursor/hooks.json", '{"hooks": {"postToolUse": [{"command": "./audit.sh"}]}, "version": 1}')
    box.write(box.user / ".codex/config.toml", '# Mine.\r\nmodel = "x"\r\n[mcp_servers.theirs]\r\ncommand = "y"')
    box.write(box.user / ".claude.json", '{"mcpServers": {}, "theme": "dark"}')
    before = files(box)
    diff = box.run("install", *ALL, "--dry-run").stdout
    assert (files(box), box.home.joinpath("bin").exists()) == (before, False)
    assert all(f'bin/hook\\" {name} ' in diff for name in ALL)
    assert ("+ExecStart=" in diff, diff.count('/bin/livectx"')) == (True, len(ALL))
    assert "run /hooks" in box.run("install", *ALL, "--no-service").stdout
    installed = files(box)
    box.run("install", *ALL, "--no-service")
    assert files(box) == installed
    assert b'"timeout": 5000' in installed[box.user / ".gemini/settings.json"]
    cursor = json.loads(installed[box.user / ".cursor/hooks.json"])
    assert [entry["command"][:10] for entry in cursor["hooks"]["postToolUse"]] == ["./audit.sh", '"${LIVECTX']
    copilot = json.loads(installed[box.user / ".copilot/hooks/livectx.json"])
    assert (copilot["version"], copilot["hooks"]["sessionStart"][0].keys()) == (1, {"type", "bash", "timeoutSec"})
    box.run("uninstall")
    assert files(box) == before
    assert box.home.joinpath("config.yaml").exists()
    box.run("uninstall", "--purge", "--yes")
    assert not box.home.exists()


def test_only_clients_that_are_found_are_installed_and_a_refused_file_is_not_changed(box):
    assert "No client was found" in box.run("install", "--no-service", status=1).stderr
    (box.user / ".codex").mkdir()
    theirs = box.write(box.user / ".config/opencode/plugins/livectx.js", "// Somebody's own.")
    before = files(box)
    assert str(theirs) in box.run("install", "--no-service", status=1).stderr
    box.run("uninstall")
    assert files(box) == before
    theirs.unlink()
    assert [line.split(":")[0] for line in box.run("install", "--no-service").stdout.splitlines()[:3]] == [
        "codex",
        "opencode",
        "",
    ]


def test_the_service_manager_is_in_charge_once_installed(box):
    if sys.platform != "linux":
        pytest.skip("systemd is Linux's")
    box.write(box.root / "bin/systemctl", SYSTEMCTL.format(python=sys.executable)).chmod(0o755)
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    box.env["LIVECTX_HOME"] = str(box.user / "my home")
    box.home = box.user / "my home"
    assert "starts at each login" in box.run("install", "codex").stdout
    assert box.status()["home"] == str(box.home)
    box.run("stop")
    box.run("start")
    box.run("uninstall")
    box.run("status", status=3)
    asked = [line.split()[1] for line in (box.user / "calls").read_text().splitlines()]
    steps = [step for step in asked if step != "show-environment"]
    assert steps == ["daemon-reload", "enable", "stop", "start", "stop", "start", "disable"]
    assert not (box.user / ".config/systemd/user/livectx.service").exists()


def test_an_edited_service_file_is_kept_and_purging_leaves_no_hooks(box):
    hide_service_managers(box)
    box.run("install", "codex", "cursor")
    (unit,) = (path for path in files(box) if path.name in ("livectx.service", "livectx.plist"))
    unit.write_text(edited := unit.read_text() + "\n")
    box.run("install", "codex")
    assert [path.read_text() for path in unit.parent.glob("*.before-*")] == [edited]
    box.run("uninstall", "codex", "--purge", "--yes")
    assert not (box.user / ".cursor").exists()


def test_systemd_accepts_the_unit_with_awkward_paths(box, monkeypatch):
    python = box.root / "100% my $tools/python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    text = SystemdUnit(Home(box.root / 'a "quoted" 5% home')).text

    def verify(content):
        unit = box.write("livectx.service", content)
        command = [needs.program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr

    assert verify(text) == (0, "")
    assert verify(text.replace("RestartSec", "RestartSek"))[0] != 0
    assert "\nRestart=on-failure\n" in text


def test_the_launchd_agent_has_only_documented_keys(box):
    agent = LaunchdAgent(Home(box.root / "a <b> & c"))
    agent.edit(present=True).apply()
    content = plistlib.loads(agent.path.read_bytes())
    assert {key: type(value) for key, value in content.items()} == LAUNCHD_KEYS
    assert (content["Label"], content["KeepAlive"]) == (agent.path.stem, {"SuccessfulExit": False})
    assert content["EnvironmentVariables"] == {"LIVECTX_HOME": str(box.root / "a <b> & c")}
    assert (agent.is_installed(), LaunchdAgent(Home(box.home)).is_installed()) == (True, False)


def test_the_launchd_agent_can_be_started_straight_after_a_stop(box, monkeypatch):
    box.write(box.root / "bin/launchctl", LAUNCHCTL).chmod(0o755)
    monkeypatch.setenv("PATH", f"{box.root}/bin:{box.env['PATH']}")
    agent = LaunchdAgent(Home(box.home))
    for step in (agent.start, agent.start, agent.stop, agent.start):
        step()
    assert (box.user / "job").read_text() == "running\n"


def test_after_an_upgrade_the_daemon_restarts_once_and_sessions_lose_nothing(box):
    package = box.root / "site/livectx"
    shutil.copytree(Path(livectx.__file__).parent, package)
    box.env["PYTHONPATH"] = str(package.parent)
    box.write(".livectx/rules/a.md", "Before.")
    session = box.start().session()
    wording = package / "core/delta/wording.py"
    wording.write_text(wording.read_text().replace(" updated.", " upgraded."))
    (package / "__init__.py").touch()
    log = box.home / "data/logs/livectx.log"

    def quiet_until_restarted():
        assert session.prompt() == ""
        assert "not running" not in (session.receipt or "")
        return log.read_text().count("livectx is running") == 2

    until(quiet_until_restarted, 60)
    assert box.status()["pid"] == box.daemon.pid
    box.write(".livectx/rules/b.md", "After.")
    assert session.prompt() == "livectx: rules upgraded.\n[.livectx/rules/b.md]\nAfter."
    assert log.read_text().count("has been upgraded") == 1


def test_doctor_makes_a_round_trip_and_says_how_to_mend_each_fault(box):
    def findings(status):
        return "\n".join(" ".join(finding.values()) for finding in box.json("doctor", status=status))

    assert "run `livectx install`" in findings(1)
    box.run("install", *ALL, "--no-service")
    assert "livectx start" in findings(1)
    box.start()
    found = findings(0)
    for name in ALL:
        said = "has a plugin, which is not yet known to load" if name in ("opencode", "pi") else "its hook reaches"
        assert f"ok {name} {said}" in found
        assert f"{name} its hook has never fired" in found
    assert box.status()["sessions"] == []
    box.session()
    box.kill()
    box.start()
    assert "claude-code its hook has never fired" not in findings(0)
    settings = box.user / ".claude/settings.json"
    content = json.loads(settings.read_text())
    del content["hooks"]["UserPromptSubmit"]
    settings.write_text(json.dumps(content))
    box.write(box.home / "bin/hook", "#!/bin/sh\nexec /no/such/python\n")
    found = findings(1)
    assert "fault installation is outdated" in found
    assert "fault codex its hook entry does not reach the daemon; run `livectx install codex`" in found
    box.run("install", "claude-code", "--no-service")
    findings(0)


def test_doctor_checks_the_mcp_entries_and_the_switches_that_turn_hooks_off(box):
    def findings(status):
        return "\n".join(" ".join(finding.values()) for finding in box.json("doctor", status=status))

    def change(name, **settings):
        path = box.user / name
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    box.run("install", *ALL, "--no-service")
    box.start()
    found = findings(0)
    assert all(f"ok {name} its MCP server is in" in found for name in ALL)
    change(".claude.json", mcpServers={})
    change(".cursor/mcp.json", mcpServers={"livectx": {"command": "/elsewhere/bin/livectx"}})
    change(".copilot/mcp-config.json", mcpServers={"livectx": {"command": "mine"}})
    change(".claude/settings.json", disableAllHooks=True)
    change(".gemini/settings.json", hooksConfig={"enabled": False})
    box.write(box.user / ".codex/config.toml", "half = [")
    box.write(box.home / "bin/livectx", "#!/bin/sh\nexec /no/such/python\n")
    found = findings(1)
    for expected in (
        "warning claude-code .* lacks the MCP server",
        "fault cursor .* is for another home",
        "ok copilot .* is your own",
        "fault codex .*config.toml cannot be parsed",
        "fault opencode .* does not start",
        "fault claude-code `disableAllHooks`",
        "fault gemini-cli `hooksConfig.enabled`",
    ):
        assert re.search(expected, found), expected
    box.run("install", "claude-code", "cursor", "--no-service")
    found = findings(1)
    assert all(f"ok {name} its MCP server is in" in found for name in ("claude-code", "cursor", "opencode"))


@pytest.mark.parametrize(("line", "expected"), [("livectx rol", "rollback"), ("livectx install gem", "gemini-cli")])
def test_completion_in_bash(box, line, expected):
    script = f"""eval "$(livectx completion bash)"; COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}
        _livectx_completion livectx; echo "${{COMPREPLY[@]}}" """
    env = box.env | {"PATH": f"{BIN}:{box.env['PATH']}"}
    done = subprocess.run([needs.program("bash"), "-c", script], env=env, capture_output=True, text=True)
    assert shlex.split(done.stdout) == [expected]
