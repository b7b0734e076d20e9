"""The daemon and its commands on a simulated macOS."""

import json
import os
import sys

import pytest

from support.managers import hide_service_managers
from support.sandbox import ScriptedSession
from support.waiting import until

RECORD_WATCHES = """
import watchfiles

def watch(*folders, real=watchfiles.watch, **options):
    with open(os.environ["HOME"] + "/../watches", "a") as file:
        print(*folders, options["recursive"], file=file)
    return real(*folders, **options)

watchfiles.watch = watch
"""

REFUSE_DOCUMENTS = """
import errno

def refusing(real):
    def call(path=".", *arguments, **options):
        if "/Documents/" in str(path):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), path)
        return real(path, *arguments, **options)
    return call

for name in {calls}:
    setattr(os, name, refusing(getattr(os, name)))
"""


def test_the_daemon_keeps_its_node_name_and_sees_each_kind_of_edit_with_one_watch(box, simulate):
    simulate("macos", RECORD_WATCHES)
    projects = [{"path": str(box.project), "output": "out.md"}, str(box.user)]
    box.configure(projects=projects, node=None)
    output = box.project / "out.md"
    assert box.start().status()["node"] == "desk.local"
    stored = json.loads((box.home / "data/node.json").read_text())
    assert stored == {"format": 1, "node": "desk.local", "machine": "first"}
    for path in (".livectx/rules/a.md", "new/inner/CLAUDE.md", box.home / "rules/own.md", box.root / "CLAUDE.md"):
        box.write(path, text := f"Follow {os.path.dirname(path)}.")
        until(lambda text=text: output.exists() and text in output.read_text())
    box.configure(projects=projects, node="renamed")
    until(lambda: box.status()["node"] == "renamed")
    assert (box.root / "watches").read_text() == f"{box.project} True\n"
    assert box.problems() == ""


@pytest.mark.parametrize("calls", [("open", "scandir"), ("open", "scandir", "stat", "lstat")])
def test_a_protected_folder_is_named_with_its_cure_at_the_hook_in_status_and_by_doctor(box, simulate, calls):
    simulate("macos", REFUSE_DOCUMENTS.format(calls=calls))
    hide_service_managers(box)
    project = box.write(box.user / "Documents/shop/CLAUDE.md", "Ask first.").parent
    box.write(project / ".livectx/rules/a.md", "Test first.")
    cure = f"give {os.path.realpath(sys.executable)} Full Disk Access"
    session = ScriptedSession(box.start(), cwd=project)
    assert session.send("SessionStart") == ""
    assert f"{project}: macOS does not let livectx read it" in session.receipt
    assert cure in session.receipt
    assert "livectx check" not in session.receipt
    assert (session.prompt(), session.receipt) == ("", None)
    assert cure in box.problems()
    (listed,) = box.status()["sessions"]
    assert listed["current"] is False
    (finding,) = [one for one in box.json("doctor", status=1) if one["subject"] == str(project)]
    assert finding["level"] == "fault"
    assert cure in finding["message"]
    assert "livectx check" not in finding["message"]


def test_a_wrong_configuration_exits_0_only_under_launchd_and_a_crash_never_does(box, simulate):
    under_launchd = "os.getppid = lambda: 1\n"
    box.configure(nod="desk")
    simulate("macos")
    box.run("run", status=2)
    simulate("macos", under_launchd)
    assert "`nod` is not a known key" in box.run("run", "--quiet", status=0).stderr
    box.configure()
    simulate("macos", under_launchd + "import asyncio\nasyncio.run = lambda work: work.close() or 1 / 0")
    assert box.spawn("run", "--quiet").wait(30) == 1
