"""`memory repair`, and reading rows from the pages of a file."""

import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livectx.memory import inspection, pages, sql
from livectx.memory.database import Memory
from livectx.memory.repair import repair
from livectx.memory.transfer.dump import make_dump
from livectx.memory.versions import Version, encode

pytestmark = pytest.mark.each_python

PAGE = 4096
THOUGHTS = {f"Thought {number} {'long ' * 2000 * (number % 50 == 0)}" for number in range(300)}
LOCAL = "Stays on this machine."


@pytest.fixture(scope="module")
def sound():
    """A memory with thoughts, a local one, a deleted one, one from another node, and tables of the user's."""
    with tempfile.TemporaryDirectory() as folder:
        with closing(Memory(Path(folder, "memory.db"))) as memory:
            with memory.writing() as writer:
                for number, content in enumerate(sorted(THOUGHTS), 10):
                    writer.put("timeline_thoughts", {"id": number, "content": content})
                row = writer.put("timeline_thoughts", {"id": 1, "content": "Forgotten."})
                writer.settle()
                content = encode(row | {"id": 2, "content": "From afar."})
                far = Version("timeline_thoughts", "[2]", content, "public", {"far": 1}, row["created_at"], "far")
                writer.merge(far, logged=True)
            sql.write(memory, "DELETE FROM timeline_thoughts WHERE id = 1", [], None)
            sql.write(memory, "INSERT INTO timeline_thoughts (id, content) VALUES (3, ?)", [LOCAL], "local")
            for name, klass in (("hosts", None), ("secrets", "local")):
                sql.write(memory, f"CREATE TABLE {name} (name TEXT PRIMARY KEY, data BLOB)", [], klass)
                sql.write(memory, f"INSERT INTO {name} VALUES ('nas', x'00ff')", [], None)
        return memory.path.read_bytes()


def overwritten(data, *numbers):
    """With noise in the pages of these numbers, which count from 1."""
    data = bytearray(data)
    for number in numbers:
        data[(number - 1) * PAGE : number * PAGE] = random.Random(number).randbytes(PAGE)
    return bytes(data)


def root_page(path, name):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()[0]


def contents(memory):
    return {row["content"] for row in memory.query("SELECT content FROM timeline_thoughts")}


def test_check_names_the_way_out_and_running_processes_carry_on_after_it(box, tools):
    path = box.home / "data/memory.db"
    tools.log(thread := tools.thread(), "Store money as cents.", "decision")
    box.start()
    with path.open("r+b") as file:
        file.write(b"not a database" * 5)
    damaged = path.read_bytes()
    said = box.run("memory", "check", status=1)
    assert ("livectx memory repair" in said.stdout, "memory check" in said.stdout + said.stderr) == (True, False)
    assert box.json("memory", "check", status=1)["faults"] == ["structure: file is not a database"]
    assert "livectx memory repair" in box.run("recall", "money", status=1).stderr
    said = box.run("memory", "repair").stdout
    (kept,) = path.parent.glob("memory.db.damaged-*")
    assert (kept.read_bytes(), str(kept) in said) == (damaged, True)
    tools.log(thread, "Round money once.")
    assert sorted(tools.found("money")) == ["Round money once.", "Store money as cents."]
    assert "Store money as cents." in box.session().opening
    box.run("memory", "check")
    assert "nothing was changed" in box.run("memory", "repair").stdout
    assert list(path.parent.glob("memory.db.damaged-*")) == [kept]


@pytest.mark.parametrize("name", ["_lx_versions", "_lx_versions_by_row", "_lx_text_data", "_lx_local", "hosts"])
def test_damage_to_one_table_loses_no_row_and_changes_no_version(tmp_path, sound, name):
    (path := tmp_path / "memory.db").write_bytes(sound)
    with closing(Memory(path)) as memory:
        before = make_dump(memory)
    path.write_bytes(overwritten(sound, root_page(path, name)))
    with closing(Memory(path)) as memory:
        assert repair(memory).row_counts == {"timeline_thoughts": 302, "hosts": 1, "secrets": 1}
        after = make_dump(memory)
        assert all(sorted(map(repr, after[part])) == sorted(map(repr, before[part])) for part in ("versions", "local"))
        assert memory.query("SELECT key FROM _lx_versions WHERE remote") == [{"key": "[2]"}]


def test_without_its_schema_every_row_that_has_a_version_is_salvaged(tmp_path, sound):
    (path := tmp_path / "memory.db").write_bytes(overwritten(sound, 1))
    with closing(Memory(path)) as memory:
        assert repair(memory).local_rows_in_doubt
        assert contents(memory) == {*THOUGHTS, "From afar."}
        assert memory.query("SELECT data FROM hosts") == [{"data": b"\0\xff"}]


def test_rows_whose_versions_are_lost_stay_out_of_backups_and_other_programs_edits_are_kept(tmp_path, sound):
    (path := tmp_path / "memory.db").write_bytes(sound)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM _lx_versions WHERE key = '[10]'")
        connection.execute("UPDATE timeline_thoughts SET content = 'Edited.' WHERE id = 11")
    with closing(Memory(path)) as memory:
        assert repair(memory).row_counts["timeline_thoughts"] == 302
        assert "Edited." in contents(memory)
        assert memory.query("SELECT class FROM _lx_versions WHERE key = '[10]'") == [{"class": "internal"}]


@pytest.mark.parametrize("seed", range(24))
def test_any_damage_ends_in_a_sound_memory_in_which_no_local_row_has_widened(tmp_path, sound, seed):
    chance, count = random.Random(seed), len(sound) // PAGE
    if seed % 3 == 0:
        damaged = sound[: chance.randrange(1, len(sound))]
    elif seed % 3 == 1:
        damaged = overwritten(sound, *chance.sample(range(1, count + 1), 10))
    else:
        damaged = bytearray(sound)
        for _ in range(60):
            damaged[chance.randrange(len(sound))] = chance.randrange(256)
    (path := tmp_path / "memory.db").write_bytes(damaged)
    with closing(Memory(path)) as memory:
        assert repair(memory).kept_as.read_bytes() == damaged
        assert inspection.check(memory)[0] == []
        assert not memory.query("SELECT 1 FROM _lx_versions WHERE tbl = 'secrets' OR instr(content, ?)", LOCAL)
        if seed % 3:
            assert len(contents(memory) & THOUGHTS) > 0.8 * len(THOUGHTS)


def test_a_newer_memory_is_not_repaired(box, sound):
    path = box.write(box.home / "data/memory.db", sound)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "upgrade livectx" in box.run("memory", "repair", status=1).stderr
    assert path.read_bytes() == before


VALUES = (
    st.none()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.binary()
    | st.builds(str.__mul__, st.text(max_size=3), st.integers(0, 5000))
)


@settings(max_examples=60)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=8))
def test_the_pages_give_the_rows_that_sqlite_stored(rows):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("PRAGMA secure_delete = ON; CREATE TABLE t (a, b)")
        connection.executemany("INSERT INTO t VALUES (?, ?)", rows)
        found = [tuple(row) for row in pages.rows_in(connection.serialize())]
    assert sorted(map(repr, found)) == sorted(map(repr, rows))
