"""Noticing that a worktree was added to, or removed from, a project that has `worktrees: true`."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from livectx.core import git
from livectx.core.services import Service
from livectx.core.settings.config import Config
from livectx.core.watching.watch import POLL_SECONDS, FileEvent, Watch
from livectx.core.watching.watcher import Watcher
from livectx.daemon.registry import Registry
from livectx.plumbing.tasks import wait_for_alarm
from livectx.plumbing.workers import StuckError


class WorktreeWatch(Service):
    """Watches git's own list of worktrees, and has the registry read it again whenever it may have changed."""

    name = "worktrees"

    def __init__(self, registry: Registry, watcher: Watcher) -> None:
        self._registry, self._watcher, self._alarm = registry, watcher, asyncio.Event()
        self._projects: list[str] = []
        self._awaited: set[str] = set()
        """The files whose changes matter. Those of any folder do."""
        registry.listeners.append(self._notice_missing_folders)

    async def configure(self, config: Config) -> None:
        self._projects = [entry.path for entry in config.projects if entry.worktrees]
        self._alarm.set()

    async def run(self) -> None:
        while True:
            if self._projects:
                await self._watch_while_wanted()
            await wait_for_alarm(self._alarm, None)

    async def _watch_while_wanted(self) -> None:
        watch = self._watcher.watch(self._heard)
        try:
            while self._projects:
                folders, awaited = set[str](), set[str]()
                for path in self._projects:
                    with suppress(StuckError):
                        found = await self._registry.folders.of(path).run_unless_stuck(partial(_watch, watch, path))
                        folders, awaited = folders | found[0], awaited | found[1]
                self._awaited = awaited
                watch.keep_only(folders)
                # The list is read only now, so that no change falls between reading and watching.
                await self._registry.find_worktrees()
                await wait_for_alarm(self._alarm, POLL_SECONDS if watch.failure else None)
        finally:
            self._watcher.forget(watch)

    def _heard(self, changes: Sequence[FileEvent] | None) -> None:
        if changes is None or any(change.path in self._awaited or change.is_folder for change in changes):
            self._alarm.set()

    def _notice_missing_folders(self) -> None:
        """A worktree that was deleted without git stays in git's list."""
        if self._registry.has_missing_worktree():
            self._alarm.set()


def _watch(watch: Watch, path: str) -> tuple[set[str], set[str]]:
    """Watch the folders in which git lists a project's worktrees, and return them and the files that matter."""
    root = git.project_root(path)
    repository = git.repository(root) or os.path.join(root, ".git")
    listing = os.path.join(repository, "worktrees")
    watch.add(listing)
    records, awaited = git.worktree_records(repository), set[str]()
    for folder in records:
        watch.add(folder)
        awaited.add(os.path.join(folder, "gitdir"))
        # Git writes an index at most of its commands, and only the first one is news.
        if not os.path.exists(index := os.path.join(folder, "index")):
            awaited.add(index)
    return {listing, *records}, awaited
