"""A clock that jumps, and a laptop's sleep. Both move the wall clock and not the monotonic one."""

import json
import signal
from contextlib import closing

import pytest

from support.qdrant_server import StandIn
from support.texts import FILLER
from support.waiting import until

SHIFTED = """
import os, time
real = time.time
time.time = lambda: real() + 86400 * int(os.readlink({!r}))
"""


@pytest.fixture
def set_clock(box):
    """Moves `time.time` in the daemon by so many days."""
    link = box.root / "days"
    box.env["PYTHONPATH"] = str(box.write(box.root / "site/sitecustomize.py", SHIFTED.format(str(link))).parent)

    def set_clock(days):
        (box.root / "draft").symlink_to(str(days))
        (box.root / "draft").replace(link)

    set_clock(0)
    return set_clock


@pytest.mark.parametrize(("offset", "said"), [(-400, "the clock went back by"), (400, "jumped ahead")])
def test_a_clock_that_jumps(box, tools, set_clock, offset, said):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    managed = box.write(".livectx/rules/a.md", "Ask first.")
    tools.log(tools.thread(), "Written before.")
    session = box.start(box.project, "--output", "context.md").session()
    set_clock(offset)
    until(lambda: box.status()["last_clock_jump"])
    assert said in box.run("status").stdout
    for word in ("spaces", "dots"):
        box.write("CLAUDE.md", f"Use {word}." + FILLER)
        assert f"Use {word}." in session.prompt()
        assert session.prompt() == ""
        until(lambda word=word: f"Use {word}." in (box.project / "context.md").read_text())
    managed.unlink()
    assert "withdrawn: all of .livectx/rules/a.md" in session.prompt()
    assert len(box.json("history")) == 4
    assert (box.problems(), tools.found("written")) == ("", ["Written before."])


def test_a_sleep_of_two_days(box, broker, set_clock):
    with closing(StandIn()) as qdrant:
        box.configure(qdrant={"url": qdrant.url, "poll_interval_seconds": 3600}, mqtt={"url": broker.url})
        box.write(silent := box.root / "silent/CLAUDE.md", "Before.")
        session = box.start().session(cwd=silent.parent)
        box.stop()
        heard = broker.subscribe("livectx/desk/refresh")
        box.start(box.project)
        until(lambda: box.status()["mqtt"]["state"] == "connected")
        assert len(box.status()["projects"]) == 2
        box.daemon.send_signal(signal.SIGSTOP)
        set_clock(2)
        broker.stop()
        broker.start()
        qdrant.collections["rules"] = {1: {"label": "late", "content": "Added during the sleep."}}
        box.daemon.send_signal(signal.SIGCONT)
        until(lambda: any(json.loads(event)["changes_detected"] == ["qdrant:late"] for event in heard))
        assert "the machine slept" in box.run("status").stdout
        until(lambda: [project["path"] for project in box.status()["projects"]] == [str(box.project)])
        box.write(silent, "After.")
        answer = session.prompt()
        assert all(words in answer for words in ("Added during the sleep.", "After.", "withdrawn"))


def test_a_paused_project_stays_in_status_when_silent_ones_are_let_go(box, set_clock):
    (other := box.root / "other").mkdir()
    box.start().run("pause")
    box.run("history", cwd=other)
    assert len(box.status()["projects"]) == 2
    set_clock(2)
    until(lambda: str(other) not in [project["path"] for project in box.status()["projects"]])
    assert [project["state"] for project in box.status()["projects"]] == ["paused"]
