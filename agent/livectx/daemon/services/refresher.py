"""Refreshes that somebody asks for: over HTTP or MQTT, or with a signal."""

import asyncio
from collections.abc import Iterable

from livectx.core.events.stream import Event
from livectx.core.project.worker import ClosedError
from livectx.core.refresh.records import RefreshMode, RefreshResult
from livectx.core.services import Service
from livectx.core.sources.registry import Sources
from livectx.daemon.announcer import Announcer
from livectx.daemon.registry import NOT_ANSWERING, Registry
from livectx.plumbing.tasks import wait_for_alarm
from livectx.plumbing.workers import StuckError

_PAUSE_SECONDS = 0.5


class Refresher(Service):
    """Has the publishers refresh at once. A project that is stuck fails by itself."""

    name = "refresh requests"

    def __init__(self, registry: Registry, sources: Sources, announcer: Announcer, ready: asyncio.Event) -> None:
        self._registry, self._sources, self._announcer, self._ready = registry, sources, announcer, ready
        self._asked, self._force_asked = asyncio.Event(), False

    def ask(self, *, force: bool = False) -> None:
        """Refresh every project soon. Any number of requests before the next refresh make one."""
        self._force_asked |= force
        self._asked.set()

    async def refresh(self, roots: Iterable[str], *, force: bool) -> list[Event]:
        """Refresh those projects, which are served. Each outcome is an event, whether or not it was published."""

        async def one(root: str) -> list[Event]:
            if (served := self._registry.find(root)) is None:
                return []
            try:
                result = await served.do(lambda publisher: publisher.refresh_now(force=force))
            except ClosedError:
                return []
            except StuckError:
                result = RefreshResult(False, RefreshMode.MANUAL, error=f"{root} {NOT_ANSWERING}")
            return [self._announcer.event_of(root, result)]

        return [event for events in await asyncio.gather(*map(one, roots)) for event in events]

    async def run(self) -> None:
        await self._ready.wait()
        while True:
            await wait_for_alarm(self._asked, None)
            force, self._force_asked = self._force_asked, False
            if force:
                await self._sources.fetch_now()
            await self.refresh(self._registry.served, force=force)
            await asyncio.sleep(_PAUSE_SECONDS)
