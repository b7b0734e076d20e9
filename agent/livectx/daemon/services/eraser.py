"""Erasing the text of notes that were removed while the daemon ran, or without `livectx memory forget`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from livectx.core.services import Service
from livectx.memory.database import Memory
from livectx.memory.schema import now
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import call_soon, wait_for_alarm

# A hook that read a note just before it was removed has stored its delivery by then.
_SETTLING_SECONDS = 2
_RETRY_SECONDS = 60


class Eraser(Service):
    """Finishes the forgetting that a teammate or an assistant's SQL began, and clears late deliveries."""

    name = "forgetting"

    def __init__(self, home: Home, memory: Memory, on_problems: Callable[[], None]) -> None:
        self._home, self._memory, self._on_problems = home, memory, on_problems
        self._loop, self._alarm = asyncio.get_running_loop(), asyncio.Event()
        self._erased_up_to = now()
        self._problem: Problem | None = None

    def check_soon(self) -> None:
        """It may be called on any thread."""
        call_soon(self._loop, self._alarm.set)

    async def run(self) -> None:
        while True:
            await wait_for_alarm(self._alarm, _RETRY_SECONDS if self._problem else None)
            if not (due := await asyncio.to_thread(self._latest_due)):
                self._problem = None
                continue
            await asyncio.sleep(_SETTLING_SECONDS)
            try:
                await asyncio.to_thread(self._erase)
            except (LivectxError, OSError) as error:
                self._problem = Problem("memory", f"a forgotten note may still be in a file: {error}")
            else:
                self._problem, self._erased_up_to = None, max(due, self._erased_up_to)
            self._on_problems()

    def problems(self) -> list[Problem]:
        return [self._problem] if self._problem else []

    def _latest_due(self) -> str | None:
        """When the last note was removed that is still to be dealt with. The provider reports an unreadable memory."""
        statement = "SELECT max(time) AS time FROM _lx_forgotten WHERE NOT erased OR time > ?"
        with suppress(LivectxError, OSError):
            if self._memory.path.exists():
                latest: str | None = self._memory.query(statement, self._erased_up_to)[0]["time"]
                return latest
        return None

    def _erase(self) -> None:
        from livectx.memory import forgetting

        forgetting.erase_from_sessions(self._home.state, self._memory)
        if self._memory.query("SELECT 1 FROM _lx_forgotten WHERE NOT erased LIMIT 1"):
            forgetting.erase_from_memory(self._memory)
