"""The projects that the daemon is serving.

To *serve* a project is to watch it and keep its rules in memory. A hook starts that, and so do `history`, `diff`,
`pause`, `rollback`, `resume`, `refresh-now`, `review`, a proposed rule, and a request for a chat's context. `status`
and `show` start serving only a project that is paused, rolled back or has a change to review. Serving ends when the
project is excluded, after a day without a session or anything to review, or as soon as its folder is gone and its last
session has ended.
"""

import asyncio
import math
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from livectx.core import git
from livectx.core.corrections.proposals import Proposals
from livectx.core.delta.receipts import pause_notice
from livectx.core.project import recorded_ids
from livectx.core.project.configured import resolve_entry, worktree_entries
from livectx.core.project.places import follow_move
from livectx.core.project.settings import ProjectSettings
from livectx.core.project.worker import ProjectWorker
from livectx.core.refresh.publisher import Publisher
from livectx.core.refresh.records import RefreshResult, RefreshState
from livectx.core.refresh.throttle import RefreshThrottleConfig, Throttle
from livectx.core.review.assistant_edits import AssistantEdits
from livectx.core.review.review import ReviewSetup
from livectx.core.services import Listeners, Service
from livectx.core.settings.config import Config, ProjectConfig
from livectx.core.settings.exclusion import is_excluded
from livectx.core.sources.disk import is_unicode, printable
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.core.store.projects import roots_to_serve
from livectx.core.watching.watcher import Watcher
from livectx.plumbing.errors import ExcludedError, LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import BackgroundTasks
from livectx.plumbing.workers import FolderWorkers, StuckError, unless_stuck

T = TypeVar("T")

SILENCE_SECONDS = 24 * 3600
"""A session that has been silent for this long is no longer counted as open."""
# A rewrite that fails is tried again for ever, and a reload must not wait for that.
_LONGEST_REWRITE_SECONDS = 20
# With the wait for a save, this leaves a hook time to answer, and is too short for the project to count as stuck.
_GIT_SECONDS = 0.8
NOT_ANSWERING = "is not answering; its file system may be stuck, and only this project is held up"


class _Resolved(NamedTuple):
    """An entry of `projects`, as it was found on disk."""

    root: str
    entry: ProjectConfig
    worktrees: Mapping[str, ProjectConfig]

    @classmethod
    def of(cls, given: ProjectConfig) -> "_Resolved":
        root, entry = resolve_entry(given)
        return cls(root, entry, worktree_entries(root, entry))


class ServedProject:
    """A project that the daemon serves: the worker that owns it, and the publisher of its refreshes."""

    def __init__(self, worker: ProjectWorker, publisher: Publisher, on_problems: Callable[[], None]) -> None:
        self.worker, self.publisher = worker, publisher
        self.opened_at = time.time()
        self._tasks = BackgroundTasks(on_problems)
        self._first_try = asyncio.get_running_loop().create_future()
        self._tasks.start("starting", self._start)

    @property
    def is_paused(self) -> bool:
        """Such a project is served with no session too, so that its pause or rollback shows while it applies."""
        return self.worker.snapshot.rule_set.pause is not None and self.worker.snapshot.exists

    def problems(self) -> list[Problem]:
        rules, found = self.worker.snapshot.rule_set, []
        if self._is_stuck():
            found.append(Problem(self.worker.root, NOT_ANSWERING))
        if rules.edited_in_pause and self.is_paused:
            found.append(Problem(rules.state, pause_notice(rules.state, rules.version, rules.edited_in_pause)))
        return [*found, *self._tasks.problems, *rules.problems, *self.publisher.problems]

    async def wait_for_start(self) -> None:
        """Wait until it has started, or has failed to once. Raises `StuckError`."""
        await unless_stuck(self._first_try, *self.publisher.threads)

    async def do(self, work: Callable[[Publisher], Awaitable[T]]) -> T:
        """Do something with its publisher. If that gets stuck, it goes on by itself, and `StuckError` is raised."""
        await self.wait_for_start()
        if self._is_stuck():
            raise StuckError
        return await unless_stuck(asyncio.ensure_future(work(self.publisher)), *self.publisher.threads)

    def rewrite_soon(self) -> asyncio.Task[None]:
        return self._tasks.start("writing the outputs", self.publisher.rewrite)

    async def stop(self) -> None:
        await self._tasks.stop()
        await self.publisher.stop()
        self._end_first_try()
        # If the project is opened again, its new worker must not begin while this one still writes.
        with suppress(StuckError):
            for thread in self.publisher.threads:
                await thread.run_unless_stuck(lambda: None)

    def _is_stuck(self) -> bool:
        return any(thread.is_stuck() for thread in self.publisher.threads)

    async def _start(self) -> None:
        try:
            await self.publisher.start()
        finally:
            self._end_first_try()

    def _end_first_try(self) -> None:
        if not self._first_try.done():
            self._first_try.set_result(None)


class Registry(Service):
    """Knows which projects are served. Only opening one starts serving it, and exclusion is checked only here."""

    name = "projects"

    def __init__(self, home: Home, config: Config, sources: Sources, database: Database, watcher: Watcher) -> None:
        self.folders = FolderWorkers()
        self.on_refresh: Callable[[str, RefreshResult], None] = lambda root, result: None
        self.listeners = Listeners()
        """Each is called when the problems of a project may have changed, or whether its folder is there."""
        self._home, self._config, self._off = home, config, home.folders_off()
        self._sources, self._database, self._watcher = sources, database, watcher
        self._review = ReviewSetup(database, AssistantEdits(), _GIT_SECONDS, Proposals(home).move)
        self._served: dict[str, ServedProject] = {}
        self._closing: dict[str, asyncio.Event] = {}
        self._newest_config = config
        self._entries: dict[str, ProjectConfig] = {}
        self._resolved: dict[ProjectConfig, _Resolved] = {}
        self._worktrees: frozenset[str] = frozenset()
        """The roots in `_entries` that the configuration does not name itself."""
        self._has_entries = asyncio.Event()
        self._off_problem: Problem | None = None
        self._tasks, self._configuring = BackgroundTasks(), asyncio.Lock()

    @property
    def served(self) -> Mapping[str, ServedProject]:
        return dict(self._served)

    def find(self, root: str, folder: str | None = None) -> ServedProject | None:
        """Return a project if `open` would, and it is served already."""
        return None if self._is_excluded(folder or root) else self._served.get(root)

    def for_looking(self, root: str, folder: str) -> ProjectWorker:
        """Return a worker to make a report with. For a project that is not served, it keeps nothing that it finds."""
        self._refuse_if_excluded(root, folder)
        if served := self._served.get(root):
            return served.worker
        return ProjectWorker(
            root, self.settings_of(root), self._sources, Database(), replace(self._review, is_read_only=True)
        )

    def settings_of(self, root: str) -> ProjectSettings:
        """This may be called on any thread."""
        settings = ProjectSettings.of(self._entries.get(root), self._config, self._off)
        return replace(settings, is_worktree=True) if root in self._worktrees else settings

    def is_configured(self, root: str) -> bool:
        return root in self._entries

    def has_missing_worktree(self) -> bool:
        return any(not self._served[root].worker.snapshot.exists for root in self._worktrees & self._served.keys())

    async def find_worktrees(self) -> None:
        """Serve those that were added since the configuration was read, and let go of those that were removed."""
        await self.configure(self._newest_config)

    async def open(self, root: str, folder: str | None = None) -> ProjectWorker:
        """Serve a project from now on. Raises `ExcludedError` if it is excluded, or that folder in it is."""
        served = await self._open(root, folder)
        served.publisher.watch_every_folder()
        return served.worker

    async def open_and_start(self, root: str) -> ServedProject:
        served = await self._open(root, None)
        await served.wait_for_start()
        return served

    async def root_of(self, folder: str) -> str:
        """Return the root of the project around a folder that a user has named."""
        if not os.path.isabs(folder) or not await self._is_folder(folder):
            raise LivectxError(f"{folder} is not the absolute path of a folder; name a project's folder.")
        root = await self.folders.of(folder).run_unless_stuck(partial(git.project_root, folder))
        self._refuse_if_excluded(root, None)
        if not is_unicode(root):
            raise LivectxError(f"The name of {printable(root)} is not UTF-8; rename that folder.")
        if root not in self._served:
            await self._serve_if_paused_or_waiting(root)
        return root

    async def close(self, root: str) -> None:
        if served := self._served.pop(root, None):
            self._closing[root] = asyncio.Event()
            try:
                await served.stop()
            finally:
                self._closing.pop(root).set()
            self.listeners.tell()

    async def configure(self, config: Config) -> None:
        self._newest_config = config
        async with self._configuring:
            config = self._newest_config
            resolved = await asyncio.gather(*map(self._resolve, config.projects))
            self._resolved = {entry: found for entry, found in zip(config.projects, resolved, strict=True) if found}
            named = {one.root: one.entry for one in self._resolved.values()}
            worktrees = {root: entry for one in self._resolved.values() for root, entry in one.worktrees.items()}
            before, self._entries, self._config = self._entries, worktrees | named, config
            self._worktrees = frozenset(worktrees.keys() - named.keys())
            self._read_folders_off()
            self._has_entries.set()
            await asyncio.gather(*(self._reconfigure(root, root in before) for root in list(self._served)))
            since = time.time() - SILENCE_SECONDS
            known = await self._database.worker.run(partial(roots_to_serve, self._database, seen_since=since))
            await asyncio.gather(*map(self.open_if_wanted, {*self._entries, *known} - self._served.keys()))

    async def stop(self) -> None:
        await self._tasks.stop()
        await asyncio.gather(*map(self.close, list(self._served)))

    def problems(self) -> list[Problem]:
        stuck = (Problem(printable(folder), NOT_ANSWERING) for folder in self.folders.stuck_folders())
        return [*filter(None, [self._off_problem]), *stuck]

    def shared_problems(self) -> list[Problem]:
        """Return those that keep some rules of every project from being current."""
        return [*self._sources["qdrant"].problems(), *self._watcher.problems()]

    def problems_of(self, root: str) -> list[Problem]:
        """A folder that is gone is a problem only if the configuration names it."""
        if (served := self._served.get(root)) is None:
            return []
        is_missing = root in self._entries and root not in self._worktrees and not served.worker.snapshot.exists
        return [*([Problem(root, "does not exist")] if is_missing else []), *served.problems()]

    async def _serve_if_paused_or_waiting(self, root: str) -> None:
        """Reports must show a pause or a waiting change, also if the folder was moved, or missing at the start."""
        await self.folders.of(root).run_unless_stuck(partial(follow_move, self._database, root, self._review))
        if root in await self._database.worker.run(partial(roots_to_serve, self._database, seen_since=math.inf)):
            await self.open_if_wanted(root)

    async def _open(self, root: str, folder: str | None) -> ServedProject:
        await self._has_entries.wait()
        while closing := self._closing.get(root):
            await closing.wait()
        self._refuse_if_excluded(root, folder)
        if root not in self._served:

            async def on_result(result: RefreshResult) -> None:
                self.on_refresh(root, result)

            worker = ProjectWorker(root, self.settings_of(root), self._sources, self._database, self._review)
            throttle = Throttle(RefreshThrottleConfig())
            publisher = Publisher(worker, self._watcher, throttle, RefreshState(), on_result, self.listeners.tell)
            self._configure_throttle(publisher)
            self._served[root] = ServedProject(worker, publisher, self.listeners.tell)
        return self._served[root]

    def _refuse_if_excluded(self, root: str, folder: str | None) -> None:
        if self._is_excluded(folder or root):
            self.folders.of(root).submit(partial(recorded_ids.note_place, self._home.data, root, self._is_excluded))
            raise ExcludedError(root)

    def _is_excluded(self, folder: str) -> bool:
        return is_excluded(folder, self._config.exclude, self._off)

    async def _is_folder(self, path: str) -> bool:
        return await self.folders.of(path).run_unless_stuck(partial(os.path.isdir, path))

    def _read_folders_off(self) -> None:
        try:
            self._off, self._off_problem = self._home.folders_off(), None
        except LivectxError as error:
            self._off_problem = Problem("configuration", str(error))

    def _configure_throttle(self, publisher: Publisher) -> None:
        settings = self._config.refresh.model_dump()
        period = settings.pop("periodic_interval_seconds")
        publisher.configure(RefreshThrottleConfig(**settings), period)

    async def _resolve(self, entry: ProjectConfig) -> _Resolved | None:
        """One whose folder is not answering stays as it was, and is taken up when it answers."""
        worker = self.folders.of(entry.path)
        resolving = asyncio.wrap_future(worker.submit(partial(_Resolved.of, entry)))

        async def configure_later() -> None:
            await resolving
            await self.configure(self._newest_config)

        try:
            return await unless_stuck(resolving, worker)
        except StuckError:
            self._tasks.start("configuring a project", configure_later)
            return self._resolved.get(entry)

    async def _reconfigure(self, root: str, was_configured: bool) -> None:
        if (served := self._served.get(root)) is None:
            return
        if self._is_excluded(root) or (was_configured and root not in self._entries and not served.is_paused):
            await self.close(root)
            return
        self._configure_throttle(served.publisher)
        if (settings := self.settings_of(root)) != served.worker.settings:
            served.worker.configure(settings)
            rewriting = served.rewrite_soon()
            with suppress(StuckError, TimeoutError):
                async with asyncio.timeout(_LONGEST_REWRITE_SECONDS):
                    await unless_stuck(rewriting, *served.publisher.threads)

    async def open_if_wanted(self, root: str) -> None:
        with suppress(StuckError, ExcludedError):
            if root in self._entries or await self._is_folder(root):
                await self.open_and_start(root)
