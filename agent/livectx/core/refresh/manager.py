"""The Python API: one project's refreshes in the caller's own process."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from loguru import logger

from livectx.core.project.settings import ProjectSettings
from livectx.core.project.worker import ClosedError, ProjectWorker
from livectx.core.refresh.callbacks import Callback, Callbacks
from livectx.core.refresh.publisher import Publisher
from livectx.core.refresh.records import RefreshMode, RefreshResult, RefreshState, refresh_stats
from livectx.core.refresh.throttle import RefreshThrottleConfig, Throttle
from livectx.core.settings.config import Config
from livectx.core.settings.loading import load_config
from livectx.core.sources.qdrant.source import QdrantSource
from livectx.core.sources.qdrant.store import RuleStore
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.core.watching.watcher import Watcher
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import BackgroundTasks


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
        self._period = periodic_interval_seconds if enable_periodic_refresh else None
        self._throttle = Throttle(throttle_config or RefreshThrottleConfig())
        self._callbacks = Callbacks()
        self._publisher: Publisher | None = None
        self._watcher: Watcher | None = None
        self._tasks, self._starting = BackgroundTasks(), asyncio.Lock()

    def add_refresh_callback(self, callback: Callback) -> None:
        """Call this with the result of each refresh that is published or fails. A plain function gets a thread."""
        self._callbacks.add(callback)

    def remove_refresh_callback(self, callback: Callback) -> None:
        self._callbacks.remove(callback)

    async def start(self, project_root: str | Path | None = None, output_path: str | Path | None = None) -> bool:
        """Start on a project, by default the working folder. A relative output counts from the project.

        Returns False if it is running already, or if the folder is missing or excluded.
        """
        async with self._starting:
            if self._publisher:
                return False
            home = Home.from_environment()
            config = load_config(home)
            if (found := _find_project(project_root, output_path, config, home.folders_off())) is None:
                return False
            store = self._rule_store or RuleStore.from_settings(config.qdrant)
            await store.poll()
            worker = ProjectWorker(*found, Sources(home, config, qdrant=QdrantSource(store)), Database())
            self._watcher = Watcher() if self._watching else None
            self._publisher = Publisher(worker, self._watcher, self._throttle, self.state, self._callbacks.call)
            self._publisher.configure(self._throttle.config, self._period)
            await self._publisher.start()
            if self._monitoring:
                self._tasks.start("rule store", store.keep_polling)
            return True

    async def stop(self) -> None:
        async with self._starting:
            publisher, self._publisher = self._publisher, None
        await self._tasks.stop()
        if publisher:
            await publisher.stop()
        if self._watcher:
            await self._watcher.stop()
        await self._callbacks.close()

    async def __aenter__(self) -> Self:
        """The block's end stops the manager. `start` it before the block or inside it."""
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def refresh_now(self, force: bool = False, mode: RefreshMode = RefreshMode.MANUAL) -> RefreshResult:
        """Refresh without waiting for quiet. `force` also skips the limits, and publishes even if nothing changed."""
        async with self._starting:
            publisher = self._publisher
        if publisher:
            with suppress(ClosedError):
                return await publisher.refresh_now(force=force, mode=RefreshMode(mode))
        return RefreshResult(False, RefreshMode(mode), error="the manager is not running; call start() first")

    def get_refresh_stats(self) -> dict[str, Any]:
        return refresh_stats(self.state)


def _find_project(
    root: str | Path | None, output: str | Path | None, config: Config, off: frozenset[str]
) -> tuple[str, ProjectSettings] | None:
    given = os.path.abspath(os.path.expanduser(root or "."))
    real = os.path.realpath(given)
    if output is not None:
        output = os.path.normpath(os.path.join(given, os.path.expanduser(output)))
        output = real + output[len(given) :] if output.startswith(given + "/") else output
    settings = ProjectSettings.find(real, config, off).with_output(output)
    if not os.path.isdir(real) or settings.excludes(real):
        logger.warning("{} is not a folder, or is excluded", real)
        return None
    return real, settings


async def start_live_refresh(
    project_root: str | Path | None = None, output_path: str | Path | None = None, enable_periodic: bool = False
) -> LiveRefreshManager:
    """Build a manager with the default throttle, and start it. Raises LivectxError if it cannot start."""
    manager = LiveRefreshManager(enable_periodic_refresh=enable_periodic)
    if not await manager.start(project_root, output_path):
        raise LivectxError(f"{project_root or os.getcwd()} is not a folder, or is excluded; name another project.")
    return manager
