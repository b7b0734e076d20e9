"""Keeping the followed repositories fetched. Projects notice the new copies as they do any file."""

import asyncio
from collections.abc import Callable, Iterable

from loguru import logger

from livectx.errors import LivectxError
from livectx.problems import Problem
from livectx.sources.fetching import fetch
from livectx.sources.followed import Followed
from livectx.tasks import wait_for_alarm

_PAUSE_SECONDS = 55


class Fetcher:
    def __init__(self, on_state: Callable[[], None]) -> None:
        self.followed: tuple[Followed, ...] = ()
        self.commits: dict[Followed, str] = {}
        self._failures: dict[Followed, Problem] = {}
        self._on_state = on_state
        self._alarm = asyncio.Event()

    @property
    def problems(self) -> list[Problem]:
        return [self._failures[one] for one in self.followed if one in self._failures]

    def configure(self, followed: Iterable[Followed]) -> None:
        if (wanted := tuple(followed)) != self.followed:
            self.followed = wanted
            self.fetch_soon()

    def fetch_soon(self) -> None:
        self._alarm.set()

    async def keep_fetching(self) -> None:
        while True:
            await wait_for_alarm(self._alarm, _PAUSE_SECONDS if self.followed else None)
            await self.fetch_all()

    async def fetch_all(self) -> None:
        await asyncio.gather(*map(self._fetch, self.followed))
        self._on_state()

    async def _fetch(self, followed: Followed) -> None:
        try:
            self.commits[followed] = (await fetch(followed)).commit
        except LivectxError as error:
            message = f"cannot be fetched ({error}); its last good rules stay in force"
            self._failures[followed] = Problem(followed.name, message)
        else:
            if self._failures.pop(followed, None):
                logger.info("{} can be fetched again", followed.name)
