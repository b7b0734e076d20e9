"""Keeping a project read: turns the watcher's and the rule store's cues into reads."""

import asyncio
import os
import time
from collections.abc import Callable, Collection
from functools import partial

from livectx.clients import MARKERS
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.rules.model import RuleSet
from livectx.sources import tree
from livectx.sources.watcher import Watcher
from livectx.tasks import call_soon, wait_for_alarm

_UNSETTLED_SECONDS = 0.1
# Walking a project may take at most this share of the time.
_SURVEY_SHARE = 0.05


class Tracker:
    def __init__(self, project: Project, watcher: Watcher | None, on_read: Callable[[RuleSet], None]) -> None:
        self._project, self._watcher, self._on_read = project, watcher, on_read
        self._survey = tree.Survey(frozenset(), frozenset(), complete=True)
        self._survey_wanted, self._survey_allowed_at = False, 0.0
        self._alarm = asyncio.Event()
        self._watched: object = None
        project.on_change = partial(call_soon, asyncio.get_running_loop(), self._was_read)
        project.store.listeners.append(self.wake)

    @property
    def problems(self) -> list[Problem]:
        if self._survey.complete:
            return []
        outcome = "nested files in the rest are found only when a session goes there"
        return [Problem(".", f"has more than the limit of {tree.MOST_FOLDERS:,} watched folders; {outcome}")]

    def wake(self) -> None:
        self._alarm.set()

    def close(self) -> None:
        self._project.on_change = lambda: None
        self._project.store.listeners.remove(self.wake)
        if self._watcher:
            self._watcher.forget(self._heard)
        self._watcher = None

    async def read(self, *, survey: bool = False) -> RuleSet:
        if survey:
            self._survey_wanted, started = False, time.monotonic()
            self._survey = await asyncio.to_thread(self._project.survey)
            self._survey_allowed_at = started + (time.monotonic() - started) / _SURVEY_SHARE
        await asyncio.to_thread(self._project.read)
        return self._take_note()

    async def run(self) -> None:
        while True:
            pauses = [_UNSETTLED_SECONDS] if self._project.unsettled else []
            if self._survey_wanted:
                pauses.append(self._survey_allowed_at - time.monotonic())
            await wait_for_alarm(self._alarm, min(pauses, default=None))
            await self.read(survey=self._survey_wanted and time.monotonic() >= self._survey_allowed_at)

    def _take_note(self) -> RuleSet:
        if self._watcher and self._watched != (watched := (self._survey.folders, self._project.interest.folders)):
            self._watched = watched
            self._watcher.watch(self._heard, watched[0] | watched[1])
        # Another thread may have read again since, and an older rule set must never follow a newer one.
        self._on_read(rule_set := self._project.rule_set)
        return rule_set

    def _was_read(self) -> None:
        self._take_note()
        if self._project.unsettled:
            self.wake()

    def _heard(self, paths: Collection[str] | None) -> None:
        if paths is None or any(map(self._reshapes_tree, paths)):
            self._survey_wanted = True
        elif not any(map(self._project.interest.covers, paths)):
            return
        self.wake()

    def _reshapes_tree(self, path: str) -> bool:
        folder, name = os.path.split(path)
        if path in self._survey.folders or path == self._project.root:
            return True
        if folder not in self._survey.folders:
            return False
        if name in MARKERS:
            return folder not in self._survey.marked
        return not tree.is_skipped(name) and os.path.isdir(path)
