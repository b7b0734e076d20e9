"""The daemon's parts, and what passes between them."""

import asyncio
import os
import time
from collections import Counter
from dataclasses import asdict

from loguru import logger

from livectx.clients import CLIENTS
from livectx.config import Config, MqttConfig
from livectx.daemon.dashboard.listener import Dashboard
from livectx.daemon.features.chatting import Chatting
from livectx.daemon.features.fetcher import Fetcher
from livectx.daemon.features.remembering import Remembering
from livectx.daemon.features.teaming import Teaming
from livectx.daemon.features.working_sets import WorkingSets
from livectx.daemon.housekeeping import SILENCE_SECONDS, Housekeeping
from livectx.daemon.projects import Projects, Served
from livectx.daemon.reporting.alerts import Alert, Alerts
from livectx.daemon.settings import Overrides, read_settings, reload_on_edits
from livectx.delivery.courier import Courier
from livectx.delivery.providers import Provider, provide_rules
from livectx.errors import LivectxError
from livectx.events.commands import Commands
from livectx.events.mqtt import Broker
from livectx.events.stream import Event, EventStream
from livectx.home import Home
from livectx.memory.database import Memory
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.refresh.records import RefreshResult
from livectx.sources.followed import followed_in
from livectx.sources.qdrant.store import RuleStore
from livectx.sources.watcher import Watcher
from livectx.store.database import Database
from livectx.store.session import Offer, Session
from livectx.store.sessions import SessionStore
from livectx.tasks import BackgroundTasks, call_soon, cancel, wait_for_alarm
from livectx.text.measure import estimate_tokens

_HOOK_PRECISION_SECONDS = 60
_FIRST_POLL_SECONDS = 6
_REQUEST_PAUSE_SECONDS = 0.5


class Daemon:
    def __init__(self, home: Home, overrides: Overrides, database: Database) -> None:
        self.home, self.config = home, read_settings(home, overrides)
        self.counts: Counter[str] = Counter()
        self.ready = asyncio.Event()
        """Set once the configured projects are loaded and the rule store has had time to answer."""
        self._overrides = overrides
        self._loop = asyncio.get_running_loop()
        self.alerts = Alerts(self._all_problems, self._announce_problem)
        self.store = RuleStore.from_settings(self.config.qdrant, home.snapshot)
        self.store.listeners.append(self._shared_rules_changed)
        self.database, self.watcher = database, Watcher()
        self.stream, self.sessions = EventStream(self.database), SessionStore(self.database)
        self.hooks_last_fired = {name: database.counter(f"hook {name}") for name in CLIENTS}
        parts = (self.store, self.database, self.watcher)
        self.projects = Projects(home, self.config, parts, self._refreshed, self.alerts.review)
        self.memory = Memory(home.memory)
        self.remembering, self.working_sets, self.chatting = Remembering(self), WorkingSets(self), Chatting(home)
        self.fetcher, self.teaming = Fetcher(self._shared_rules_changed), Teaming(self, self.memory)
        providers: list[Provider] = [provide_rules, self.working_sets.provide, self.remembering.provider]
        self.courier = Courier(self, self.sessions, providers, home.printed)
        self._refresh_asked, self._force_asked = asyncio.Event(), False
        self.broker = Broker(self.store.poll_soon, self.ask_for_refresh, self.alerts.review)
        self._commands = Commands(home.path, self.alerts.review)
        self._config_problem: Problem | None = None
        self.dashboard, self.housekeeping = Dashboard(self), Housekeeping(self)
        self._reloading = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        if self.config.chat.required:
            await self.chatting.configure(self.config.chat)
            if problem := self.chatting.problem:
                await self.chatting.close()
                raise LivectxError(f"`chat.required` is set, and {problem.message}")
        work = {
            "start": self._load,
            "rule store": self.store.keep_polling,
            "followed repositories": self.fetcher.keep_fetching,
            "configuration": lambda: reload_on_edits(self.home, self.watcher, self.reload),
            "refresh requests": self._serve_refresh_requests,
            "memory": self.remembering.keep_trying,
            **self.housekeeping.work,
        }
        self._tasks = [BackgroundTasks().start(name, task) for name, task in work.items()]

    async def stop(self) -> None:
        await cancel(self._tasks)
        await self.dashboard.close()
        for root in self.projects.served:
            await self.projects.let_go(root)
        await self.broker.configure(MqttConfig(), "")
        await self._commands.configure(())
        await self.watcher.close()
        await self.remembering.close()
        await self.chatting.close()
        await self.teaming.close()

    async def reload(self) -> None:
        """Read the configuration again. If it is wrong, the old one stays."""
        async with self._reloading:
            config = self.config
            try:
                off = self.home.folders_off()
            except LivectxError as error:
                off, self._config_problem = self.projects.off, Problem("configuration", str(error))
            else:
                self._config_problem = None
            try:
                config = read_settings(self.home, self._overrides)
            except LivectxError as error:
                self._config_problem = Problem("configuration", f"{error} The earlier settings stay in force.")
            if config != self.config:
                logger.info("The configuration was reloaded")
            await self._apply(config, off)

    async def refresh(self, roots: list[str], *, force: bool) -> list[Event]:
        """Refresh by hand. Each outcome is an event, whether or not it was published."""

        async def one(root: str) -> Event:
            served = await self.projects.ready(root)
            result = await served.manager.refresh_now(force)
            published, event = served.last_published
            return event if published is result else self._refresh_event(root, result)

        return list(await asyncio.gather(*map(one, roots)))

    def ask_for_refresh(self, *, force: bool = False) -> None:
        """Any number of requests before the next refresh make one."""
        self._force_asked |= force
        self._refresh_asked.set()

    @property
    def problems(self) -> list[Problem]:
        """Those that belong to no single project."""
        holders = (self.alerts, self.watcher, self.broker, self.remembering, self.chatting, self.dashboard)
        own = (self._config_problem, *(holder.problem for holder in holders))
        parts = (*self.store.problems, *self.database.problems, *self._commands.problems)
        return [*filter(None, own), *parts, *self.fetcher.problems, *self.teaming.problems]

    def note_hook(self, client: str) -> None:
        now = int(time.time())
        if abs(now - self.hooks_last_fired[client]) >= _HOOK_PRECISION_SECONDS:
            self.hooks_last_fired[client] = now
            self.database.set_counter(f"hook {client}", now)

    def excludes(self, folder: str) -> bool:
        return self.projects.excludes(folder)

    def project(self, root: str) -> Project:
        return self.projects.join(root).project

    def delivered(self, session: Session, offer: Offer) -> None:
        call_soon(self._loop, lambda: self._announce_delivery(session, offer))

    def _all_problems(self) -> list[Alert]:
        own = [(root, problem) for root, served in self.projects.served.items() for problem in served.problems]
        return [*((None, problem) for problem in self.problems), *own]

    def _announce_problem(self, root: str | None, problem: Problem) -> None:
        self.stream.send(self.stream.make("problem", self.config.node, root, problem._asdict()))

    def _shared_rules_changed(self) -> None:
        self.teaming.announce()
        self.alerts.review()

    def _announce_delivery(self, session: Session, offer: Offer) -> None:
        tokens = estimate_tokens(offer.answer.text)
        self.counts.update(deliveries=1, delivered_tokens=tokens)
        details = {
            "client": session.key.client,
            "session": session.key.id,
            "agent": session.key.agent or None,
            "version": offer.version,
            "changes": offer.answer.changed,
            "tokens": tokens,
        }
        logger.info("Sent {} tokens to {} session {}", tokens, session.key.client, session.key.id[:8])
        self.stream.send(self.stream.make("delivery", self.config.node, session.project, details))

    async def _refreshed(self, served: Served, result: RefreshResult) -> None:
        event = self._refresh_event(root := served.project.root, result)
        served.last_published = result, event
        self.counts["refreshes" if result.success else "failed_refreshes"] += 1
        if result.success:
            changes = ", ".join(result.changes_detected[:10]) or "no change"
            logger.info("Refreshed {} ({}): {}; version {}", root, result.mode.value, changes, result.version)
        self.stream.send(event)
        self.broker.publish_refresh(event)
        self._commands.send(event)
        self.alerts.review()

    def _refresh_event(self, root: str, result: RefreshResult) -> Event:
        return self.stream.make("refresh", self.config.node, root, asdict(result))

    async def _apply(self, config: Config, off: frozenset[str]) -> None:
        self.config = config
        self.store.configure(config.qdrant)
        await self.broker.configure(config.mqtt, config.node)
        await self._commands.configure(config.callbacks)
        self.fetcher.configure(followed_in(self.home, config.follow))
        await self.teaming.configure(config)
        self.teaming.announce()
        await self.dashboard.configure(config.dashboard.port)
        await asyncio.gather(self.chatting.configure(config.chat), self.projects.configure(config, off))
        self.alerts.review()

    async def _load(self) -> None:
        try:
            async with self._reloading:
                await self._apply(self.config, self.projects.off)
            sessions = await asyncio.to_thread(self.courier.sessions, seen_since=time.time() - SILENCE_SECONDS)
            roots = {session.project for session in sessions if os.path.isdir(session.project)}
            await asyncio.gather(self.store.first_poll(_FIRST_POLL_SECONDS), *map(self.projects.ready, roots))
        finally:
            self.ready.set()

    async def _serve_refresh_requests(self) -> None:
        await self.ready.wait()
        while True:
            await wait_for_alarm(self._refresh_asked, None)
            force, self._force_asked = self._force_asked, False
            if force:
                await self.fetcher.fetch_all()
            await asyncio.gather(*(served.manager.refresh_now(force) for served in self.projects.served.values()))
            await asyncio.sleep(_REQUEST_PAUSE_SECONDS)
