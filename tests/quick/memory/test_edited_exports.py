"""What a dump keeps, and what becomes of the times in an edited export."""

import json
from contextlib import closing

import pytest

from livectx.memory import inspection, sql
from livectx.memory.database import Memory
from livectx.memory.projects import ProjectRef
from livectx.memory.schema import BUILT_IN, THOUGHTS
from livectx.memory.transfer.import_export import export, import_source
from livectx.memory.transfer.json_files import make_files


@pytest.fixture
def memories(tmp_path):
    with closing(Memory(tmp_path / "one.db")) as one, closing(Memory(tmp_path / "two.db")) as two:
        yield one, two


def imported(memory, source):
    return import_source(memory, str(source), {}, ProjectRef(1, "shop"), lambda _: None, commit=True)


def add_thought(memory, time):
    sql.write(memory, "INSERT INTO timeline_thoughts (content, created_at) VALUES ('a', ?)", [time], None)


def test_a_dump_keeps_indexes_and_runs_no_other_statement(memories, tmp_path):
    (one, two), dump = memories, tmp_path / "dump.json"
    for statement in ("CREATE TABLE items (id INT PRIMARY KEY, name)", "create index by_name on items (name)"):
        sql.write(one, statement, (), None)
    add_thought(one, "2026-03-01T12:00:00+02:00")
    export(one, dump, as_files=False)
    assert imported(two, dump).notes == imported(two, dump).notes == []
    assert two.query("SELECT name FROM pragma_index_info('by_name')") == [{"name": "name"}]
    assert inspection.statistics(two)["checksum"] == inspection.statistics(one)["checksum"]
    dump.write_text(dump.read_text().replace('"indexes":{', '"indexes":{"x":"DELETE FROM timeline_thoughts",'))
    assert "The index x was not made" in imported(two, dump).notes[0]
    assert len(two.query("SELECT * FROM timeline_thoughts")) == 1


@pytest.mark.parametrize("as_files", [False, True])
def test_edited_times_go_to_utc(memories, tmp_path, as_files):
    (one, two), target = memories, tmp_path / "export"
    add_thought(one, "2026-01-01T00:00:00.000Z")
    for path in export(one, target, as_files=as_files):
        path.write_text(path.read_text().replace("2026-01-01T00:00:00.000Z", "2026-03-01T12:00:00+02:00"))
    imported(two, target)
    assert two.query("SELECT created_at FROM timeline_thoughts") == [{"created_at": "2026-03-01T10:00:00.000Z"}]
    assert inspection.check(two)[0] == []


def test_each_imported_row_gets_its_own_class_whatever_its_neighbours_have(memories, tmp_path):
    (memory, _), source = memories, tmp_path / "sessions.json"
    given = [None, "local", "local", None, "internal", "local", "internal", None, "local"]
    thoughts = [{"content": f"Note {number}.", "classification": klass} for number, klass in enumerate(given)]
    source.write_text(json.dumps([{"name": "Work", "thoughts": thoughts}]))
    imported(memory, source)
    (session,) = make_files(memory)["sessions"]["sessions"]
    usual = BUILT_IN[THOUGHTS].klass
    assert [one["classification"] for one in session["thoughts"]] == [klass or usual for klass in given]
