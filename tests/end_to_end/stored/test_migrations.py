"""Files that an earlier livectx really wrote."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.broker import free_port
from support.managers import hide_service_managers
from support.sandbox import ScriptedSession
from support.texts import FILLER
from support.waiting import until

pytestmark = pytest.mark.each_python


def test_a_home_of_format_1_opens_whole(box, tools):
    for packed in (Path(__file__).parent / "format-1").iterdir():
        box.write(box.home / "data" / packed.stem, gzip.decompress(packed.read_bytes()))
    box.start()
    assert "Ask first." in box.json("sent", "one")[0]["text"]
    assert tools.found("cents", project="*") == ["Store money as cents."]
    assert (tools.get_context(key="db")["value"], tools.rows("SELECT * FROM hosts")) == (
        {"is": "sqlite"},
        [{"name": "nas"}],
    )
    tools.log(tools.thread(), "A new one.")
    assert box.json("memory", "check")["ok"] is True
    assert box.problems() == ""


@pytest.fixture
def format_3(box):
    """A `state.db` of release 0.1.0, with its folder's name filled in, and the rule files as they were left."""
    dump = gzip.decompress((Path(__file__).parent / "format-3/state.sql.gz").read_bytes()).decode()
    (box.home / "data").mkdir(exist_ok=True)
    with closing(sqlite3.connect(box.home / "data/state.db")) as database:
        database.executescript(dump.replace("@ROOT@", str(box.root)).replace("@ROOT_HEX@", bytes(box.root).hex()))
    box.write("CLAUDE.md", "Use spaces." + FILLER)
    box.write(".livectx/rules/team.md", "Ask first.")
    box.write(".livectx/rules/python.md", "---\nglobs: src/*.py\npriority: 70\n---\nAnnotate.")
    box.write(box.root / "other/.livectx/rules/a.md", "Version two.")
    return box


def test_sessions_of_format_3_go_on_where_they_were(format_3):
    box = format_3.start()
    current = ScriptedSession(box, session_id="current")
    assert current.prompt() == ""
    text = current.compact()
    assert all(words in text for words in ("Annotate.", "Ask first.", 'Now withdrawn: "Support IE."'))
    # This one was stored with an offer open, and with outdated text in its ledger.
    text = ScriptedSession(box, session_id="compacted").tool()
    assert all(words in text for words in ("Ask first.", 'Now withdrawn: "Support IE."', "tabs"))
    assert box.problems() == ""


def test_the_history_and_a_rollback_of_format_3_stay(format_3):
    box, other = format_3.start(), format_3.root / "other"
    assert ScriptedSession(box, cwd=other, session_id="rolled-back").prompt() == ""
    assert box.session(cwd=other).opening.endswith("Version one.")
    assert len(box.json("history", cwd=other)) == 2
    assert box.problems() == ""


def test_the_rest_of_a_home_of_release_0_1_0_opens_whole(format_3, tools):
    box, stored, port = format_3, Path(__file__).parent / "format-3", str(free_port())
    for path in (stored / "home").rglob("*.*"):
        text = path.read_text().replace("@ROOT@", str(box.root)).replace("@PORT@", port)
        box.write(box.user / str(path.relative_to(stored / "home")).replace("dot-", "."), text)
    box.write(box.home / "data/memory.db", gzip.decompress((stored / "memory.db.gz").read_bytes()))
    private = box.write(box.root / "private/.livectx/rules/a.md", "Private.").parents[2]
    hide_service_managers(box)

    # The rule store's server is away, so its rule can come only from the stored copy.
    assert "Store money as cents." in box.start().session().opening
    assert box.session(cwd=private).opening == ""
    assert tools.found("queue", project="*") == ["Use one queue."]
    assert [problem.partition(":")[0] for problem in until(lambda: box.status()["problems"])] == ["qdrant"]
    box.run("uninstall")
    assert (box.user / ".claude/settings.json").read_text() == '{"model": "mine"}\n'
