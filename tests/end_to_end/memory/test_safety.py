"""SQL that does not end, many writers, and writers that die."""

import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from livectx.memory import inspection, sql
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError
from support.tools import Tools
from support.waiting import until

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture
def memory(box):
    with closing(Memory(box.home / "data/memory.db")) as opened:
        sql.write(opened, "INSERT INTO infra_events (source) VALUES ('kept')", (), None)
        yield opened
        assert inspection.check(opened) == ([], [])
        assert opened.query("SELECT source FROM infra_events") == [{"source": "kept"}]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        (f"{ENDLESS} SELECT count(*) FROM n", "time limit of 5 s"),
        ("SELECT zeroblob(2000000)", "1 MB"),
        (f"{ENDLESS} SELECT hex(zeroblob(400000)) FROM n", "4 MB"),
        (f"{ENDLESS} INSERT INTO infra_events (source) SELECT i FROM n LIMIT 100000", "20,000 rows"),
        (f"{ENDLESS} INSERT INTO infra_events (data) SELECT zeroblob(200000) FROM n LIMIT 1000", "64 MB"),
    ],
)
@pytest.mark.each_python
def test_runaway_sql_is_stopped_with_the_reason(memory, statement, reason):
    with pytest.raises(LivectxError, match=reason):
        sql.write(memory, statement, (), None) if "INSERT" in statement else sql.query(memory, statement, (), 100)


def test_sixteen_processes_write_at_once_from_the_very_start(box):
    def work(number):
        tools = Tools(box)
        barrier.wait()
        own = tools.thread(f"Thread {number}")
        shared.setdefault("thread", own)
        return [tools.log(shared["thread"], f"Thought {number} {n}") for n in range(20)]

    barrier, shared = threading.Barrier(16), {}
    with ThreadPoolExecutor(16) as pool:
        written = [thought for own in pool.map(work, range(16)) for thought in own]
    parents = {
        row["id"]: row["p"] for row in Tools(box).rows("SELECT id, parent_thought_id AS p FROM timeline_thoughts")
    }
    assert (sorted(parents), len(set(parents.values()))) == (sorted(written), 320)
    box.run("memory", "check")


def test_a_killed_writer_leaves_every_acknowledged_write(box):
    acknowledged, chance = [], random.Random(4)

    def write(tools, thread):
        with suppress(ValueError, OSError):
            while True:
                acknowledged.append(tools.log(thread, "word " * 20_000))

    for _ in range(4):
        tools, enough = Tools(box), len(acknowledged) + chance.randint(1, 9)
        writer = threading.Thread(target=write, args=(tools, tools.thread()))
        writer.start()
        until(lambda enough=enough: len(acknowledged) >= enough)
        tools.process.kill()
        writer.join()
    assert {row["id"] for row in Tools(box).rows("SELECT id FROM timeline_thoughts")} >= set(acknowledged)
    box.run("memory", "check")


def test_reads_and_hooks_work_during_a_long_write(box, tools):
    tools.log(tools.thread(), "Already here.", "decision")
    box.start()
    with closing(Memory(box.home / "data/memory.db")) as memory, memory.writing() as writer:
        writer.put("timeline_thoughts", {"content": "Already coming."})
        assert Tools(box).found("already") == ["Already here."]
        assert "Already here." in box.session().opening


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("UPDATE timeline_thoughts SET content = 'Other.'", "changed outside livectx"),
        ("UPDATE _lx_versions SET time = '2000'", "checksum"),
        ("DELETE FROM _lx_text", "index"),
        ("DROP INDEX _lx_notes_by_time", "_lx_notes_by_time is missing"),
        ("PRAGMA user_version = 99", "upgrade livectx"),
    ],
)
def test_check_finds_damage(box, tools, damage, fault):
    tools.log(tools.thread(), "A thought.")
    box.run("memory", "check")
    with closing(sqlite3.connect(box.home / "data/memory.db", isolation_level=None)) as database:
        database.execute(damage)
    done = box.run("memory", "check", status=1)
    assert fault in done.stdout + done.stderr


def test_a_damaged_memory_is_kept_and_does_not_stop_rules(box):
    path = box.write(box.home / "data/memory.db", "not a database" * 100)
    box.write(".livectx/rules/a.md", "A rule.")
    assert "A rule." in box.start().session().opening
    assert "memory: cannot be read" in box.problems()
    assert path.read_text() == "not a database" * 100
