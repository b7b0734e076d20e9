"""Control characters in a file's name are shown, and never reach a terminal as they are."""

import subprocess

from support.waiting import until

NAME = "a\x1b]0;title\x07\x9b2J\rb\nforged"
SHOWN = r"a\x1b]0;title\x07\x9b2J\rb\nforged"


def has_controls(text):
    return any(mark in text for mark in ("\x1b", "\x07", "\x9b", "\nforged"))


def test_the_log_and_the_daemons_own_output(box):
    box.project = box.root / NAME
    box.write(f".livectx/rules/{NAME}.md", b"\xff")
    box.daemon = box.spawn("run", box.project, stderr=subprocess.PIPE, text=True)
    log = box.home / "data/logs/livectx.log"
    until(lambda: log.exists() and "is not UTF-8" in log.read_text())
    box.stop()
    for text in (log.read_text(), box.daemon.stderr.read()):
        assert f"{SHOWN}.md" in text
        assert not has_controls(text)


def test_the_commands_that_report(box):
    box.project = box.root / NAME
    box.write(f".livectx/rules/{NAME}.md", "A rule.")
    box.write(f".livectx/rules/bad-{NAME}.md", b"\xff")
    session = box.start().session()
    box.write(f".livectx/rules/{NAME}.md", "Another rule.")
    for command in ("status", "show", f"show --session {session.id}", "history", "refresh-now --force", "pause", "off"):
        printed = box.run(*command.split()).stdout
        assert SHOWN in printed, command
        assert not has_controls(printed), command
    refusal = box.run("history", status=1).stderr
    assert SHOWN in refusal
    assert not has_controls(refusal)
