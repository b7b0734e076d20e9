"""With the real Litestream."""

import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from support import needs
from support.waiting import until

HIDDEN = ("INTERNALVALUE", "LOCALVALUE", "internal_column", "ghp_" + "a1B2" * 9)


@pytest.fixture
def backup(tmp_path):
    return {"url": f"file://{tmp_path}/replica", "litestream": needs.program("litestream")}


def restored(backup, tmp_path):
    """The database in the backup, whose own files are compressed."""
    (target := tmp_path / "restored.db").unlink(missing_ok=True)
    subprocess.run([backup["litestream"], "restore", "-o", target, backup["url"]], capture_output=True)
    return target.read_bytes() if target.exists() else b""


def test_only_public_rows_are_backed_up_and_a_restore_takes_the_backup_over(machines, backup, tmp_path):
    old, new = machines.add("old"), machines.add("new")
    assert "backup.url" in old.run("memory", "backup", status=2).stderr
    for node in (old, new):
        node.configure(backup=backup)
    assert "no matching backup" in new.run("memory", "restore", status=1).stderr
    tools, thread = old.tools, old.tools.thread()
    for text in ("Public.", "Narrowed.", HIDDEN[3]):
        tools.log(thread, text)
    tools.set_context(key="k", value={"v": "INTERNALVALUE"})
    tools.write(sql="CREATE TABLE own (id INTEGER PRIMARY KEY, internal_column)")
    tools.write(sql="CREATE TABLE open (id INTEGER PRIMARY KEY, v)", classification="public")
    for value, klass in (("open", "public"), ("INTERNALVALUE", "internal"), ("LOCALVALUE", "local")):
        tools.write(sql="INSERT INTO open (v) VALUES (?)", params=[value], classification=klass)
    old.run("memory", "backup")
    tools.write(
        sql="UPDATE timeline_thoughts SET status = 'INTERNALVALUE' WHERE content = 'Narrowed.'",
        classification="internal",
    )
    old.run("memory", "backup")
    files = [path for folder in (tmp_path / "replica", old.home / "data/backup") for path in folder.rglob("*")]
    raw = restored(backup, tmp_path) + b"".join(path.read_bytes() for path in files if path.is_file())
    assert b"Public." in raw
    assert [value for value in HIDDEN if value.encode() in raw] == []

    new.tools.log(new.tools.thread(), "Here before.")
    assert "neither made nor restored" in new.run("memory", "backup", status=1).stderr
    new.start()
    until(lambda: "neither made nor restored" in new.problems())
    new.run("memory", "restore")
    assert new.thoughts() == ["Here before.", "Public."]
    assert new.tools.rows("SELECT v FROM open") == [{"v": "open"}]
    assert new.json("memory", "check")["ok"] is True
    new.run("memory", "backup")
    assert all(text in restored(backup, tmp_path) for text in (b"Here before.", b"Public."))
    until(lambda: new.problems() == "")
    tools.log(thread, "From the old home.")
    assert "taken over" in old.run("memory", "backup", status=1).stderr
    assert b"Here before." in restored(backup, tmp_path)


def test_the_daemon_supervises_litestream(machines, backup, tmp_path):
    node = machines.add("one")
    node.configure(backup=backup | {"litestream": "/nowhere"})
    node.start()
    until(lambda: "Litestream was not found" in node.problems())
    node.reload(backup=backup)
    thread = node.tools.thread()

    def running():
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(node.daemon.pid).children()
            return [
                child for child in children if child.cmdline()[1:2] == ["replicate"] and "-once" not in child.cmdline()
            ]

    for text in ("First.", "Second."):
        node.tools.log(thread, text)
        until(lambda text=text: text.encode() in restored(backup, tmp_path))
        until(running)[0].kill()
    node.run("memory", "backup")
    until(running)
    shutil.rmtree(tmp_path / "replica")
    node.tools.log(thread, "Third.")
    until(lambda: all(text in restored(backup, tmp_path) for text in (b"First.", b"Third.")))
    (last,) = until(running)
    node.kill()
    until(lambda: not last.is_running() or last.status() == psutil.STATUS_ZOMBIE)
