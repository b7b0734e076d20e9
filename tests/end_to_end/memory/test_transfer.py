"""Importing and exporting the memory."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from glob import glob
from pathlib import Path

import psycopg
import pytest

from livectx.memory.database import Memory
from livectx.memory.transfer import dump
from support import needs
from support.broker import free_port
from support.tools import Tools

TABLES = ("timeline_projects", "timeline_threads", "timeline_thoughts", "timeline_thread_position", "timeline_context")
OLD = """
    CREATE TABLE topics (id INTEGER PRIMARY KEY, name TEXT, colour TEXT);
    CREATE TABLE {notes} (id INTEGER PRIMARY KEY, thread_id INT, parent_thought_id INT, body TEXT, mood TEXT);
    CREATE TABLE recipes (id INTEGER PRIMARY KEY, dish TEXT);
    CREATE TABLE unrelated (a INT);
    INSERT INTO topics VALUES (1, 'Tax', 'red');
    INSERT INTO {notes} VALUES (1, 1, 2, 'The child.', NULL), (2, 1, NULL, 'The parent.', 'calm');
    INSERT INTO recipes VALUES (1, 'Soup');
"""


def fill(tools):
    thread = tools.thread()
    tools.log(thread, "Prices are in €.", metadata={"tags": ["money"]})
    tools.log(thread, "Use cents.", "decision")
    tools.log(thread, "The token is ghp_" + "a1B2" * 9)
    tools.handoff(thread_id=thread, done=["Cart"])
    tools.set_context(key="db", value={"port": 1}, pinned=True)


def contents(tools, tables=TABLES):
    return {name: tools.rows(f"SELECT * FROM {name} ORDER BY 1") for name in tables}


def elsewhere(box):
    box.env["LIVECTX_HOME"] = str(box.root / "second")
    box.write(box.root / "second/config.yaml", "memory: {semantic: false}")
    return Tools(box)


@pytest.mark.parametrize("form", ["dump.json", "files/", "database"])
def test_a_round_trip_loses_nothing_and_a_second_import_adds_nothing(box, tools, form):
    fill(tools)
    tools.write(sql="CREATE TABLE mine (a TEXT, b INT, c BLOB, PRIMARY KEY (a, b))", classification="public")
    tools.write(sql="INSERT INTO mine VALUES ('é', 1, x'00'), ('gone', 2, 1.5)")
    tools.write(sql="DELETE FROM mine WHERE b = 2")
    source = box.home / "data/memory.db" if form == "database" else form
    if form != "database":
        box.run("memory", "export", form)
    second = elsewhere(box)
    assert box.json("memory", "import", source, "--dry-run")["added"]["timeline_thoughts"] == 4
    assert second.stats()["row_counts"]["timeline_thoughts"] == 0
    assert "Importing" in box.run("memory", "import", source).stderr
    tables = TABLES if form == "files/" else (*TABLES, "mine")
    assert contents(second, tables) == contents(tools, tables)
    assert form == "files/" or second.stats()["checksum"] == tools.stats()["checksum"]
    assert second.found("prices", tags=["money"]) == ["Prices are in €."]
    assert (
        second.write(sql="UPDATE timeline_thoughts SET content = 'x' WHERE content LIKE '%ghp_%'")["classification"]
        == "local"
    )
    assert not any(box.json("memory", "import", source)["added"].values())
    box.run("memory", "check")


@pytest.mark.each_python
def test_json_files_as_people_write_them(box, tools):
    sessions = [{"id": 1, "name": "Tax", "thoughts": [{"content": "One.", "mood": "calm"}, {"content": "Two."}]}]
    box.write("in/Sessions.JSON", "\ufeff" + json.dumps(sessions, indent=1).replace("\n", "\r\n"))
    box.write(
        "in/decisions.json", json.dumps({"decisions": [{"content": "Linked.", "thread_id": 1}, {"content": "Loose."}]})
    )
    box.write("in/context.json", json.dumps([{"key": "db", "value": {"port": None}, "pinned": True, "label": None}]))
    box.run("memory", "import", "in")
    joined = """SELECT h.content, t.name, p.content AS parent, h.metadata FROM timeline_thoughts h
        JOIN timeline_threads t ON t.id = h.thread_id
        LEFT JOIN timeline_thoughts p ON p.id = h.parent_thought_id ORDER BY 1"""
    assert [tuple(row.values()) for row in tools.rows(joined)] == [
        ("Linked.", "Tax", None, None),
        ("Loose.", "Imported decisions", None, None),
        ("One.", "Tax", None, '{"mood":"calm"}'),
        ("Two.", "Tax", "One.", None),
    ]
    assert tools.whereami()["pinned_context"][0]["value"] == {"port": None}
    assert not any(box.json("memory", "import", "in")["added"].values())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"key": "a", "value": 1}, {"value": 2}]', "$.context[1]: 'key' is a required"),
        ('[{"key": "a", "value": 1}, {"key": "b", "value": "' + "x" * 300_000 + '"}]', "256 KB"),
        ('{"format": 2, "context": []}', "upgrade livectx"),
        ('{"kind": "livectx memory", "format": 1, "versions": [1]}', "damaged dump"),
        ('[{"key": ', "not valid JSON"),
        ('[{"key": "a", "value": 1, "_class": 1}]', "no class"),
        ('[{"key": "a", "value": "\\ud800"}]', "nothing was imported"),
        ('{"sessions": [{"name": "a", "thoughts": [{"content": "b", "thread_id": []}]}]}', "thread_id"),
        (b"\xff\xfe", "UTF-8"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_and_nothing_is_imported(box, content, message):
    assert message in box.run("memory", "import", box.write("context.json", content), status=1).stderr
    assert Memory(box.home / "data/memory.db").query("SELECT * FROM timeline_context") == []


@pytest.fixture
def postgres():
    folders = glob("/usr/lib/postgresql/*/bin") or [Path(needs.program("initdb")).parent]
    as_user = ["runuser", "-u", "postgres", "--"] if os.getuid() == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            shutil.chown(folder, "postgres")

        def run(program, *arguments):
            command = [*as_user, Path(folders[0], program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "-A", "trust", "-U", "test", "--no-sync")
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        yield f"postgresql://test:hunter2@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_another_database_with_a_mapping_keeps_its_references(box, tools, request, kind):
    if kind == "sqlite":
        source, notes = box.root / "old #1?.db", "timeline_thoughts"
        with closing(sqlite3.connect(source)) as database:
            database.executescript(OLD.format(notes=notes))
    else:
        source, notes = request.getfixturevalue("postgres"), "timeline.thoughts"
        with psycopg.connect(source) as database:
            database.execute("CREATE SCHEMA timeline;" + OLD.format(notes=notes))
            database.execute(f"ALTER TABLE {notes} ADD created_at timestamptz DEFAULT '2020-01-01 12:00+02'")
            database.execute(f'ALTER TABLE {notes} ADD metadata jsonb DEFAULT \'{{"tags": ["old"]}}\'')
        assert "hunter2" not in box.run("memory", "import", source + "-missing", status=1).stderr
    assert "has no `content`" in box.run("memory", "import", source, status=1).stderr
    mapping = ["--map", "topics=timeline_threads", "--map", f"{notes}.body=content", "--map", "recipes=food_recipes"]
    report = box.json("memory", "import", source, *mapping)
    assert report["read"] == report["added"] == {"timeline_threads": 1, "timeline_thoughts": 2, "food_recipes": 1}
    assert all(word in " ".join(report["notes"]) for word in ("colour", "unrelated"))
    joined = """SELECT h.content, p.content AS parent, t.name, p.metadata ->> 'mood' FROM timeline_thoughts h
        JOIN timeline_thoughts p ON p.id = h.parent_thought_id JOIN timeline_threads t ON t.id = h.thread_id"""
    assert [tuple(row.values()) for row in tools.rows(joined)] == [("The child.", "The parent.", "Tax", "calm")]
    assert kind == "sqlite" or len(tools.found("child", tags=["old"], until="2020-01-01T10:00:00")) == 1
    assert not any(box.json("memory", "import", source, *mapping)["added"].values())
    assert box.json("memory", "check") == {"ok": True, "faults": [], "warnings": []}


def test_a_copy_takes_a_new_id_so_that_two_edits_conflict_until_resolved(box, tools):
    tools.set_context(key="db", value={"port": 1})
    (box.root / "second/data").mkdir(parents=True)
    with closing(sqlite3.connect(box.home / "data/memory.db")) as database:
        database.execute("VACUUM INTO ?", (str(box.root / "second/data/memory.db"),))
    second = elsewhere(box)
    tools.set_context(key="db", value={"port": 2})
    second.set_context(key="db", value={"port": 3})
    box.run("memory", "import", box.home / "data/memory.db")
    (conflict,) = box.json("memory", "conflicts")
    assert [value["value"] for value in conflict["values"]] == [{"port": 3}, {"port": 2}]
    assert second.whereami()["conflicts"][0]["key"] == "db"
    box.run("memory", "resolve", "db", "--keep", "3", status=1)
    box.run("memory", "resolve", "db", "--keep", "2")
    box.run("memory", "import", box.home / "data/memory.db")
    assert (box.json("memory", "conflicts"), second.get_context(key="db")["value"]) == ([], {"port": 2})


def test_a_row_that_turns_local_is_deleted_elsewhere_and_never_overwritten(box, tools):
    tools.set_context(key="db", value={"port": 1})
    second = elsewhere(box)
    box.run("memory", "import", box.home / "data/memory.db")
    second.write(sql="UPDATE timeline_context SET label = 'mine'", classification="local")
    versions = dump.make_dump(Memory(box.root / "second/data/memory.db"))["versions"]
    assert [content for table, _, content, *_ in versions if table == "timeline_context"] == [None]
    tools.set_context(key="db", value={"port": 2})
    box.run("memory", "import", box.home / "data/memory.db")
    assert second.get_context(key="db")["value"] == {"port": 1}


def test_rows_whose_ids_overlap_all_arrive_with_their_own_parents(box, tools):
    def session(name):
        thoughts = [{"id": 1, "content": f"{name} one"}, {"id": 2, "parent_thought_id": 1, "content": f"{name} two"}]
        return {"name": name, "thoughts": thoughts}

    box.write("in/sessions.json", json.dumps([session("a"), session("b")]))
    box.write("in/decisions.json", json.dumps([{"id": 1, "content": "decided"}]))
    assert box.json("memory", "import", "in")["added"]["timeline_thoughts"] == 5
    joined = """SELECT h.content || ', ' || p.content AS pair FROM timeline_thoughts h
        JOIN timeline_thoughts p ON p.id = h.parent_thought_id ORDER BY 1"""
    assert [row["pair"] for row in tools.rows(joined)] == ["a two, a one", "b two, b one"]


def test_rows_from_plain_sql_go_round_the_json_files_unchanged(box, tools):
    tools.write(sql="INSERT INTO timeline_threads (id, name) VALUES (7, 'Plain')")
    tools.write(sql="INSERT INTO timeline_context (key, value) VALUES ('a', 'plain text'), ('b', NULL), ('c', '{ }')")
    box.run("memory", "export", "out/")
    assert not any(box.json("memory", "import", "out")["added"].values())
    second = elsewhere(box)
    box.run("memory", "import", "out")
    assert contents(second) == contents(tools)


def test_an_export_that_fails_replaces_none_of_the_files(box):
    old = box.write("out/sessions.json", "")
    (box.project / "out/context.json").mkdir()
    assert "nothing was exported" in box.run("memory", "export", "out/", status=1).stderr
    assert (old.read_text(), sorted(os.listdir(old.parent))) == ("", ["context.json", "sessions.json"])


@pytest.mark.parametrize(("target", "path"), [("a.json", "a.json"), ("out/", "out/context.json")])
def test_an_export_replaces_only_an_empty_file_or_an_earlier_export(box, target, path):
    for text in ('{"name": "shop"}', "# Rules", '[{"key": "db", "value": 1}]'):
        own = box.write(path, text)
        assert "is not an earlier export" in box.run("memory", "export", target, status=1).stderr
        assert own.read_text() == text
    box.write(path, "")
    box.run("memory", "export", target)
    box.run("memory", "add", "Use cents.")
    box.run("memory", "export", target)
    assert "Use cents." in (box.project / path.replace("context", "decisions")).read_text()


def test_one_file_may_hold_several_lists(box):
    box.write("all.json", json.dumps({"sessions": [{"name": "Tax"}], "context": [{"key": "db", "value": 1}]}))
    assert box.json("memory", "import", "all.json")["added"] == {"timeline_threads": 1, "timeline_context": 1}


def test_a_time_with_an_offset_is_stored_in_utc(box):
    box.write("context.json", json.dumps([{"key": "a", "value": 1, "created_at": "2026-01-02T03:00:00+05:30"}]))
    box.run("memory", "import", "context.json")
    with closing(sqlite3.connect(box.home / "data/memory.db")) as stored:
        assert stored.execute("SELECT created_at FROM timeline_context").fetchall() == [("2026-01-01T21:30:00.000Z",)]


def test_thoughts_without_ids_get_those_of_the_first_release_so_that_none_is_imported_twice(box, tools):
    box.write("sessions.json", json.dumps([{"name": "s", "thoughts": [{"content": "a"}, {"content": "b"}]}]))
    box.run("memory", "import", "sessions.json")
    assert tools.rows("SELECT id, parent_thought_id AS parent FROM timeline_thoughts ORDER BY content") == [
        {"id": 2204859820489791, "parent": None},
        {"id": 5189159549033670, "parent": 2204859820489791},
    ]
