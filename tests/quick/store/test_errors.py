"""Errors of SQLite that are no damage."""

import sqlite3
from contextlib import closing

import pytest

from livectx.chat import Chats
from livectx.core.store.database import Database
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError


def test_a_plain_error_leaves_the_file_and_its_data(tmp_path):
    with closing(Database(tmp_path / "state.db")) as database:
        database.set_counter("kept", 7)
        database.write(lambda connection: connection.execute("INSERT nonsense"))
        with pytest.raises(sqlite3.OperationalError):
            database.query("SELECT nonsense FROM counters")
        assert database.counter("kept") == 7
        assert "syntax error" in database.failure.message
    assert list(tmp_path.glob("*damaged*")) == []


async def test_too_old_an_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    refusal = r"SQLite 3\.34\.1, and livectx needs 3\.37"
    with pytest.raises(LivectxError, match=refusal):
        Database(tmp_path / "state.db")
    with pytest.raises(LivectxError, match=refusal), Memory(tmp_path / "memory.db").writing():
        pass
    with pytest.raises(LivectxError, match=refusal):
        async with Chats(path=tmp_path / "chats.db") as chats:
            await chats.get("customer", "1")
    assert list(tmp_path.glob("*.db")) == []
