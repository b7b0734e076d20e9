"""The task that deletes expired chats."""

from livectx.chat import Chats, chats
from support.waiting import eventually


async def test_a_failing_background_task_is_the_problem(tmp_path, monkeypatch):
    monkeypatch.setattr(chats, "_SWEEP_SECONDS", 0.01)
    times = [0.0]
    async with Chats(path=tmp_path / "chats.db", clock=lambda: times[0]) as opened:
        await opened.get("admin", "a")
        assert opened.problem is None
        times.clear()
        assert "chat expiry: failed (IndexError)" in await eventually(lambda: opened.problem)
