"""Every source of managed rules."""

import asyncio
from collections.abc import Callable, Iterator

from livectx.core.settings.config import Config
from livectx.core.sources.folders import FolderSource
from livectx.core.sources.followed_source import FollowedSource
from livectx.core.sources.qdrant.source import QdrantSource
from livectx.core.sources.source import Source
from livectx.plumbing.errors import Problem
from livectx.plumbing.home import Home

SOURCES: dict[str, Callable[[Home, Config], Source]] = {
    "files": FolderSource,
    "git": FollowedSource,
    "qdrant": QdrantSource.for_home,
}
"""Their rules are read in this order."""


class Sources:
    """Holds one of each source, for all the projects of a process. `given` are used in place of those of their name."""

    def __init__(self, home: Home, config: Config, **given: Source) -> None:
        self._by_name = {name: given.get(name) or make(home, config) for name, make in SOURCES.items()}

    def __iter__(self) -> Iterator[Source]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Source:
        return self._by_name[name]

    def revision(self) -> list[object]:
        return [source.revision() for source in self]

    def problems(self) -> list[Problem]:
        return [problem for source in self for problem in source.problems()]

    def is_remote(self, origin: str) -> bool:
        return any(source.prefix and origin.startswith(source.prefix) for source in self)

    def add_listener(self, listener: Callable[[], None]) -> None:
        for source in self:
            source.listeners.append(listener)

    def remove_listener(self, listener: Callable[[], None]) -> None:
        for source in self:
            source.listeners.remove(listener)

    async def catch_up(self, patience: float) -> None:
        await asyncio.gather(*(source.catch_up(patience) for source in self))

    async def fetch_now(self) -> None:
        await asyncio.gather(*(source.fetch_now() for source in self))
