"""`memory.db` is deleted or replaced while processes have it open."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError
from support.tools import Tools
from support.waiting import until


@pytest.fixture
def path(box):
    return box.home / "data/memory.db"


def write(memory, contents):
    with memory.writing() as writer:
        for content in contents:
            writer.put("timeline_thoughts", {"content": content})


def thoughts(path):
    """As a process that starts now finds them."""
    with closing(Memory(path)) as memory:
        return sorted(row["content"] for row in memory.query("SELECT content FROM timeline_thoughts"))


def other_memory(box, contents):
    with closing(Memory(box.root / "other/memory.db")) as memory:
        write(memory, contents)
    return memory.path


def delete_with_log(path):
    for part in path.parent.glob("memory.db*"):
        part.unlink()


def many(word):
    return [f"{word} {number:03} {'filler ' * 100}" for number in range(200)]


@pytest.mark.parametrize("delete", [lambda p: p.unlink(), delete_with_log, lambda p: shutil.rmtree(p.parent)])
def test_after_a_deletion_every_server_writes_into_one_new_file(box, path, delete):
    one, two = Tools(box), Tools(box)
    one.log(one.thread(), "Earlier.")
    assert two.found("earlier") == ["Earlier."]
    delete(path)
    one.log(thread := one.thread(), "From one.")
    two.log(thread, "From two.")
    assert thoughts(path) == sorted(one.found("one two earlier")) == ["From one.", "From two."]
    box.run("memory", "check")


@pytest.mark.parametrize("put", [shutil.move, shutil.copy, shutil.copy2])
@pytest.mark.parametrize(("old", "new"), [(many("old"), ["new"]), (["old"], many("new")), (["old"], ["new"])])
def test_a_file_that_is_moved_or_copied_over_it_is_used_whole(box, path, tools, put, old, new):
    with closing(Memory(path)) as memory:
        write(memory, old)
        assert tools.found("old")
        put(other_memory(box, new), path)
        tools.log(tools.thread(), "over MCP")
        write(memory, ["through the library"])
    assert thoughts(path) == [*new, "over MCP", "through the library"]
    box.run("memory", "check")


def test_the_daemon_records_sessions_in_the_new_file_and_gives_its_notes(box, path, tools):
    tools.log(tools.thread(), "Earlier.", "decision")
    assert "Earlier." in box.start().session().opening
    until(lambda: tools.rows("SELECT 1 FROM infra_sessions"))
    path.unlink()
    tools.log(tools.thread(), "Later.", "decision")
    session = box.session()
    assert ("Earlier." in session.opening, "Later." in session.opening) == (False, True)
    assert until(lambda: tools.rows("SELECT session_id FROM infra_sessions")) == [{"session_id": session.id}]
    assert box.problems() == ""


def test_the_file_alone_holds_every_confirmed_write(box, path, tools):
    tools.log(tools.thread(), "Confirmed.")
    assert thoughts(path.rename(box.root / "moved.db")) == ["Confirmed."]


def test_a_write_during_which_the_file_is_replaced_is_not_confirmed(box, path):
    other = other_memory(box, ["new"])

    def contents():
        yield "into the old file"
        other.replace(path)

    with closing(Memory(path)) as memory:
        with pytest.raises(LivectxError, match="deleted or replaced"):
            write(memory, contents())
        write(memory, ["second attempt"])
    assert thoughts(path) == ["new", "second attempt"]


def test_a_log_that_still_holds_pages_is_kept_and_not_applied_to_the_new_file(box, path):
    with closing(Memory(path)) as memory:
        write(memory, ["first"])
        with memory.reading() as connection:
            connection.execute("SELECT * FROM timeline_thoughts").fetchall()
            write(memory, many("old"))
        other_memory(box, ["new"]).replace(path)
        box.run("memory", "check")
        assert memory.query("SELECT content FROM timeline_thoughts") == [{"content": "new"}]
    (kept,) = path.parent.glob("memory.db-wal.left-over-*")
    assert b"old 199" in kept.read_bytes()


@pytest.mark.parametrize("checkpoint", ["PASSIVE", "TRUNCATE"])
def test_another_programs_writes_are_no_replacement(box, path, tools, checkpoint):
    thread = tools.thread()
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        for number in range(3):
            other.execute("INSERT INTO timeline_thoughts (content) VALUES (?)", (f"other {number}",))
            other.execute(f"PRAGMA wal_checkpoint({checkpoint})").fetchall()
            tools.log(thread, f"own {number}")
        assert other.execute("SELECT count(*) FROM timeline_thoughts").fetchone() == (6,)
    box.run("memory", "check")


def test_a_newer_record_of_the_files_is_refused(box, path):
    box.write(path.with_suffix(".files.json"), '{"format": 2}')
    assert "upgrade livectx" in box.run("memory", "check", status=1).stderr
