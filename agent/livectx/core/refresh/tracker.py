"""Keeping a project read, by turning the cues of its watch and of the sources into reads."""

import asyncio
import time
from collections.abc import Sequence

from livectx.core.project.interest import Interest
from livectx.core.project.project import Project
from livectx.core.project.worker import ProjectWorker
from livectx.core.rules.model import RuleSet
from livectx.core.sources import tree
from livectx.core.watching.watch import POLL_SECONDS, FileEvent
from livectx.core.watching.watcher import Watcher
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import wait_for_alarm
from livectx.text.paths import is_within

_UNSETTLED_SECONDS = 0.1
# Walking a project may take at most this share of one processor.
_SURVEY_SHARE = 0.05


class Tracker:
    def __init__(self, worker: ProjectWorker, watcher: Watcher | None) -> None:
        self._worker, self._watcher = worker, watcher
        self._watch = watcher and watcher.watch(self._heard, worker.root)
        self._survey = tree.Survey(frozenset(), frozenset(), complete=True)
        self._survey_wanted, self._survey_allowed_at = False, 0.0
        self._watched = Interest()
        # Mirrors depend only on the managed rules, so many worktrees without a session need few watches.
        self._watches_every_folder = not worker.settings.is_worktree
        self._alarm, self._walking = asyncio.Event(), asyncio.Lock()
        worker.listeners.append(self._was_read)
        worker.sources.add_listener(self._alarm.set)

    @property
    def problems(self) -> list[Problem]:
        if self._survey.complete:
            return []
        outcome = "nested files in the rest are found only when a session goes there"
        return [Problem(".", f"has more than the limit of {tree.MOST_FOLDERS:,} watched folders; {outcome}")]

    def watch_every_folder(self) -> None:
        if not self._watches_every_folder:
            self._watches_every_folder = self._survey_wanted = True
            self._alarm.set()

    def close(self) -> None:
        self._worker.listeners.remove(self._was_read)
        self._worker.sources.remove_listener(self._alarm.set)
        if self._watcher and self._watch:
            self._watcher.forget(self._watch)

    async def read(self, *, survey: bool = False) -> RuleSet:
        """With `survey`, the project is first walked for new folders and nested files."""
        async with self._walking:
            if survey:
                await self._walk()
            return await self._worker.run(self._watch_and_read)

    async def run(self) -> None:
        # After a failure this is called again, and the read that failed is still due.
        self._alarm.set()
        while True:
            is_polling = bool(self._watch and self._watch.failure)
            self._survey_wanted |= is_polling
            pauses = [_UNSETTLED_SECONDS] if self._worker.snapshot.unsettled else []
            if is_polling:
                pauses.append(POLL_SECONDS)
            elif self._survey_wanted:
                pauses.append(self._survey_allowed_at - time.monotonic())
            await wait_for_alarm(self._alarm, min(pauses, default=None))
            await self.read(survey=self._survey_wanted and time.monotonic() >= self._survey_allowed_at)

    async def _walk(self) -> None:
        worker, self._survey_wanted, seconds = self._worker, False, 0.0
        self._watches_every_folder |= bool(worker.settings.output)
        before_listing = self._watch.add if self._watch and self._watches_every_folder else lambda folder: None
        walk = tree.Walk(worker.root, worker.settings.markers, worker.settings.excludes, before_listing)

        def advance(project: Project) -> bool:
            nonlocal seconds
            # The thread's own time, so that neither a busy machine nor a stuck file system puts the next walk off.
            started = time.thread_time()
            if survey := walk.advance():
                self._survey = survey
                project.take_survey(survey)
            seconds += time.thread_time() - started
            return survey is not None

        while not await worker.run(advance):
            pass
        self._survey_allowed_at = time.monotonic() + seconds / _SURVEY_SHARE

    def _watch_and_read(self, project: Project) -> RuleSet:
        """The folders are watched before they are read, so that no change falls between the two."""
        if self._watch:
            self._watched = self._worker.snapshot.interest
            for folder in self._watched.folders:
                self._watch.add(folder)
            self._watch.keep_only(self._survey.folders | self._watched.folders, self._watched.paths)
        return project.read()

    def _was_read(self) -> None:
        snapshot = self._worker.snapshot
        if snapshot.unsettled or (self._watch and snapshot.interest != self._watched):
            self._alarm.set()

    def _heard(self, changes: Sequence[FileEvent] | None) -> None:
        if changes is None or any(map(self._reshapes_tree, changes)):
            self._survey_wanted = True
        elif not any(self._worker.snapshot.interest.covers(change.path) for change in changes):
            return
        self._alarm.set()

    def _reshapes_tree(self, change: FileEvent) -> bool:
        folder, _, name = change.path.rpartition("/")
        if change.path in self._survey.folders or change.path == self._worker.root:
            return True
        # A walk that is under way has found folders that the last survey lacks.
        if folder not in self._survey.folders and not (self._walking.locked() and is_within(folder, self._worker.root)):
            return False
        if name in self._worker.settings.markers:
            return folder not in self._survey.marked
        return change.is_folder and not tree.is_skipped(name)
