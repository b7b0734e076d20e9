"""The projects that the daemon is serving."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from loguru import logger

from livectx.config import Config, is_excluded
from livectx.errors import ExcludedError
from livectx.events.stream import Event
from livectx.home import Home
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.project.settings import ProjectSettings, configured_projects
from livectx.refresh.manager import HostedManager
from livectx.refresh.records import RefreshResult
from livectx.refresh.throttle import RefreshThrottleConfig
from livectx.rules.receipts import hold_notice
from livectx.sources.qdrant.store import RuleStore
from livectx.sources.watcher import Watcher
from livectx.store.database import Database
from livectx.store.projects import held_roots


@dataclass
class Served:
    project: Project
    manager: HostedManager
    started: asyncio.Event = field(default_factory=asyncio.Event)
    joined_at: float = field(default_factory=time.time)
    last_published: tuple[RefreshResult | None, Event] = (None, {})

    @property
    def is_held(self) -> bool:
        """Such a project is served with no session too, so that its pause or rollback shows while it applies."""
        return self.project.rule_set.hold is not None and os.path.isdir(self.project.root)

    @property
    def problems(self) -> list[Problem]:
        missing = [] if os.path.isdir(self.project.root) else [Problem(self.project.root, "does not exist")]
        rules = self.project.rule_set
        held = (
            [Problem(rules.state, hold_notice(rules.state, rules.version, rules.held_back))] if rules.held_back else []
        )
        return [*missing, *held, *rules.problems, *self.manager.problems]


class Projects:
    def __init__(
        self,
        home: Home,
        config: Config,
        parts: tuple[RuleStore, Database, Watcher],
        on_refresh: Callable[[Served, RefreshResult], Awaitable[None]],
        on_read: Callable[[], None],
    ) -> None:
        self.served: dict[str, Served] = {}
        self._home, self._config, self.off = home, config, home.folders_off()
        self._store, self._database, self._watcher = parts
        self._on_refresh, self._on_read = on_refresh, on_read
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()

    def excludes(self, folder: str) -> bool:
        return is_excluded(folder, self._config.exclude, self.off)

    def join(self, root: str) -> Served:
        """The project at `root`, which is served from now on, unless it is excluded. Safe on any thread."""
        if served := self.served.get(root):
            return served
        with self._lock:
            if root not in self.served:
                if self.excludes(root):
                    raise ExcludedError(root)
                project = Project(root, self._settings(root), self._store, self._database)
                served = Served(project, HostedManager())
                self.served = {**self.served, root: served}
                asyncio.run_coroutine_threadsafe(self._start(served), self._loop)
            return self.served[root]

    async def ready(self, root: str) -> Served:
        served = self.join(root)
        await served.started.wait()
        return served

    async def configure(self, config: Config, off: frozenset[str]) -> None:
        before, self._config, self.off = configured_projects(self._config), config, off
        wanted = configured_projects(config)
        for root, served in self.served.items():
            if self.excludes(root) or (root in before and root not in wanted and not served.is_held):
                await self.let_go(root)
                continue
            self._throttle(served.manager)
            if (settings := self._settings(root)) != served.project.settings:
                served.project.settings = settings
                await served.manager.catch_up(rewrite=True)
        held = await asyncio.to_thread(lambda: list(filter(os.path.isdir, held_roots(self._database))))
        await asyncio.gather(*(self.ready(root) for root in (*wanted, *held) if not self.excludes(root)))

    async def let_go(self, root: str) -> None:
        with self._lock:
            served = self.served.get(root)
            self.served = {other: kept for other, kept in self.served.items() if other != root}
        if served:
            await served.started.wait()
            await served.manager.stop()

    def _settings(self, root: str) -> ProjectSettings:
        return ProjectSettings.of(root, self._home, self._config, self.off)

    def _throttle(self, manager: HostedManager) -> None:
        settings = self._config.refresh.model_dump()
        period = settings.pop("periodic_interval_seconds")
        manager.configure(RefreshThrottleConfig(**settings), period)

    async def _start(self, served: Served) -> None:
        self._throttle(served.manager)
        served.manager.add_refresh_callback(partial(self._on_refresh, served))
        try:
            with logger.catch(message=f"{served.project.root} cannot be watched"):
                await served.manager.follow(served.project, self._watcher, self._on_read)
        finally:
            served.started.set()
