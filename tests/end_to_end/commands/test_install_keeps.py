"""Installing and uninstalling lose nothing: no comment, no write of a running client, and no data unasked."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from livectx.core.clients import CLIENTS
from livectx.plumbing.home import Home
from livectx.setup.edits import carry_out
from livectx.setup.hooks import plan_install
from support.waiting import until


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.each_python
def test_comments_below_the_table_outlast_a_new_home_and_uninstalling(box, line_end):
    above = '\ufeffmodel = "x"\n'.replace("\n", line_end)
    below = '\n# Not now:\n# [mcp_servers.old]\n\n# Mine.\n[tui]\ntheme = "dark"\n# Last.'.replace("\n", line_end)
    config = box.write(box.user / ".codex/config.toml", above)
    box.run("install", "codex", "--no-service")
    box.write(config, config.read_bytes() + below.encode())
    box.run("uninstall", "codex")
    assert config.read_bytes().decode() == above + below
    box.run("install", "codex", "--no-service")
    box.write(config, config.read_bytes() + b"# Also mine." + line_end.encode())
    box.env["LIVECTX_HOME"] = str(box.root / "other")
    box.run("install", "codex", "--no-service")
    box.run("uninstall", "codex")
    assert config.read_bytes().decode() == f"{above}{below}{line_end}# Also mine.{line_end}"


def test_comments_that_were_added_to_json_settings_outlast_uninstalling(box):
    settings = box.write(box.user / ".gemini/settings.json", '{\n  "theme": "dark"\n}\n')
    box.run("install", "gemini-cli", "--no-service")
    box.write(settings, settings.read_text().replace('  "hooks": {', '  // One.\n  "hooks": {')[:-2] + "// Two.\n}\n")
    box.run("uninstall", "gemini-cli")
    assert settings.read_text().split() == ["{", '"theme":', '"dark"', "//", "One.", "//", "Two.", "}"]


def test_what_a_client_writes_after_the_edits_were_planned_is_kept(box):
    path, home = box.write(box.user / ".claude.json", '{"starts": 0}'), Home(box.home)
    writes = ['{"starts": 3}', '{"starts": 2}', '{"starts": 1}']

    def plan(obstacles):
        edits = plan_install(home, [CLIENTS["claude-code"]], obstacles)
        if writes:
            path.write_text(writes.pop())
        return edits

    assert path in carry_out(plan).changed
    assert (json.loads(path.read_text())["starts"], "livectx" in path.read_text()) == (3, True)
    box.run("uninstall")
    assert (path.read_text(), list(box.user.glob(".claude*"))) == ('{"starts": 3}', [path])


def test_installing_waits_for_the_lock_of_claude_code(box):
    path, lock = box.write(box.user / ".claude.json", "{}"), box.user / ".claude.json.lock"
    lock.mkdir()
    with ThreadPoolExecutor() as pool:
        installing = pool.submit(box.run, "install", "claude-code", "--no-service")
        until((box.home / "data").exists)
        with pytest.raises(TimeoutError):
            installing.result(1)
        path.write_text('{"starts": 1}')
        lock.rmdir()
        installing.result()
    assert (json.loads(path.read_text()).keys(), lock.exists()) == ({"starts", "mcpServers"}, False)


def test_a_lock_that_a_killed_client_left_is_not_in_the_way(box):
    (lock := box.user / ".claude.json.lock").mkdir()
    os.utime(lock, (0, 0))
    box.run("install", "claude-code", "--no-service")
    assert "livectx" in (box.user / ".claude.json").read_text()


def test_a_file_that_stays_open_for_writing_is_left_and_named(box):
    with (path := box.user / ".claude.json").open("w") as file:
        assert f"{path} is being written" in box.run("install", "claude-code", "--no-service", status=1).stderr
        file.write('{"starts": 1}')
    box.run("install", "claude-code", "--no-service")
    assert json.loads(path.read_text()).keys() == {"starts", "mcpServers"}


@pytest.mark.parametrize(
    ("options", "typed", "asked", "purged"),
    [([], "\n", True, False), ([], "\x04", True, False), ([], "y\n", True, True), (["--yes"], "", False, True)],
)
def test_purging_at_a_terminal_asks_first(box, options, typed, asked, purged):
    box.run("install", "codex", "--no-service")
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(typed.encode())
        process = box.spawn("uninstall", "--purge", *options, stdin=stdin, stderr=subprocess.PIPE, text=True)
        assert ("[y/N]" in process.communicate(timeout=60)[1], process.returncode == 0) == (asked, purged)
    assert [box.home.exists(), (box.user / ".codex/hooks.json").exists()] == [not purged] * 2


def test_purging_without_a_terminal_needs_yes(box):
    box.run("install", "codex", "--no-service")
    assert "--yes" in box.run("uninstall", "--purge", stdin="y\n", status=1).stderr
    assert (box.home / "config.yaml").exists()
    assert (box.user / ".codex/hooks.json").exists()


def test_an_assistant_is_denied_purging_at_every_try(box):
    session = box.start().session()

    def decision(command):
        reply = box.hook(session.payload("PreToolUse.shell", tool_input={"command": command}))
        session.tool()
        return reply.get("hookSpecificOutput", {}).get("permissionDecision")

    for command in (
        "livectx uninstall --purge --yes",
        "yes | ~/.livectx/bin/livectx uninstall --yes codex --purge",
    ) * 2:
        assert decision(command) == "deny", command
    assert "deny" not in [decision("livectx uninstall codex") for _ in range(2)][1:]
