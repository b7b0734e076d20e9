"""One project's refreshes. This is the Python API, and what the daemon runs for each project."""

import asyncio
import math
import os
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self

from loguru import logger

from livectx.config import load_config
from livectx.errors import LivectxError
from livectx.home import Home
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.project.settings import ProjectSettings
from livectx.refresh.callbacks import Callback, Callbacks
from livectx.refresh.outputs import Outputs
from livectx.refresh.records import RefreshMode, RefreshResult, RefreshState
from livectx.refresh.throttle import RefreshThrottleConfig, Throttle
from livectx.refresh.tracker import Tracker
from livectx.rules.model import FOLLOWED_PREFIX, STORE_PREFIX, RuleSet, changed_origins
from livectx.sources.qdrant.store import RuleStore
from livectx.sources.watcher import Watcher
from livectx.store.database import Database
from livectx.tasks import BackgroundTasks, cancel, wait_for_alarm
from livectx.text.measure import digest, timestamp

_STORE_WAIT_SECONDS = 8
_REMOTE = (STORE_PREFIX, FOLLOWED_PREFIX)


class _Running(NamedTuple):
    project: Project
    tracker: Tracker
    outputs: Outputs


class LiveRefreshManager:
    """Watches one project's rules, and publishes each change once, to an output file and to callbacks.

    It needs no daemon, and keeps its state in memory. Without a `rule_store`, it reads the one that
    the livectx home is configured with.
    """

    def __init__(
        self,
        *,
        rule_store: RuleStore | None = None,
        throttle_config: RefreshThrottleConfig | None = None,
        enable_file_watching: bool = True,
        enable_rule_monitoring: bool = True,
        enable_periodic_refresh: bool = False,
        periodic_interval_seconds: float = 300,
    ) -> None:
        if not periodic_interval_seconds > 0:
            raise ValueError("periodic_interval_seconds must be more than 0")
        self.state = RefreshState()
        self._rule_store = rule_store
        self._watching, self._monitoring = enable_file_watching, enable_rule_monitoring
        self._period = periodic_interval_seconds if enable_periodic_refresh else math.inf
        self._throttle = Throttle(throttle_config or RefreshThrottleConfig())
        self._callbacks = Callbacks()
        self._running: _Running | None = None
        self._own_watcher: Watcher | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._alarm, self._lock = asyncio.Event(), asyncio.Lock()
        self._published: Mapping[str, str] | None = None
        self._seen_version = ""
        self._period_began = 0.0
        self._on_read: Callable[[], None] = lambda: None

    def add_refresh_callback(self, callback: Callback) -> None:
        """Call this with the result of each refresh that is published or fails. A plain function gets a thread."""
        self._callbacks.add(callback)

    def remove_refresh_callback(self, callback: Callback) -> None:
        self._callbacks.remove(callback)

    async def start(self, project_root: str | Path | None = None, output_path: str | Path | None = None) -> bool:
        """Start on a project, by default the working folder. A relative output counts from the project.

        Returns False if it is running already, or if the folder is missing or excluded.
        """
        async with self._lock:
            if self._running or (project := _own_project(project_root, output_path, self._rule_store)) is None:
                return False
            await project.store.poll()
            self._own_watcher = Watcher() if self._watching else None
            await self._follow(project, self._own_watcher)
            if self._monitoring:
                self._tasks.append(BackgroundTasks().start("rule store", project.store.keep_polling))
            return True

    async def stop(self) -> None:
        running, self._running = self._running, None
        tasks, self._tasks = self._tasks, []
        await cancel(tasks)
        if running:
            running.tracker.close()
        if self._own_watcher:
            await self._own_watcher.close()
        await self._callbacks.close()

    async def __aenter__(self) -> Self:
        """The block's end stops the manager. `start` it before the block or inside it."""
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def refresh_now(self, force: bool = False, mode: RefreshMode = RefreshMode.MANUAL) -> RefreshResult:
        """Refresh without waiting for quiet. `force` also skips the limits, and publishes even if nothing changed."""
        if self._running:
            await self._running.project.store.catch_up(_STORE_WAIT_SECONDS)
        return await self._refresh(RefreshMode(mode), force=force)

    def get_refresh_stats(self) -> dict[str, Any]:
        last, minute_ago = self.state.last_refresh_at, datetime.now(UTC) - timedelta(minutes=1)
        return {
            "total_refreshes": self.state.refresh_count,
            "last_refresh_at": timestamp(last.timestamp()) if last else None,
            "refreshes_last_minute": sum(moment > minute_ago for moment in self.state.refresh_history),
            "pending_changes": sorted(self.state.pending_changes),
        }

    async def _follow(self, project: Project, watcher: Watcher | None) -> None:
        """Take charge of a project. Changes since the last run that its record remembers become pending."""
        self._published, self._seen_version = None, ""
        tracker = Tracker(project, watcher, self._noticed)
        running = self._running = _Running(project, tracker, Outputs(project))
        first = await tracker.read()
        rule_set = await tracker.read(survey=True)
        remembered = project.record.get("published")
        self._publish(project, {**rule_set.hashes, **first.hashes} if remembered is None else remembered)
        await running.outputs.write(rule_set)
        self._noticed(project.rule_set)
        self._period_began = time.monotonic()
        self._tasks += [
            BackgroundTasks().start("tracker", tracker.run),
            BackgroundTasks().start("throttle", self._schedule),
        ]

    def _noticed(self, rule_set: RuleSet) -> None:
        if self._published is not None and rule_set.version != self._seen_version:
            self._seen_version = rule_set.version
            self.state.pending_changes = set(changed_origins(self._published, rule_set.hashes))
            if self.state.pending_changes:
                self._throttle.edited(time.monotonic())
            else:
                self._throttle.settled()
        self._alarm.set()
        self._on_read()

    async def _schedule(self) -> None:
        while running := self._running:
            now, outputs = time.monotonic(), running.outputs
            automatic = (
                max(outputs.retry_at, self._throttle.allowed_at()) if outputs.failure else self._throttle.due_at()
            )
            periodic = max(self._period_began + self._period, self._throttle.allowed_at())
            if periodic <= now:
                self._period_began = now
                await self.refresh_now(mode=RefreshMode.PERIODIC)
            elif automatic <= now:
                await self._refresh(RefreshMode.AUTOMATIC, force=False)
            elif self._mirrors_in_doubt(running):
                async with self._lock:
                    await self._mend_mirrors(running)
            else:
                # A retry that is overdue is waiting for a pending refresh.
                mirrors = outputs.mirror_retry_at if outputs.mirror_retry_at > now else math.inf
                await wait_for_alarm(self._alarm, min(automatic, periodic, mirrors, now + 3600) - now)

    async def _refresh(self, mode: RefreshMode, *, force: bool) -> RefreshResult:
        async with self._lock:
            if self._running is None:
                return RefreshResult(False, mode, error="the manager is not running; call start() first")
            self.state.is_refreshing = True
            try:
                result = await self._attempt(self._running, mode, force=force)
            finally:
                self.state.is_refreshing = False
                self._alarm.set()
        if force or not result.metadata.keys() & {"skipped", "throttled"}:
            await self._callbacks.call(result)
        return result

    async def _attempt(self, running: _Running, mode: RefreshMode, *, force: bool) -> RefreshResult:
        (project, tracker, outputs), started = running, time.monotonic()
        # An automatic refresh follows a read, and any later edit brings another.
        rule_set = project.rule_set if mode is RefreshMode.AUTOMATIC else await tracker.read(survey=True)
        changes = changed_origins(self._published or {}, rule_set.hashes)

        def result(error: str | None, **metadata: object) -> RefreshResult:
            elapsed = round((time.monotonic() - started) * 1000, 1)
            triggers = sorted({"on_rule_update" if c.startswith(_REMOTE) else "on_file_change" for c in changes})
            updated = 0 if error else len(changes)
            details = (changes, updated, rule_set.tokens, error, metadata, triggers, rule_set.version)
            return RefreshResult(error is None, mode, elapsed, *details)

        if not force and (wait := self._throttle.allowed_at() - time.monotonic()) > 0:
            return result(f"throttled for another {math.ceil(wait)} s", throttled=True, retry_after_seconds=wait)
        await outputs.write(rule_set)
        if outputs.failure:
            return result(str(outputs.failure))
        metadata, outputs.news = outputs.news, {}
        if changes or force:
            self._count_refresh()
        self._publish(project, rule_set.hashes)
        self._noticed(project.rule_set)
        return result(None, **metadata, **({} if changes else {"skipped": True}))

    def _publish(self, project: Project, hashes: Mapping[str, str]) -> None:
        if hashes != self._published:
            project.record.set("published", hashes)
        self._published, self._seen_version = hashes, ""
        self._throttle.settled()
        stored = {origin for origin in hashes if origin.startswith(_REMOTE)}
        self.state.last_rules_hash = digest(*(hashes[origin] for origin in sorted(stored)))
        self.state.last_file_hash = digest(*(hashes[origin] for origin in sorted(hashes.keys() - stored)))

    def _count_refresh(self) -> None:
        now = datetime.now(UTC)
        self._throttle.refreshed(time.monotonic())
        self.state.refresh_count += 1
        self.state.last_refresh_at = now
        self.state.refresh_history = [*(t for t in self.state.refresh_history if t > now - timedelta(hours=1)), now]

    def _mirrors_in_doubt(self, running: _Running) -> bool:
        """While a change is pending, its refresh will see to them."""
        return running.outputs.mirrors_unchecked and running.project.rule_set.hashes == self._published

    async def _mend_mirrors(self, running: _Running) -> None:
        if self._mirrors_in_doubt(running):
            await running.outputs.mirror(running.project.rule_set)
            self._on_read()


def _own_project(root: str | Path | None, output: str | Path | None, store: RuleStore | None) -> Project | None:
    home, given = Home.from_environment(), os.path.abspath(os.path.expanduser(root or "."))
    config, real = load_config(home), os.path.realpath(given)
    if output is not None:
        output = os.path.normpath(os.path.join(given, os.path.expanduser(output)))
        output = real + output[len(given) :] if output.startswith(given + "/") else output
    settings = ProjectSettings.of(real, home, config, home.folders_off()).with_output(output)
    if not os.path.isdir(real) or settings.excludes(real):
        logger.warning("{} is not a folder, or is excluded", real)
        return None
    return Project(real, settings, store or RuleStore.from_settings(config.qdrant), Database())


async def start_live_refresh(
    project_root: str | Path | None = None, output_path: str | Path | None = None, enable_periodic: bool = False
) -> LiveRefreshManager:
    """Build a manager with the default throttle, and start it. Raises LivectxError if it cannot start."""
    manager = LiveRefreshManager(enable_periodic_refresh=enable_periodic)
    if not await manager.start(project_root, output_path):
        raise LivectxError(f"{project_root or os.getcwd()} is not a folder, or is excluded; name another project.")
    return manager


class HostedManager(LiveRefreshManager):
    """A manager inside the daemon, which supplies the project, the watcher and the settings."""

    async def follow(self, project: Project, watcher: Watcher, on_read: Callable[[], None]) -> None:
        self._on_read = on_read
        async with self._lock:
            await self._follow(project, watcher)

    def configure(self, throttle: RefreshThrottleConfig, period: float | None) -> None:
        self._throttle.config, self._period = throttle, period or math.inf
        self._alarm.set()

    async def catch_up(self, *, rewrite: bool = False) -> None:
        """Read the project now. With `rewrite`, write the output too, as after a change of its path."""
        async with self._lock:
            if running := self._running:
                rule_set = await running.tracker.read(survey=rewrite)
                await (running.outputs.write(rule_set) if rewrite else self._mend_mirrors(running))
                self._alarm.set()

    @property
    def problems(self) -> list[Problem]:
        return self._running.outputs.problems + self._running.tracker.problems if self._running else []
