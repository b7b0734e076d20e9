"""Where the daemon's parts are made and handed to each other. None of them imports this module."""

import asyncio
from collections.abc import Callable
from functools import partial

from loguru import logger
from starlette.types import ASGIApp

from livectx.core.delivery.handling import HookSetup
from livectx.core.delivery.hook import HookRequest
from livectx.core.delivery.keeper import SessionKeeper
from livectx.core.delivery.observers import Observers
from livectx.core.delivery.passing import PassingProvider
from livectx.core.delivery.views import Provider, Views, provide_rules
from livectx.core.events.commands import Commands
from livectx.core.events.mqtt import Broker
from livectx.core.events.stream import EventStream
from livectx.core.services import Service
from livectx.core.sources.followed_source import FollowedSource
from livectx.core.sources.qdrant.source import QdrantSource
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.core.store.sessions import SessionStore
from livectx.core.watching.watcher import Watcher
from livectx.daemon.alerts import Alert, Alerts
from livectx.daemon.announcer import Announcer
from livectx.daemon.observers import OBSERVERS, Resources
from livectx.daemon.registry import Registry
from livectx.daemon.services.chats import ChatService
from livectx.daemon.services.clock import ClockWatch
from livectx.daemon.services.config_file import ConfigFile, Overrides
from livectx.daemon.services.dashboard import Dashboard
from livectx.daemon.services.hooks import HookService
from livectx.daemon.services.memory import MemoryService
from livectx.daemon.services.refresher import Refresher
from livectx.daemon.services.review import ReviewService
from livectx.daemon.services.state_file import StateFile
from livectx.daemon.services.team import TeamService
from livectx.daemon.services.tidier import Tidier
from livectx.daemon.services.tool_host import ToolHost
from livectx.daemon.services.worktrees import WorktreeWatch
from livectx.plumbing.errors import Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import BackgroundTasks, call_soon
from livectx.setup import installation

_FIRST_POLL_SECONDS = 6


class Daemon:
    """Holds the services, and configures, runs and stops them all in the same way. Only the routes are given it."""

    def __init__(
        self, home: Home, overrides: Overrides, database: Database, dashboard: Callable[["Daemon", int, str], ASGIApp]
    ) -> None:
        self.home, self.ready = home, asyncio.Event()
        """`ready` is set once the known projects are loaded and the sources have had time to answer."""
        self.alerts = Alerts(self._all_problems, lambda root, problem: self.announcer.problem_began(root, problem))
        review, watcher = self.alerts.review_soon, Watcher()
        self.config_file = ConfigFile(home, overrides, watcher, self.reload)
        config = self.config_file.config

        qdrant, followed = QdrantSource.for_home(home, config), FollowedSource(home, config)
        self.sources = Sources(home, config, qdrant=qdrant, git=followed)
        self.registry = registry = Registry(home, config, self.sources, database, watcher)

        self.stream, commands = EventStream(database), Commands(home.path, review)
        self.broker = Broker(qdrant.look_again, lambda: self.refresher.ask(), review)
        self.announcer = Announcer(config.node, self.stream, self.broker, commands)
        self.refresher = Refresher(registry, self.sources, self.announcer, self.ready)
        self.review = ReviewService(home, registry, self.announcer, review)

        self.memory = MemoryService(home, config, database, registry.settings_of, review)
        announce_guard = partial(call_soon, asyncio.get_running_loop(), self.announcer.guarded)
        resources = Resources(config, database, self.memory, registry.settings_of, announce_guard)
        observers = [make(resources) for make in OBSERVERS]
        passing = PassingProvider(home)
        providers = [one.provide for one in (passing, *observers, self.memory.notes) if isinstance(one, Provider)]
        views = Views([provide_rules, *providers], config.budget.tokens_per_session)
        setup = HookSetup(config, views, Observers(observers, self.alerts.hook_failed), self._session_alerts)
        self.sessions = SessionStore(database)
        self.keeper = SessionKeeper(registry, self.sessions, setup, home.printed)
        tidier = Tidier(registry, self.keeper, self.sessions, self.review, self.ready)
        self.hooks = HookService(self.keeper, database, self.alerts, [qdrant.store.note_activity, tidier.note_hook])

        self.chats = ChatService(home)
        self.team = TeamService(home, config, self.memory.memory, self.broker, qdrant.store, followed, review)
        self.dashboard = Dashboard(home, partial(dashboard, self), review)
        self.services: list[Service] = [
            watcher,
            *self.sources,
            StateFile(home, database, registry, self.keeper, self.stream, review),
            self.memory,
            self.memory.eraser,
            passing,
            self.chats,
            self.broker,
            commands,
            self.announcer,
            self.team,
            *(one for one in observers if isinstance(one, Service)),
            self.keeper,
            registry,
            WorktreeWatch(registry, watcher),
            self.hooks,
            self.refresher,
            self.review,
            tidier,
            ClockWatch(self._look_again),
            self.config_file,
            self.dashboard,
            ToolHost(home),
        ]
        """They are stopped in the opposite order, so each comes after those that it uses."""

        registry.on_refresh, self.keeper.on_delivery = self.announcer.refreshed, self.announcer.delivered
        registry.listeners += [review, self.review.announce_changes, tidier.check_for_gone_projects]
        self.keeper.on_leaving = tidier.check_for_gone_projects
        self.sources.add_listener(review)
        self._tasks, self._configuring = BackgroundTasks(review), asyncio.Lock()
        self._unconfigured: dict[str, Problem] = {}

    async def start(self) -> None:
        await self.chats.require(self.config_file.config)
        self._tasks.start("start", self._load)

    async def stop(self) -> None:
        await self._tasks.stop()
        for service in reversed(self.services):
            with logger.catch(message=f"The service '{service.name}' did not stop well"):
                await service.stop()

    async def reload(self) -> None:
        """Read the configuration again. If it is wrong, the old one stays."""
        async with self._configuring:
            await self.config_file.read()
            await asyncio.gather(*map(self._configure, self.services))
            self.alerts.review()

    def reload_soon(self) -> None:
        self._tasks.start("reload", self.reload)

    def problems(self) -> list[Problem]:
        """Return those that belong to no single project."""
        of_services = (problem for service in self.services for problem in service.problems())
        return [*self._tasks.problems, *self._unconfigured.values(), *of_services]

    def _session_alerts(self, request: HookRequest) -> list[str]:
        return [*self.config_file.alerts(), *installation.session_alerts(self.home, request.environment, request.asked)]

    def _all_problems(self) -> list[Alert]:
        own = [(root, problem) for root in self.registry.served for problem in self.registry.problems_of(root)]
        return [*((None, problem) for problem in self.problems()), *own]

    def _look_again(self) -> None:
        for service in self.services:
            service.look_again()

    async def _load(self) -> None:
        async def start(service: Service) -> None:
            await self._configure(service)
            self._tasks.start(service.name, service.run)

        try:
            async with self._configuring:
                await asyncio.gather(self.sources.catch_up(_FIRST_POLL_SECONDS), *map(start, self.services))
        finally:
            self.ready.set()
        self.alerts.review()

    async def _configure(self, service: Service) -> None:
        try:
            await service.configure(self.config_file.config)
        except Exception as error:
            logger.exception("The service '{}' could not be configured", service.name)
            message = f"could not take up its settings ({type(error).__name__}); the log says why"
            self._unconfigured[service.name] = Problem(service.name, message)
        else:
            self._unconfigured.pop(service.name, None)
