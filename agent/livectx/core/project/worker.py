"""The way to a project from the event loop."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from livectx.core.project.places import folder_id
from livectx.core.project.project import Project, Snapshot
from livectx.core.project.settings import ProjectSettings
from livectx.core.review.review import ReviewSetup
from livectx.core.services import Listeners
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.tasks import call_soon
from livectx.plumbing.workers import SerialWorker

T = TypeVar("T")


class ClosedError(LivectxError):
    """A job came too late, since its project is no longer served."""


class ProjectWorker:
    """Owns one `Project`, and runs all that uses it or its files on one thread, so that no other can get stuck there.

    The event loop sees only `snapshot`, which the project replaces after each read that found something new.
    """

    def __init__(
        self,
        root: str,
        settings: ProjectSettings,
        sources: Sources,
        database: Database,
        review: ReviewSetup | None = None,
    ) -> None:
        self.root, self.sources = root, sources
        self.thread = SerialWorker("project")
        self.snapshot = Snapshot()
        self.listeners = Listeners()
        """Each is called on the event loop when there is a new snapshot."""
        self._settings, self._database, self._loop = settings, database, asyncio.get_running_loop()
        self._review = review
        self._project: Project | None = None
        self._is_closed, self._folder_id = False, ""

    @property
    def settings(self) -> ProjectSettings:
        return self._settings

    def configure(self, settings: ProjectSettings) -> None:
        """The jobs that begin from now on have these settings."""
        self._settings = settings

    def close(self) -> None:
        """Every job that has not begun raises `ClosedError`, so nothing more is read or recorded."""
        self._is_closed = True

    async def run(self, job: Callable[[Project], T]) -> T:
        return await self.thread.run(partial(self._run, job))

    async def run_unless_stuck(self, job: Callable[[Project], T]) -> T:
        """Raises `StuckError` if the project's file system has stopped answering."""
        return await self.thread.run_unless_stuck(partial(self._run, job))

    def _run(self, job: Callable[[Project], T]) -> T:
        if self._is_closed:
            raise ClosedError(f"{self.root} is no longer being served; try again.")
        before, self._folder_id = self._folder_id, folder_id(self.root)
        # A folder that has taken this path, or has come back to it, may bring a history of its own.
        if self._project is None or self._folder_id not in (before, ""):
            self._project = Project(
                self.root, self._settings, self.sources, self._database, self._publish, self._review
            )
        self._project.settings = self._settings
        return job(self._project)

    def _publish(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        call_soon(self._loop, self.listeners.tell)
