"""A full disk, a read-only home and a damaged state database: a clear message, recovery, and no memory lost."""

import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from driver import can_isolate
from support import needs
from support.sandbox import ScriptedSession
from support.texts import FILLER
from support.tools import ToolError, Tools
from support.waiting import until


class Volume:
    """A small file system on the home's `data`, for whatever is started with `wrapper`."""

    def __init__(self, box):
        can_isolate() or needs.lacking("no user namespace can be made")
        self.data = box.home / "data"
        self.data.mkdir()
        script = f"mount -t tmpfs -o size=4m none {self.data} && echo && exec cat"
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline()
        enter = [needs.program("nsenter"), "-t", str(self._holder.pid), "--user", "--mount", "--preserve-credentials"]
        self.wrapper = [*enter, f"--wdns={box.project}"]
        self.outside = Path(f"/proc/{self._holder.pid}/root{self.data}")

    def run(self, script):
        subprocess.run([*self.wrapper, "sh", "-c", script], check=True)

    def close(self):
        self._holder.communicate()


@pytest.fixture
def volume(box):
    with closing(Volume(box)) as volume:
        yield volume


def test_a_full_disk(box, volume):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    tools, session = Tools(box, wrapper=volume.wrapper), box.start(wrapper=volume.wrapper).session()
    tools.log(thread := tools.thread(), "Written before.")
    with box.events("problem") as events:
        volume.run(f"cat /dev/zero > {volume.data}/ballast 2> /dev/null; true")
        box.write("CLAUDE.md", "Use spaces." + FILLER)
        assert "Use spaces." in session.prompt()
        assert session.prompt() == ""
        until(lambda: any("disk is full" in event["message"] for event in events))
    assert "state.db: cannot be written" in box.problems()
    box.session()
    until(lambda: "memory: cannot be written" in box.problems())
    with pytest.raises(ToolError, match=r"disk is full.*free"):
        tools.log(thread, "Refused.")

    (volume.outside / "ballast").unlink()
    until(lambda: not box.problems())
    tools.log(thread, "Written after.")
    box.kill()
    box.start(wrapper=volume.wrapper)
    assert session.prompt() == ""
    assert len(box.json("history")) == 2
    assert sorted(tools.found("written refused")) == ["Written after.", "Written before."]
    assert "Traceback" not in (volume.outside / "logs/livectx.log").read_text()


def test_damage_on_a_full_disk(box, volume):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    session = box.start(wrapper=volume.wrapper).session()
    spoil = "PRAGMA writable_schema = ON; UPDATE sqlite_master SET rootpage = 9999; PRAGMA schema_version = 9999"
    script = f"import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript('{spoil}')"
    volume.run(f'{sys.executable} -c "{script}" {volume.data}/state.db; cat /dev/zero > {volume.data}/ballast; true')
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "Use spaces." in session.prompt()
    assert box.session().opening == ""
    assert "state.db: cannot be written" in box.problems()
    (volume.outside / "ballast").unlink()
    until(lambda: "cannot be written" not in box.problems())
    box.kill()
    box.start(wrapper=volume.wrapper)
    assert (session.prompt(), len(list(volume.outside.glob("state.db.damaged-*[0-9]")))) == ("", 1)


def test_without_a_record_the_rules_that_were_sent_are_withdrawn_and_sent_anew(box):
    gone, _ = box.write(".livectx/rules/a.md", "Ask first."), box.write(".livectx/rules/b.md", "Test first.")
    session, other = box.start().session(), ScriptedSession(box)
    session.transcript.write_text(json.dumps({"content": session.opening}) + "\n")
    box.stop()
    box.write(box.home / "data/state.db", b"not a database" * 100)
    gone.unlink()
    box.start()
    withdrawn, _, rest = (session.send("SessionStart.resume") + session.prompt()).partition("livectx sent earlier.")
    assert "Now withdrawn" in withdrawn
    assert "Test first." in rest
    assert session.prompt() == ""
    assert "withdrawn" not in other.prompt()


def test_a_read_only_home(box, volume):
    tools = Tools(box, wrapper=volume.wrapper)
    tools.log(thread := tools.thread(), "Written before.")
    tools.process.communicate()
    volume.run(f"mount -o remount,bind,ro {volume.data}")
    refused = box.spawn("run", wrapper=volume.wrapper, stderr=subprocess.PIPE, text=True)
    (message,) = refused.communicate()[1].splitlines()
    assert refused.returncode == 1
    assert "Read-only file system" in message
    assert str(volume.data) in message
    tools = Tools(box, wrapper=volume.wrapper)
    with pytest.raises(ToolError, match=r"can be written"):
        tools.log(thread, "Refused.")

    volume.run(f"mount -o remount,bind,rw {volume.data}")
    tools.log(thread, "Written after.")
    assert sorted(tools.found("written refused")) == ["Written after.", "Written before."]
    assert box.start(wrapper=volume.wrapper).problems() == ""


def scribble(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        # A commit by another connection makes the daemon read the file again.
        database.execute("REPLACE INTO counters VALUES ('other', 1)").connection.commit()
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(random.Random(1).randbytes(path.stat().st_size - 4096))


def spoiling(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(statement)

    return spoil


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize(
    "damage",
    [scribble, spoiling("DROP TABLE sessions"), spoiling("UPDATE versions SET entry = '{'; DELETE FROM runs")],
    ids=["bytes", "table", "rows"],
)
def test_a_damaged_state_database(box, tools, damage, running):
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    tools.log(tools.thread(), "Written before.")
    session = box.start().session()
    running or box.stop()
    damage(box.home / "data/state.db")
    running or box.start()
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    assert "Use spaces." in session.prompt()
    assert box.json("history") is not None
    assert re.search("state.db: (was damaged|had lost sessions|had rows that made no sense)", box.problems())
    assert bool(list(box.home.glob("data/state.db.damaged-*"))) == (damage is scribble)
    assert tools.found("written") == ["Written before."]
    if running:
        until(lambda: "is up to date again" in (box.home / "data/logs/livectx.log").read_text())
    box.kill()
    assert (box.start().problems(), session.prompt()) == ("", "")
    assert box.json("history")[0]["version"] == box.status()["projects"][0]["version"]
