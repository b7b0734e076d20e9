"""What a dump keeps, and what becomes of the times in an edited export."""

from contextlib import closing

import pytest

from livectx.memory import inspection, sql
from livectx.memory.database import Memory
from livectx.memory.projects import ProjectRef
from livectx.memory.transfer.import_export import export, import_source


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
