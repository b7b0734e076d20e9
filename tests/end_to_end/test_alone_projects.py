"""Alone: a project that is stuck, gone, busy or cannot start costs only itself."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from support.sandbox import ScriptedSession
from support.stuck import Namespace
from support.texts import FILLER
from support.waiting import until


@pytest.fixture
def namespace(box):
    with closing(Namespace(box.root)) as namespace:
        yield namespace


@pytest.fixture
def remote(box):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    return box.write(box.root / "remote/.livectx/rules/a.md", "Ask first.").parents[2]


def projects(box):
    return {project["path"]: project for project in box.status()["projects"]}


def with_startup_code(box, code):
    box.env["PYTHONPATH"] = str(box.write(box.root / "site/sitecustomize.py", code).parent)


def test_a_stuck_project_holds_up_no_other_and_its_user_is_told_once(box, namespace, remote):
    box.start(wrapper=namespace.wrapper)
    here, there = box.session(), box.session(cwd=remote)
    namespace.block(remote)

    assert there.prompt() == ""
    assert f"{remote} is not answering" in there.receipt
    assert (there.prompt(), there.receipt) == ("", None)
    with box.http() as client, ThreadPoolExecutor(20) as pool:
        payloads = [ScriptedSession(box, remote).payload("SessionStart") for _ in range(100)]
        payloads += [there.payload("PostToolBatch")] * 100
        replies = list(pool.map(lambda payload: client.post("/v1/hooks/claude-code", json=payload), payloads))
    assert all("is not answering" in reply.json()["systemMessage"] for reply in replies[:100])
    assert psutil.Process(box.daemon.pid).num_threads() < 20

    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "Use spaces." in here.prompt(f"Why does {remote}/src/app.py hang, and @{remote}/a/b.md?")
    assert (here.tool(command=f"cd {remote}/src && cat a.py"), here.receipt) == ("", None)
    found = projects(box)
    assert found[str(box.project)]["problems"] == []
    assert "is not answering" in found[str(remote)]["problems"][0]
    assert {one["id"]: one["current"] for one in box.status()["sessions"]} == {here.id: True, there.id: False}
    status = box.spawn("status", wrapper=namespace.wrapper, stdout=subprocess.PIPE, text=True)
    assert "is not answering" in status.communicate(timeout=30)[0]
    assert "not answering" in box.run("history", "--project", remote, status=1).stderr
    with box.http() as client:
        outcomes = {event["project"]: event["success"] for event in client.post("/v1/refresh").json()}
    assert outcomes == {str(box.project): True, str(remote): False}

    box.write(remote / ".livectx/rules/a.md", "Ask twice.")
    namespace.release(remote)
    until(lambda: not box.problems())
    assert "Ask twice." in there.prompt()


def test_a_daemon_starts_reloads_and_stops_beside_a_configured_project_that_is_stuck(box, namespace, remote):
    settings = {"projects": [{"path": str(remote), "output": "context.md"}, str(box.project)]}
    box.configure(**settings)
    namespace.block(remote)
    session = box.start(wrapper=namespace.wrapper).session()
    box.reload(**settings, receipts=False)
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "Use spaces." in session.prompt()
    assert session.receipt is None
    assert f"{remote}: is not answering" in box.problems()

    namespace.release(remote)
    until((remote / "context.md").exists)
    namespace.block(remote)
    until(lambda: "is not answering" in box.problems())
    box.stop()


def test_a_session_that_reads_or_enters_a_stuck_folder_goes_on_in_its_own_project(box, namespace, remote):
    session = box.start(wrapper=namespace.wrapper).session()
    namespace.block(remote)
    session.tool("Write", file_path=f"{remote}/src/a.py", content="x")
    session.send("PostToolBatch", cwd=str(remote))
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "Use spaces." in session.prompt()
    assert projects(box)[str(box.project)]["problems"] == []


def test_a_stuck_project_can_be_excluded_and_nothing_of_it_is_then_read_or_written(box, namespace, remote):
    configured = [{"path": str(remote), "output": "context.md"}]
    box.configure(projects=configured)
    session = box.start(wrapper=namespace.wrapper).session(cwd=remote)
    namespace.block(remote)
    with box.http() as client:
        assert client.post("/v1/refresh", json={"force": True}).json()[0]["success"] is False
    session.prompt()
    box.reload(projects=configured, exclude=[f"{remote}/**"], allow_outside=[str(remote)])
    box.write(remote / ".livectx/rules/a.md", "Private.")
    namespace.release(remote)
    until(lambda: not box.problems())
    assert (session.prompt(), projects(box)) == ("", {})
    box.stop()
    assert b"Private." not in b"".join(map(Path.read_bytes, [remote / "context.md", *box.home.glob("data/state.db*")]))


def test_a_project_whose_start_fails_is_a_problem_and_is_tried_again(box, remote):
    fault = box.write(box.root / "fault", "")
    code = f"""
import os
listed = os.scandir
def scandir(path="."):
    if path == {str(remote)!r} and os.path.exists({str(fault)!r}):
        raise RuntimeError("a fault")
    return listed(path)
os.scandir = scandir
"""
    with_startup_code(box, code)
    box.configure(projects=[{"path": str(remote), "output": "context.md"}, str(box.project)])
    found = projects(box.start())
    assert found[str(remote)]["problems"] == ["starting: failed (RuntimeError), and is tried again; the log says why"]
    assert found[str(box.project)]["problems"] == []
    assert "Ask first." in box.session(cwd=remote).opening

    fault.unlink()
    until(lambda: not box.problems())
    assert "Ask first." in (remote / "context.md").read_text()
    (box.home / "data/logs/livectx.log").unlink()


def test_a_project_whose_folder_is_gone_is_no_problem_and_goes_with_its_last_session(box, remote):
    first, last = box.start().session(cwd=remote), box.session(cwd=remote)
    shutil.rmtree(remote)
    first.send("SessionEnd")
    assert projects(box)[str(remote)]["exists"] is False
    assert box.problems() == ""
    last.send("SessionEnd")
    until(lambda: not projects(box))


def test_a_project_goes_when_its_folder_does_after_its_last_session(box, remote):
    box.start().session(cwd=remote).send("SessionEnd")
    assert str(remote) in projects(box)
    shutil.rmtree(remote)
    until(lambda: not projects(box))


def test_a_configured_project_whose_folder_is_gone_is_a_problem(box, remote):
    box.start(remote)
    shutil.rmtree(remote)
    assert "does not exist" in box.problems()


def test_a_new_folder_in_one_project_has_no_other_walked_again(box, remote):
    listings = box.write(box.root / "listings", "")
    code = f"""
import sys
def note(event, arguments):
    if event == "os.scandir" and str(arguments[0]).startswith({str(remote)!r}):
        with open({str(listings)!r}, "a") as file:
            print(arguments[0], file=file)
sys.addaudithook(note)
"""
    with_startup_code(box, code)
    box.start(box.project, remote)

    def add_nested_file(name):
        with box.events() as events:
            box.write(f"{name}/inner/CLAUDE.md", "Nested.")
            assert until(lambda: events)[0]["changes_detected"] == [f"{name}/inner/CLAUDE.md"]

    add_nested_file("first")
    before = listings.read_text()
    add_nested_file("second")
    assert listings.read_text() == before != ""


def test_a_quiet_hook_checks_only_the_files_of_its_own_client(box):
    looked = box.root / "looked"
    code = f"""
import os
real, log = os.stat, {str(looked)!r}
def stat(path, **options):
    if os.access(log, os.F_OK):
        with open(log, "a") as file:
            print(path, file=file)
    return real(path, **options)
os.stat = stat
"""
    with_startup_code(box, code)
    box.write("CLAUDE.md", "Use tabs.")
    session = box.start().session()
    session.touch("src/deep/a.py")

    def checks_only_its_own():
        looked.write_text("")
        assert session.prompt() == ""
        names = {Path(line).name for line in looked.read_text().splitlines() if "/src/" not in line}
        others = {"GEMINI.md", "AGENTS.override.md", "copilot-instructions.md", "QWEN.md", "CLAUDE.MD"}
        return "CLAUDE.md" in names and not names & others

    # At first the watcher's own reads, of every client's files, may fall into the same moment.
    until(checks_only_its_own, 10)
    assert "/src/deep" not in looked.read_text()
