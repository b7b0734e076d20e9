"""A settings file that cannot be edited costs only itself, and the user is told what to do by hand."""

import errno
import json
import os
import subprocess
import tomllib

import pytest

from livectx.cli.options import check_client
from livectx.core.clients import CLIENTS
from livectx.plumbing.atomic import write_atomically
from livectx.plumbing.home import Home
from livectx.setup import edits, hooks


def run(box, *arguments):
    """In a user namespace of its own, even root cannot write to a read-only folder."""
    wrapper = ["unshare", "--user"] if os.geteuid() == 0 else []
    process = box.spawn(*arguments, wrapper=wrapper, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


def test_the_other_files_are_edited_and_the_printed_text_completes_the_installation(box):
    real = box.write(box.root / "store/settings.json", "{}")
    (link := box.user / ".claude/settings.json").parent.mkdir()
    link.symlink_to(real)
    real.parent.chmod(0o555)
    config = box.write(box.user / ".codex/config.toml", 'mcp_servers = { other = { command = "x" } }\n')
    command = ("install", "claude", "codex", "gemini", "--no-service")
    foreseen = run(box, *command, "--dry-run")
    assert not (box.user / ".gemini").exists()
    status, errors = run(box, *command)
    assert (status, errors) == foreseen
    assert status == 1
    for name in (".claude.json", ".codex/hooks.json", ".gemini/settings.json"):
        assert "livectx" in (box.user / name).read_text()
    _, for_claude, for_codex = errors.strip().split("\n\n")
    assert for_claude.startswith(f"{link} is a link into the read-only folder {real.parent}.")
    assert for_codex.startswith(f"{config} has `mcp_servers` inside braces")

    real.write_text(for_claude.split("\n", 2)[2])
    config.write_text(config.read_text().replace("} }", f"}}, {for_codex.splitlines()[-1]} }}"))
    assert run(box, *command) == (0, "")

    status, errors = run(box, "uninstall")
    assert (status, errors.count("It is left as it is."), f"{link} is a link" in errors) == (1, 1, True)
    assert errors.splitlines()[-1] in real.read_text()
    assert list(tomllib.loads(config.read_text())["mcp_servers"]) == ["other"]
    assert not (box.user / ".gemini").exists()


def test_a_file_that_fails_only_when_it_is_written_is_left_and_can_be_restored_later(box, monkeypatch):
    settings, home, clients = box.user / ".claude/settings.json", Home(box.home), [CLIENTS["claude-code"]]
    edits.carry_out(lambda obstacles: hooks.plan_install(home, clients, obstacles))
    replace = edits.replace_if_unchanged

    def failing(path, before, after):
        if path == settings:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(path, before, after)

    with monkeypatch.context() as patch:
        patch.setattr(edits, "replace_if_unchanged", failing)
        (left,) = edits.carry_out(lambda obstacles: hooks.plan_uninstall(home, clients, obstacles)).left
    assert (left.path, left.obstacle) == (settings, "cannot be written (No space left on device)")
    assert ("hooks" in json.loads(settings.read_text()), (box.user / ".claude.json").exists()) == (True, False)
    edits.carry_out(lambda obstacles: hooks.plan_uninstall(home, clients, obstacles))
    assert not settings.parent.exists()


def test_a_failed_write_names_the_file_and_not_the_temporary_one(tmp_path):
    (path := tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError) as raised:
        write_atomically(path, b"")
    assert raised.value.filename == str(path)


def test_each_client_is_also_named_by_its_command():
    assert [check_client(client.installer.program) for client in CLIENTS.values()] == list(CLIENTS)
