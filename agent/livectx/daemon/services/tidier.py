"""Keeping a daemon that runs for months small."""

import asyncio
import gc
import sys
import time
from contextlib import suppress
from functools import partial

from livectx.core.delivery.keeper import SessionKeeper
from livectx.core.project.project import Project
from livectx.core.project.worker import ClosedError
from livectx.core.services import Service
from livectx.core.store.projects import prune_projects
from livectx.core.store.sessions import SessionStore
from livectx.daemon.registry import SILENCE_SECONDS, Registry
from livectx.daemon.services.review import ReviewService
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import BackgroundTasks, wait_for_alarm
from livectx.plumbing.workers import StuckError

# Claude Code keeps a conversation for resuming this long.
_SESSION_LIFE_SECONDS = 30 * 24 * 3600
_HISTORY_LIFE_SECONDS = 180 * 24 * 3600
_TIDY_SECONDS = 3600
_TIDY_HOOKS = 1000
_MANY_MODULES = 100
# However many hooks come, the database is not searched for what can go more often than this.
_SHORTEST_PAUSE_SECONDS = 10


class Tidier(Service):
    """Forgets old sessions and history, and lets go of the projects that nobody uses."""

    name = "tidying"

    def __init__(
        self,
        registry: Registry,
        keeper: SessionKeeper,
        sessions: SessionStore,
        review: ReviewService,
        ready: asyncio.Event,
    ) -> None:
        self._review = review
        self._registry, self._keeper, self._sessions, self._ready = registry, keeper, sessions, ready
        self._database, self._tasks = sessions.database, BackgroundTasks()
        self._offset, self._hooks = time.time() - time.monotonic(), 0
        self._modules = len(sys.modules)
        self._sessions_due, self._projects_due, self._may_be_gone = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def note_hook(self) -> None:
        self._hooks += 1
        if self._hooks % _TIDY_HOOKS == 0:
            self._sessions_due.set()

    def check_for_gone_projects(self) -> None:
        self._may_be_gone.set()

    def look_again(self) -> None:
        self._sessions_due.set()
        self._projects_due.set()

    async def run(self) -> None:
        await self._ready.wait()
        self._tasks.start("tidying sessions", self._tidy_sessions)
        self._tasks.start("tidying projects", self._tidy_projects)
        self._tasks.start("letting go of projects", self._close_gone_projects)

    async def stop(self) -> None:
        await self._tasks.stop()

    def problems(self) -> list[Problem]:
        return self._tasks.problems

    def _sure_time(self) -> float:
        """Return the time without what the clock has jumped since the start, so that a wrong clock deletes nothing."""
        return min(time.time(), self._offset + time.monotonic())

    def _spare_new_libraries_collection(self) -> None:
        """A library lives for good, and each collection that walked Qdrant's would hold up every hook for 70 ms."""
        if len(sys.modules) > self._modules + _MANY_MODULES:
            self._modules = len(sys.modules)
            gc.collect()
            gc.freeze()

    async def _tidy_sessions(self) -> None:
        while True:
            # What the database has missed is only in memory.
            if not self._database.failure:
                self._keeper.let_go(seen_before=time.time() - SILENCE_SECONDS)
            long_ago = self._sure_time() - _SESSION_LIFE_SECONDS
            await self._database.worker.run(partial(self._sessions.prune, seen_before=long_ago))
            self._spare_new_libraries_collection()
            await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)
            await wait_for_alarm(self._sessions_due, _TIDY_SECONDS)

    async def _tidy_projects(self) -> None:
        database, registry = self._database, self._registry
        while True:
            in_use, long_ago = list(registry.served), self._sure_time() - _HISTORY_LIFE_SECONDS
            await database.worker.run(partial(prune_projects, database, in_use, changed_before=long_ago))
            await wait_for_alarm(self._projects_due, _TIDY_SECONDS)
            since = time.time() - SILENCE_SECONDS
            active = await database.worker.run(partial(self._sessions.launches, seen_since=since))
            skills = await database.worker.run(partial(self._sessions.skills, seen_since=since))
            for root, served in registry.served.items():
                is_wanted = (
                    root in active or registry.is_configured(root) or served.is_paused or self._review.waiting(root)
                )
                if not (is_wanted or served.opened_at >= since or database.failure):
                    await registry.close(root)
                    continue
                with suppress(StuckError, ClosedError):
                    await served.worker.run_unless_stuck(partial(Project.keep_launches, launches=active.get(root, ())))
                    await served.worker.run_unless_stuck(partial(Project.keep_skills, origins=skills.get(root, ())))

    async def _close_gone_projects(self) -> None:
        registry = self._registry
        while True:
            await wait_for_alarm(self._may_be_gone, None)
            for root, served in registry.served.items():
                is_gone = not served.worker.snapshot.exists and not registry.is_configured(root)
                if is_gone and root not in self._keeper.projects_in_use():
                    await registry.close(root)
