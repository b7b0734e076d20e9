"""A `state.db` and its write-ahead log as commit 5074772 left them when it was killed, with made-up secrets."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from livectx.core.rules.globs import Scope
from livectx.core.sessions.state import SessionKey
from livectx.core.store.database import Database
from livectx.core.store.sessions import SessionStore

pytestmark = pytest.mark.each_python

STORED, PROJECT = Path(__file__).parent / "format-4", "/tmp/livectx-4/shop"
SECRETS = (STORED / "secrets.txt").read_bytes().split()
UNCHANGED = ("versions", "rules", "items", "item_lists", "projects", "guard_counts", "reviews", "last_good", "counters")


def unpack(path):
    path.parent.mkdir(exist_ok=True)
    for suffix in ("", "-wal"):
        Path(f"{path}{suffix}").write_bytes(gzip.decompress((STORED / f"state.db{suffix}.gz").read_bytes()))
    return path


def leaks(folder):
    return [path.name for path in folder.iterdir() if any(secret in path.read_bytes() for secret in SECRETS)]


def test_the_secrets_go_from_every_byte(tmp_path):
    unpack(tmp_path / "state.db"), unpack(tmp_path / "state.db.damaged-1")
    assert "state.db-wal" in leaks(tmp_path)
    with closing(Database(tmp_path / "state.db")) as database:
        assert leaks(tmp_path) == []
        assert database.query("PRAGMA user_version") == [(5,)]


def test_all_else_stays(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.lexists", lambda path: f"{PROJECT}/src/cart.py/".startswith(f"{path}/"))
    with (
        closing(sqlite3.connect(unpack(tmp_path / "old/state.db"))) as old,
        closing(Database(unpack(tmp_path / "new/state.db"))) as new,
    ):
        statements = [f"SELECT * FROM {table}" for table in UNCHANGED]
        statements += ["SELECT session, time, version FROM deliveries", "SELECT session, root FROM guard_states"]
        statements += ["SELECT key, json_remove(state, '$.touched') FROM sessions"]
        statements += ["SELECT session, json_extract(content, '$[0]') FROM working_sets"]
        for statement in statements:
            assert new.query(statement) == old.execute(statement).fetchall(), statement
        store, key = SessionStore(new), SessionKey("claude-code", "open")
        assert all(map(store.load, store.keys()))
        touched = store.load(key).touched
        assert f"{PROJECT}/src/cart.py" in touched.paths
        assert touched.witness(Scope(PROJECT, ("lib/*.rs",))) == f"{PROJECT}/lib/*.rs"
        assert "Looked at `src/cart.py`" in json.dumps(store.deliveries(key))
        assert new.problems == []
