"""Bringing `state.db` up to date again after it has missed a write or lost what it held."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from loguru import logger

from livectx.core.delivery.keeper import SessionKeeper
from livectx.core.events.stream import EventStream
from livectx.core.project.project import Project
from livectx.core.project.worker import ClosedError
from livectx.core.services import Health, Service, health_of
from livectx.core.store.database import Database
from livectx.daemon.registry import Registry
from livectx.plumbing.errors import Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import call_soon, wait_for_alarm
from livectx.plumbing.workers import StuckError, unless_stuck

_RETRY_SECONDS = 2


class StateFile(Service):
    """Reports the problems of `state.db`. Whatever the file has missed is still in memory, and is stored again."""

    name = "state"

    def __init__(
        self,
        home: Home,
        database: Database,
        registry: Registry,
        keeper: SessionKeeper,
        stream: EventStream,
        on_problems: Callable[[], None],
    ) -> None:
        self._path, self._database, self._on_problems = home.state, database, on_problems
        self._registry, self._keeper, self._stream = registry, keeper, stream
        self._lost = asyncio.Event()
        database.on_loss = partial(call_soon, asyncio.get_running_loop(), self._lost.set)

    async def run(self) -> None:
        database = self._database
        while True:
            await wait_for_alarm(self._lost, None)
            self._on_problems()
            await asyncio.sleep(_RETRY_SECONDS)
            losses = await database.worker.run(database.begin_recovery)
            for served in self._registry.served.values():
                # A project that is stuck does it when it answers again.
                with suppress(StuckError, ClosedError):
                    storing = asyncio.ensure_future(served.worker.run(Project.store_again))
                    await unless_stuck(storing, served.worker.thread)
            await self._keeper.store_again()
            self._stream.store_again()
            if await database.worker.run(partial(database.recover, losses)):
                logger.info("{} is up to date again", self._path)
                self._on_problems()

    def problems(self) -> list[Problem]:
        return self._database.problems

    def health(self) -> list[Health]:
        return [health_of("state", self._database.failure, str(self._path))]
