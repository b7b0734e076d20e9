"""The configuration of a running daemon: the file, the command line on top of it, and noticing edits."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from livectx.config import Config, ProjectConfig, load_config, parse_config
from livectx.home import Home
from livectx.sources.disk import COMEBACK_SECONDS, look
from livectx.sources.watcher import Watcher
from livectx.tasks import wait_for_alarm


@dataclass(frozen=True)
class Overrides:
    """What `livectx run` was given."""

    projects: tuple[str, ...] = ()
    output: str | None = None
    mqtt: str | None = None


def read_settings(home: Home, overrides: Overrides) -> Config:
    config = load_config(home)
    projects = {entry.path: entry for entry in config.projects}
    for path in overrides.projects:
        entry = projects.get(path) or ProjectConfig(path=path)
        projects[path] = entry.model_copy(update={"output": overrides.output or entry.output})
    url = overrides.mqtt and parse_config({"mqtt": {"url": overrides.mqtt}}, home.path, "--mqtt").mqtt.url
    mqtt = config.mqtt.model_copy(update={"url": url or config.mqtt.url})
    return config.model_copy(update={"projects": tuple(projects.values()), "mqtt": mqtt})


async def reload_on_edits(home: Home, watcher: Watcher, reload: Callable[[], Awaitable[object]]) -> None:
    alarm, path, known = asyncio.Event(), str(home.config), None

    def heard(paths: Collection[str] | None) -> None:
        if paths is None or any(os.path.basename(changed) in names for changed in paths):
            alarm.set()

    try:
        while True:
            places = (path, os.path.realpath(path))
            names = {os.path.basename(place) for place in places}
            watcher.watch(heard, map(os.path.dirname, places))
            await wait_for_alarm(alarm, None)
            while (seen := look(path)) != known:
                # A half-saved file may be valid, and lack the line that excludes a project.
                await asyncio.sleep(COMEBACK_SECONDS)
                if look(path) == seen:
                    known = seen
                    await reload()
    finally:
        watcher.forget(heard)
