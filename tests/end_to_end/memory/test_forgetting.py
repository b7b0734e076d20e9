"""What is forgotten is gone from every file, and withdrawn from open sessions."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support import needs
from support.waiting import until

# The search index keeps a word's stem, and leaves out the start that it shares with the word before it.
WORD, TRACE = "Qxzebrafjord", b"ebrafjord"


def files_with_trace(box):
    files = (path for path in box.home.rglob("*") if path.is_file())
    return [str(path.relative_to(box.home)) for path in files if TRACE in path.read_bytes()]


@pytest.fixture(autouse=True)
def _repository(box):
    box.git("init")


@pytest.mark.parametrize("daemon_runs", [True, False])
def test_a_forgotten_note_is_in_no_file_and_is_withdrawn_by_its_id(box, tools, daemon_runs):
    ids = [tools.handoff(thread_id=tools.thread(), done=[f"{WORD} in a thread"])["thought_id"]]
    tools.note(text="This one stays.")
    session = box.start().session()
    assert WORD in session.opening
    ids.append(tools.note(text=f"Use {WORD}. " + "And more. " * 900 + WORD)["thought_id"])
    ids.append(tools.handoff(done=[WORD])["thought_id"])
    ids.append(tools.note(text=f"{WORD} is ghp_" + "a1B2" * 9)["thought_id"])
    for value in (f"{WORD} at first", f"{WORD} in the end"):
        tools.set_context(key="db", value={"host": value, "tags": [WORD]}, pinned=True)
        assert value in session.prompt()
    compacted = box.session()
    with box.http() as client:
        # An offer that no hook confirms stays stored with its session.
        offered = client.post("/v1/hooks/claude-code", json=session.payload("SessionStart", session_id="unconfirmed"))
        assert WORD in offered.text
    if not daemon_runs:
        box.kill()
    for name in (*ids, "db"):
        box.run("memory", "forget", name)
    assert files_with_trace(box) == []
    if not daemon_runs:
        box.start()
    for text in (session.prompt(), session.compact(), compacted.compact()):
        assert [number for number in ids if f"note {number} is withdrawn" not in text] == []
        assert "All of pinned note " in text
        assert WORD not in text
    assert session.prompt() == ""
    assert "withdrawn" not in box.session().opening
    assert "This one stays." in box.run("sent", session.id).stdout
    assert box.problems() == ""
    box.stop()
    assert files_with_trace(box) == []
    assert box.json("memory", "check")["faults"] == []


def test_a_note_deleted_with_sql_is_withdrawn_from_its_author_and_erased(box, tools):
    author, other = box.start().session(), box.session()
    number = tools.note(text=WORD)["thought_id"]
    assert author.tool("mcp__livectx__memory_note", text=WORD) == ""
    assert WORD in other.prompt()
    tools.write(sql="DELETE FROM timeline_thoughts")
    assert f"note {number} is withdrawn" in author.prompt()
    until(lambda: not files_with_trace(box))


def test_an_entry_that_is_set_again_arrives_again(box, tools):
    tools.set_context(key="db", value={"port": 5432}, pinned=True)
    session = box.start().session()
    box.run("memory", "forget", "db")
    assert "withdrawn" in session.prompt()
    tools.set_context(key="db", value={"port": 5432}, pinned=True)
    assert "5432" in session.prompt()
    assert "withdrawn" not in session.compact()


def test_forgetting_says_which_note_it_brings_back(box):
    old = box.json("memory", "add", "Use cents.")["thought_id"]
    one, other = (box.json("memory", "add", text, "--replaces", old)["thought_id"] for text in ("Floats.", "Decimals."))
    assert "stands again" not in box.run("memory", "forget", one).stdout
    assert f"It had replaced note {old}, which now stands again" in box.run("memory", "forget", other).stdout


def test_embeddings_and_damaged_copies_go_too(box):
    box.run("memory", "add", "Another.")
    database = box.home / "data/memory.db"
    earlier = shutil.copy(database, f"{database}.damaged-1")
    number = box.json("memory", "add", WORD)["thought_id"]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("INSERT INTO _lx_vectors SELECT NULL, seq, ? FROM _lx_notes WHERE key = ?", (TRACE, number))
    shutil.copy(database, f"{database}.damaged-2")
    assert "memory.db.damaged-2" in box.run("memory", "forget", number).stdout
    assert files_with_trace(box) == []
    assert list(map(str, database.parent.glob("*damaged*"))) == [earlier]


def test_a_state_file_that_was_set_aside_is_deleted_only_if_it_cannot_be_cleared(box):
    number = box.json("memory", "add", WORD)["thought_id"]
    box.start().session()
    box.stop()
    content = (box.home / "data/state.db").read_bytes()
    sound = box.write(box.home / "data/state.db.damaged-1", content)
    box.write(box.home / "data/state.db.damaged-2", b"x" * 100 + content[100:])
    assert len(files_with_trace(box)) == 4
    assert "state.db.damaged-2" in box.run("memory", "forget", number).stdout
    assert files_with_trace(box) == []
    assert sound.exists()


def test_it_goes_from_the_homes_copy_of_each_backup_and_the_backup_still_works(box, tmp_path):
    box.run("memory", "add", "This one stays.")
    number = box.json("memory", "add", WORD)["thought_id"]
    for name in ("earlier", "present"):
        box.configure(backup={"url": f"file://{tmp_path}/{name}", "litestream": needs.program("litestream")})
        box.run("memory", "backup")
    box.start()
    box.run("memory", "forget", number)
    box.run("memory", "add", "A later one.")
    box.run("memory", "backup")
    box.stop()
    assert files_with_trace(box) == []
    (box.home / "data/memory.db").unlink()
    box.run("memory", "restore")
    assert [note["content"] for note in box.json("memory", "list")] == ["A later one.", "This one stays."]
