"""What the daemon does for a team: it replicates the memory, backs it up, and knows the other nodes."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from livectx.core.events.mqtt import Broker
from livectx.core.services import Health, Service
from livectx.core.settings.config import BackupConfig, Config, without_secrets
from livectx.core.sources.followed_source import FollowedSource
from livectx.core.sources.qdrant.store import RuleStore
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.retries import Backoff
from livectx.plumbing.tasks import BackgroundTasks, cancel
from livectx.team.roster import NodeReport, read_report
from livectx.text.measure import digest

if TYPE_CHECKING:
    from livectx.team.replicator import Replicator

_WELL = ("ok", "connected", "catching up")
_BACKUP_RESTART_SECONDS = 0.1


class TeamService(Service):
    name = "team"

    def __init__(
        self,
        home: Home,
        config: Config,
        memory: Memory,
        broker: Broker,
        store: RuleStore,
        followed: FollowedSource,
        on_problems: Callable[[], None],
    ) -> None:
        self._home, self._config, self._memory, self._broker = home, config, memory, broker
        self._store, self._followed, self._on_problems = store, followed, on_problems
        self._tasks = BackgroundTasks(on_problems)
        store.listeners.append(self._announce)
        followed.listeners.append(self._announce)
        self._replicator: Replicator | None = None
        self._backup_failure: str | None = None
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._stored: tuple[object, str] = (None, "")

    def problems(self) -> list[Problem]:
        backup = [Problem("backup", self._backup_failure)] if self._backup_failure else []
        return [*(self._replicator.problems if self._replicator else ()), *backup, *self._tasks.problems]

    def health(self) -> list[Health]:
        urls = {"replication": next(iter(self._config.team.etcd), None), "backup": self._config.backup.url}
        return [
            Health(name, None if state == "off" else state in _WELL, state, without_secrets(urls[name] or ""))
            for name, state in self.states.items()
        ]

    def status(self) -> dict[str, Any]:
        return {name: {"state": state} for name, state in self.states.items()}

    @property
    def states(self) -> dict[str, str]:
        backup = "off" if "backup" not in self._running else "failing" if self._backup_failure else "ok"
        return {"replication": self._replicator.state if self._replicator else "off", "backup": backup}

    @property
    def nodes_by_replica(self) -> dict[str, str]:
        """The names of the team's other nodes, by the replica id that their writes carry."""
        return self._replicator.nodes_by_replica if self._replicator else {}

    async def configure(self, config: Config) -> None:
        self._config = config
        if await self._stop_unless("replication", config.team):
            self._replicator = None
            if config.team.etcd:
                from livectx.team.replicator import Replicator

                self._replicator = Replicator(self._memory, config.team, self._introduce, self._on_problems)
                self._start("replication", config.team, self._replicator.run)
        # One that is failing tries again at once, as after a restore.
        if await self._stop_unless("backup", None if self._backup_failure else config.backup):
            self._backup_failure = None
            if config.backup.url:
                self._start("backup", config.backup, lambda: self._back_up(config.backup))
        self._announce()

    async def stop(self) -> None:
        await self._tasks.stop()

    def _announce(self) -> None:
        """Over MQTT, for a team that has no etcd."""
        own = self._introduce()
        about = {"node": own.node, "rule_version": own.rule_version}
        self._broker.publish_about(json.dumps(about, separators=(",", ":"), ensure_ascii=False))

    async def report(self) -> dict[str, Any]:
        own, others, projects = self._introduce(), list[NodeReport](), []
        if self._replicator:
            own, others = (await self._replicator.report())[1], self._replicator.others
            projects = await asyncio.to_thread(self._replicator.replica.projects)
        # A machine whose memory was restored has left a report under its earlier replica id.
        online = {own.node, *(other.node for other in others if other.online)}
        others = [other for other in others if other.online or other.node not in online]
        named, broker = {own.node, *(other.node for other in others)}, self._broker
        for node, topics in broker.nodes.items():
            if node not in named:
                about = read_report(topics.get("about", b"")) or NodeReport(node="")
                state = topics.get("status") == b"online" if broker.state == "connected" else None
                others.append(about.model_copy(update={"node": node, "online": state}))
        nodes = [own.model_copy(update={"online": True}), *sorted(others, key=lambda other: other.node)]
        return {
            "name": self._config.team.name,
            "nodes": [node.model_dump() | {"this": node is nodes[0]} for node in nodes],
            "projects": projects,
            "replication": {"state": self.states["replication"], "position": own.position, "outbox": own.outbox},
            "backup": {"state": self.states["backup"]},
            "problems": [str(problem) for problem in self.problems()],
        }

    def _introduce(self) -> NodeReport:
        """The rule version covers what nodes share: the rule store and the followed repositories."""
        snapshot = self._store.snapshot
        if snapshot is not self._stored[0]:
            # Nodes of different releases compare this, so its form is fixed.
            rules = (
                [one.name, one.text, one.project, one.authority, one.priority, one.globs] for one in snapshot.rules
            )
            self._stored = snapshot, digest(*sorted(map(json.dumps, rules)))
        commits = sorted(self._followed.commits())
        return NodeReport(node=self._config.node[:300], rule_version=digest(self._stored[1], *commits)[:12])

    async def _stop_unless(self, name: str, settings: object) -> bool:
        if name in self._running and self._running[name][0] != settings:
            await cancel([self._running.pop(name)[1]])
        return name not in self._running

    def _start(self, name: str, settings: object, work: Callable[[], Awaitable[None]]) -> None:
        self._running[name] = settings, self._tasks.start(name, work)

    async def _back_up(self, settings: BackupConfig) -> None:
        from livectx.team.backup.keeper import Backup

        backoff = Backoff(first=1, longest=300)

        def tell(failure: str | None) -> None:
            self._backup_failure = failure
            if not failure:
                backoff.reset()
            self._on_problems()

        while True:
            try:
                await Backup(self._home, settings, self._memory).supervise(tell)
            except* (LivectxError, OSError) as errors:
                tell(str(errors.exceptions[0]))
            await asyncio.sleep(backoff.next_pause() if self._backup_failure else _BACKUP_RESTART_SECONDS)
