"""What is stored outside `state.db`, as literal JSON. A change that fails here would strand users' data."""

import json
import sqlite3
from contextlib import closing

from livectx.chat import Chats
from livectx.core.sources.followed import Fetched
from livectx.core.sources.qdrant.layouts import StoredRule
from livectx.core.sources.qdrant.snapshot import Snapshot
from livectx.memory import schema
from livectx.memory.versions import Version, version_to_columns
from livectx.plumbing.errors import Problem
from livectx.team.entries import pack, unpack
from livectx.team.roster import NodeReport, read_report, write_report


def test_the_qdrant_snapshot(tmp_path):
    rule = StoredRule(name="n", text="t", project="p", authority="absolute", priority=7, globs=("*.py",))
    snapshot = Snapshot("here", "s", {"rules": {"1": rule}}, (Problem(source="a", message="b"),))
    snapshot.save(file := tmp_path / "snapshot.json")
    assert file.read_text() == (
        '{"format": 1, "location": "here", "signature": "s", "problems": [["a", "b"]], "points": {"rules": {"1": '
        '{"name": "n", "text": "t", "project": "p", "authority": "absolute", "priority": 7, "globs": ["*.py"]}}}}'
    )
    assert Snapshot.load(file, "here") == snapshot


def test_the_copy_of_a_followed_repository(tmp_path):
    copy = Fetched(commit="c", texts={"a.md": "A"}, faults={"b.md": "B"})
    copy.save(file := tmp_path / "rules.json")
    assert file.read_text() == '{"format": 1, "commit": "c", "texts": {"a.md": "A"}, "faults": {"b.md": "B"}}'
    assert Fetched.load(file) == copy


async def test_a_chat_and_its_audit_log(tmp_path):
    async with Chats(path=(file := tmp_path / "chats.db"), clock=lambda: 5.0, count_tokens=lambda _: 9) as chats:
        await chats.add_message("admin", "a", "See app.py:3-4\n```python\npass\n```")
        action = await chats.propose_action("admin", "a", "pay", {"sum": 1})
        with closing(sqlite3.connect(file)) as connection:
            fields = {name: json.loads(value) for name, value in connection.execute("SELECT name, value FROM fields")}
            audit = connection.execute("SELECT entry FROM audit ORDER BY number").fetchone()[0]
        chat, entry = await chats.get("admin", "a"), (await chats.audit_log())[-1]
    block = {"language": "python", "code": "pass", "line_count": 1, "tokens": 9, "file": "app.py", "message": 1}
    assert fields["code"] == [block]
    assert fields["files"] == [["app.py", 3, 4]]
    assert fields["actions"] == [[action.id, "pay", {"sum": 1}]]
    assert audit == '[5.0,"admin","a","add message",false]'
    assert chat.pending_actions == [action]
    assert (chat.referenced_files[0].lines, chat.code_blocks[0].tokens) == ("3-4", 9)
    assert (entry.role, entry.user, entry.operation) == ("admin", "a", "add message")


def test_a_version_in_the_teams_log_and_in_a_backup():
    time, replica = "2026-01-02T03:04:05.678Z", "0123456789abcdef"
    version = Version(
        table="timeline_thoughts",
        key="[1]",
        content=None,
        klass="public",
        vector={replica: 2},
        time=time,
        replica=replica,
    )
    stored = (
        b'{"format":1,"versions":[["timeline_thoughts","[1]",null,"public",{"0123456789abcdef":2},'
        b'"2026-01-02T03:04:05.678Z","0123456789abcdef"]]}'
    )
    assert list(pack([version])) == [([version], stored)]
    assert unpack(stored).versions == [version]
    columns = ("timeline_thoughts", "[1]", None, "public", '{"0123456789abcdef":2}', time, replica)
    assert version_to_columns(version) == columns


def test_a_nodes_report():
    report = NodeReport(node="desk", rule_version="v", position=3, outbox=1, checksum="0" * 16)
    stored = b'{"node":"desk","rule_version":"v","position":3,"outbox":1,"checksum":"0000000000000000","online":null}'
    assert (write_report(report), read_report(stored)) == (stored, report)


def test_a_tables_definition():
    column = schema.Column(name="id", type="INTEGER", default="0", required=True)
    table = schema.Table(name="notes", columns=(column,), key=("id",), klass="public")
    stored = '{"columns": [["id", "INTEGER", "0", true]], "key": ["id"], "class": "public"}'
    assert (schema.definition_of(table), schema.table_from("notes", stored)) == (stored, table)
