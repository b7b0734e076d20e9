"""The configuration of a running daemon: the file, the command line on top of it, and noticing edits."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from loguru import logger

from livectx.core.delta.receipts import refused_notice
from livectx.core.services import Service
from livectx.core.settings.config import Config, ProjectConfig, real_path
from livectx.core.settings.loading import load_config, parse_config, with_refused_limits
from livectx.core.sources.disk import COMEBACK_SECONDS, look
from livectx.core.watching.watch import POLL_SECONDS, FileEvent
from livectx.core.watching.watcher import Watcher
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import wait_for_alarm


@dataclass(frozen=True)
class Overrides:
    """What `livectx run` was given."""

    projects: tuple[str, ...] = ()
    output: str | None = None
    mqtt: str | None = None


class ConfigFile(Service):
    """Holds the configuration in force, and calls `reload` when its file has been edited."""

    name = "configuration"

    def __init__(
        self, home: Home, overrides: Overrides, watcher: Watcher, reload: Callable[[], Awaitable[None]]
    ) -> None:
        self._known = look(str(home.config))
        self.config = _read_config(home, overrides)
        self._home, self._overrides, self._watcher, self._reload = home, overrides, watcher, reload
        self._problem: Problem | None = None

    async def read(self) -> None:
        """Read the file again. If it is wrong, only what it keeps out is taken up."""
        try:
            config = await asyncio.to_thread(_read_config, self._home, self._overrides)
        except LivectxError as error:
            self.config = await asyncio.to_thread(with_refused_limits, self.config, self._home)
            outcome = "The earlier settings stay in force, and so does any `exclude` or `review: all` in the file."
            self._problem = Problem("configuration", f"{error} {outcome}")
            return
        if config != self.config:
            logger.info("The configuration was reloaded")
        self.config, self._problem = config, None

    async def run(self) -> None:
        alarm, path, names = asyncio.Event(), str(self._home.config), set[str]()

        def heard(changes: Sequence[FileEvent] | None) -> None:
            if changes is None or any(os.path.basename(change.path) in names for change in changes):
                alarm.set()

        watch = self._watcher.watch(heard)
        try:
            while True:
                places = (path, os.path.realpath(path))
                names, folders = {os.path.basename(place) for place in places}, set(map(os.path.dirname, places))
                for folder in folders:
                    watch.add(folder)
                watch.keep_only(folders, places)
                if (seen := look(path)) == self._known:
                    await wait_for_alarm(alarm, POLL_SECONDS if watch.failure else None)
                    continue
                # A half-saved file may be valid, and lack the line that excludes a project.
                await asyncio.sleep(COMEBACK_SECONDS)
                if look(path) == seen:
                    self._known = seen
                    await self._reload()
        finally:
            self._watcher.forget(watch)

    def alerts(self) -> list[str]:
        """For the user of each session. It may be called on any thread."""
        problem = self._problem
        return [refused_notice(problem.message)] if problem else []

    def problems(self) -> list[Problem]:
        return [self._problem] if self._problem else []


def _read_config(home: Home, overrides: Overrides) -> Config:
    config = load_config(home)
    projects = list(config.projects)
    for path in overrides.projects:
        entry = next((one for one in projects if real_path(one.path) == path), ProjectConfig(path=path))
        projects = [one for one in projects if one is not entry]
        projects.append(entry.model_copy(update={"output": overrides.output or entry.output}))
    url = overrides.mqtt and parse_config({"mqtt": {"url": overrides.mqtt}}, home.path, "--mqtt").mqtt.url
    mqtt = config.mqtt.model_copy(update={"url": url or config.mqtt.url})
    return config.model_copy(update={"projects": tuple(projects), "mqtt": mqtt})
