"""SQL from a model can neither leave its tables nor write through a query."""

from contextlib import closing

import pytest

from livectx.memory import inspection, sql
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError


@pytest.fixture
def memory(box):
    with closing(Memory(box.home / "data/memory.db")) as opened:
        sql.write(opened, "INSERT INTO infra_events (source) VALUES ('kept')", (), None)
        yield opened
        assert inspection.check(opened) == ([], [])
        assert opened.query("SELECT source FROM infra_events") == [{"source": "kept"}]


@pytest.mark.parametrize(
    "statement",
    [
        "ATTACH 'other.db' AS other",
        "/* SELECT */ DROP TABLE infra_events",
        "ALTER TABLE infra_events ADD COLUMN x",
        "VACUUM",
        "VACUUM INTO 'copy.db'",
        "CREATE TRIGGER t AFTER INSERT ON infra_events BEGIN SELECT 1; END",
        "CREATE VIEW v AS SELECT 1",
        "CREATE TEMP TABLE t (id INT PRIMARY KEY)",
        "CREATE VIRTUAL TABLE t USING fts5(a)",
        "CREATE TABLE t (a)",
        "CREATE TABLE t AS SELECT 1",
        "CREATE TABLE t (id INT PRIMARY KEY, a UNIQUE)",
        "CREATE TABLE _lx_mine (id INT PRIMARY KEY)",
        'CREATE TABLE "a\'b" (id INT PRIMARY KEY)',
        "CREATE UNIQUE INDEX u ON infra_events (source)",
        "CREATE INDEX i ON _lx_versions (key)",
        "PRAGMA writable_schema = ON",
        "PRAGMA user_version = 9",
        "COMMIT",
        "DELETE FROM _LX_versions",
        "UPDATE sqlite_master SET sql = ''",
        "WITH _lx_insert_x AS (SELECT * FROM _lx_versions) SELECT * FROM _lx_insert_x",
        "WITH _lx_insert_x AS (SELECT 1, 2) INSERT INTO _lx_dirty SELECT * FROM _lx_insert_x",
        "INSERT INTO infra_events (data) SELECT content FROM _lx_versions",
        "SELECT count(*) FROM _lx_text",
        "SELECT load_extension('x')",
        "SELECT 1; DELETE FROM infra_events",
    ],
)
def test_hostile_sql_is_refused(memory, statement, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LivectxError):
        sql.query(memory, statement, (), 10)
    with pytest.raises(LivectxError):
        sql.write(memory, statement, (), None)
    assert list(tmp_path.iterdir()) == []


def test_a_query_only_reads_even_after_the_same_statement_was_a_write(memory):
    statement = "WITH x AS (SELECT 1) DELETE FROM infra_events WHERE source = ? RETURNING id"
    sql.write(memory, statement, ["other"], None)
    with pytest.raises(LivectxError, match="only reads"):
        sql.query(memory, statement, ["kept"], 10)
    assert sql.query(memory, "SELECT value FROM json_each(?)", [[1, 2, 3]], 2) == {
        "rows": [{"value": 1}, {"value": 2}],
        "count": 2,
        "truncated": True,
    }
