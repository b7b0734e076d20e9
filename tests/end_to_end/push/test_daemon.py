"""The running daemon: its process, its configuration and its events."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from driver import can_isolate
from support import needs
from support.waiting import until

pytestmark = pytest.mark.new_interpreters


@pytest.mark.each_python
def test_a_refresh_writes_the_output_and_has_the_documented_shape(box):
    box.start(box.project, "--output", ".claude/context.md")
    follower = box.spawn("events", "--json", stdout=subprocess.PIPE)
    until(lambda: psutil.Process(follower.pid).net_connections("unix"))
    box.status()
    box.write("CLAUDE.md", "Secret words.")
    event = json.loads(follower.stdout.readline())
    assert "Secret words." in (box.project / ".claude/context.md").read_text()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", event.pop("time"))
    assert event.pop("execution_time_ms") >= 0
    assert event == {
        "type": "refresh",
        "id": 1,
        "node": "desk",
        "project": str(box.project),
        "success": True,
        "mode": "automatic",
        "triggers": ["on_file_change"],
        "changes_detected": ["CLAUDE.md"],
        "rules_updated": 1,
        "tokens_used": 4,
        "version": box.status()["projects"][0]["version"],
        "error": None,
        "metadata": {},
    }
    with box.http() as client:
        assert "livectx_refreshes_total 1.0" in client.get("/metrics").text
        assert {"/v1/status", "/v1/refresh", "/v1/events"} <= client.get("/openapi.json").json()["paths"].keys()
    box.stop()
    assert follower.wait(20) == 3


def test_refresh_now_and_its_signal(box):
    box.configure(refresh={"min_refresh_interval_seconds": 3600}, projects=[str(box.project)])
    box.start()
    with box.events() as events:
        assert box.json("refresh-now")[0]["metadata"] == {"skipped": True}
        (forced,) = box.json("refresh-now", "--force")
        assert "--force" in box.run("refresh-now", status=1).stderr
        box.daemon.send_signal(signal.SIGUSR1)
        until(lambda: len(events) == 2)
    assert events[0] == forced
    assert box.status()["stats"]["total_refreshes"] == 2


def test_a_change_while_the_daemon_was_dead_is_published_once(box):
    log = box.root / "log"
    box.configure(projects=[str(box.project)], callbacks=[{"command": ["tee", "-a", str(log)]}])
    box.start().kill()
    box.write("CLAUDE.md", "Meanwhile.")
    box.start()
    until(lambda: log.exists() and log.read_text())
    box.kill()
    box.start().run("refresh-now", "--force")
    until(lambda: log.read_text().count("\n") == 2)
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert [event["changes_detected"] for event in events] == [["CLAUDE.md"], []]
    assert events[0]["id"] < events[1]["id"]


def test_a_callback_that_hangs_or_is_missing_is_a_problem_and_holds_nothing_up(box):
    hanging = {"command": [sys.executable, "-c", "import time; time.sleep(600)"], "timeout_seconds": 0.2}
    box.configure(callbacks=[hanging, {"command": ["no-such-program"]}])
    box.start(box.project).run("refresh-now", "--force")
    until(lambda: "time limit of 0.2 s" in box.problems() and "no-such-program" in box.problems())
    assert psutil.Process(box.daemon.pid).children() == []


def test_the_configuration_is_reloaded_and_a_wrong_one_changes_nothing(box):
    box.start()
    box.configure(node="attic", projects=[{"path": str(box.project), "output": "out.md"}])
    until((box.project / "out.md").exists)
    with box.events("problem") as events:
        box.write(box.home / "config.yaml", "nodes: cellar")
        box.daemon.send_signal(signal.SIGHUP)
        assert "the nearest is `node`" in until(lambda: events)[0]["message"]
    assert box.status()["node"] == "attic"
    box.configure()
    until(lambda: box.status()["projects"] == [] and box.problems() == "")


def test_ten_daemons_started_at_once_leave_one(box):
    daemons = [box.spawn("run", "--quiet", stderr=subprocess.DEVNULL) for _ in range(10)]
    until(lambda: [daemon.poll() for daemon in daemons].count(1) == 9)
    (survivor,) = [daemon for daemon in daemons if daemon.poll() is None]
    assert str(survivor.pid) in box.run("start").stdout
    survivor.send_signal(signal.SIGINT)
    assert survivor.wait(20) == 0
    assert not (box.home / "livectx.sock").exists()


@pytest.mark.each_python
def test_start_and_stop_in_a_new_home(box):
    (box.home / "config.yaml").unlink()
    box.home.rmdir()
    starters = [box.spawn("start", stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert len({re.search(r"pid \d+", starter.stdout.read())[0] for starter in starters}) == 1
    assert [path.stat().st_mode & 0o777 for path in (box.home, box.home / "livectx.sock")] == [0o700, 0o600]
    assert psutil.Process(box.status()["pid"]).net_connections("inet") == []
    box.run("stop")
    assert box.json("status", status=3) == {"running": False}
    for command in ("stop", "sent", "events", "refresh-now"):
        assert "livectx start" in box.run(command, status=3).stderr


@pytest.mark.parametrize("name", ["state.db", "off.json", "qdrant-rules.json"])
def test_a_newer_format_is_refused_and_left_alone(box, name):
    path = box.write(box.home / "data" / name, "" if name == "state.db" else '{"format": 99}')
    if name == "state.db":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "upgrade livectx" in box.run("start", status=1).stderr
    assert path.read_bytes() == before


def watches(pid):
    found = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            found += path.read_text().count("inotify wd:")
    return found


def test_no_watch_is_spent_on_dependencies(box):
    if sys.platform != "linux":
        needs.lacking("watches are counted through Linux's /proc")
    for number in range(100):
        for folder in ("src", "node_modules", ".venv", "env", "src/target"):
            (box.project / folder / str(number)).mkdir(parents=True)
    box.write("env/pyvenv.cfg", "")
    box.start(box.project)
    with box.events() as events:
        box.write("src/7/CLAUDE.md", "Nested.")
        until(lambda: events)
    until(lambda: 100 < watches(box.daemon.pid) < 130)


def test_when_watches_run_out_it_polls_and_says_so(box):
    if not can_isolate():
        needs.lacking("the limit on watches is lowered in a user namespace, and none can be made")
    lowered = 'echo 2 > /proc/sys/user/max_inotify_watches && exec "$@"'
    box.start(box.project, wrapper=["unshare", "--user", "--map-root-user", "sh", "-c", lowered, "sh"])
    until(lambda: "watches have run out" in box.problems())
    with box.events() as events:
        box.write("src/CLAUDE.md", "Nested.")
        assert until(lambda: events)[0]["changes_detected"] == ["src/CLAUDE.md"]
