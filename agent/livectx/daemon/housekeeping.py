"""Keeping a daemon that runs for months small and right: forgetting, storing again, and catching up after a sleep."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TYPE_CHECKING

from loguru import logger

from livectx.project.settings import configured_projects
from livectx.store.projects import prune_projects
from livectx.tasks import call_soon, wait_for_alarm
from livectx.text.measure import timestamp

if TYPE_CHECKING:
    from livectx.daemon.core import Daemon

SILENCE_SECONDS = 24 * 3600
# Claude Code keeps a conversation for resuming this long.
_SESSION_LIFE_SECONDS = 30 * 24 * 3600
_HISTORY_LIFE_SECONDS = 180 * 24 * 3600
_TIDY_SECONDS = 3600
_TIDY_HOOKS = 1000
_RETRY_SECONDS = 2
_TICK_SECONDS = 5
_JUMP_SECONDS = 30


class Housekeeping:
    def __init__(self, daemon: "Daemon") -> None:
        self.last_jump: dict[str, str] | None = None
        self._daemon, self._offset = daemon, time.time() - time.monotonic()
        self._busy, self._woke, self._lost = asyncio.Event(), asyncio.Event(), asyncio.Event()
        loop = asyncio.get_running_loop()
        daemon.database.on_loss = lambda: call_soon(loop, self._lost.set)

    @property
    def work(self) -> dict[str, Callable[[], Awaitable[None]]]:
        return {
            "tidying sessions": self._tidy_sessions,
            "tidying projects": self._tidy_projects,
            "storing again": self._store_again,
            "clock": self._watch_clock,
        }

    def note_hook(self, number: int) -> None:
        if number % _TIDY_HOOKS == 0:
            self._busy.set()

    def _sure_time(self) -> float:
        """Without what the clock has jumped since the start, so that a wrong clock deletes nothing."""
        return min(time.time(), self._offset + time.monotonic())

    async def _tidy_sessions(self) -> None:
        daemon = self._daemon
        await daemon.ready.wait()
        while True:
            # What the database has missed is only in memory.
            if not daemon.database.failure:
                await asyncio.to_thread(daemon.courier.let_go, seen_before=time.time() - SILENCE_SECONDS)
            await asyncio.to_thread(daemon.sessions.prune, seen_before=self._sure_time() - _SESSION_LIFE_SECONDS)
            await wait_for_alarm(self._busy, _TIDY_SECONDS)

    async def _tidy_projects(self) -> None:
        daemon = self._daemon
        await daemon.ready.wait()
        while True:
            in_use, long_ago = list(daemon.projects.served), self._sure_time() - _HISTORY_LIFE_SECONDS
            await asyncio.to_thread(prune_projects, daemon.database, in_use, changed_before=long_ago)
            await wait_for_alarm(self._woke, _TIDY_SECONDS)
            since = time.time() - SILENCE_SECONDS
            active = await asyncio.to_thread(daemon.sessions.launches, seen_since=since)
            configured = configured_projects(daemon.config)
            for root, served in daemon.projects.served.items():
                in_use_now = root in active or root in configured or served.is_held or served.joined_at >= since
                if in_use_now or daemon.database.failure:
                    await asyncio.to_thread(served.project.keep_launches, active.get(root, ()))
                else:
                    await daemon.projects.let_go(root)

    async def _store_again(self) -> None:
        """Whatever `state.db` has missed or lost is still in memory."""
        daemon = self._daemon

        def store() -> None:
            for served in daemon.projects.served.values():
                served.project.store_again()
            daemon.courier.store_again()
            daemon.stream.store_again()

        while True:
            await wait_for_alarm(self._lost, None)
            daemon.alerts.review()
            await asyncio.sleep(_RETRY_SECONDS)
            if await asyncio.to_thread(daemon.database.recover, store):
                logger.info("{} is up to date again", daemon.home.state)
                daemon.alerts.review()

    async def _watch_clock(self) -> None:
        """Timers stand still during a sleep, so a source would not be asked until its whole interval had passed."""
        daemon = self._daemon
        while True:
            before = time.time()
            await asyncio.sleep(_TICK_SECONDS)
            if abs(jump := time.time() - before - _TICK_SECONDS) < _JUMP_SECONDS:
                continue
            what = "the machine slept, or its clock jumped ahead, for" if jump > 0 else "the clock went back by"
            message = f"{what} {timedelta(seconds=round(abs(jump)))}"
            logger.info("Reading every source again, since {}", message)
            self.last_jump = {"time": timestamp(time.time()), "message": message}
            self._woke.set()
            self._busy.set()
            daemon.store.poll_soon()
            daemon.fetcher.fetch_soon()
            daemon.watcher.look_again()
