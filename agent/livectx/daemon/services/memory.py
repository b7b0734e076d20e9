"""What the daemon does for the memory: it provides notes to sessions, and records when sessions start and end."""

import asyncio
import json
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from livectx.core import git
from livectx.core.project.settings import ProjectSettings
from livectx.core.services import Health, Service, health_of
from livectx.core.sessions.state import Session
from livectx.core.settings.config import Config
from livectx.core.sources.disk import look
from livectx.core.store.database import Database
from livectx.core.store.sessions import AuthorStore
from livectx.daemon.services.eraser import Eraser
from livectx.memory.database import Memory
from livectx.memory.excluded import Exclusions
from livectx.memory.project_ids import project_at
from livectx.memory.projects import ProjectRef, derived_id
from livectx.memory.provider import NoteProvider
from livectx.memory.schema import now
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import call_soon, wait_for_alarm
from livectx.plumbing.workers import SerialWorker

_RETRY_SECONDS = 5
_MOST_PROJECTS = 1000


class MemoryService(Service):
    """Holds the daemon's connection to the memory. It writes on its own worker, as a write may have to wait."""

    name = "memory"

    def __init__(
        self,
        home: Home,
        config: Config,
        database: Database,
        settings_of: Callable[[str], ProjectSettings],
        on_problems: Callable[[], None],
    ) -> None:
        self.memory, self.authors = Memory(home.memory), AuthorStore(database)
        self._config, self._settings_of, self._on_problems = config, settings_of, on_problems
        self.eraser = Eraser(home, self.memory, on_problems)
        self.notes = NoteProvider(
            self.memory,
            self._project,
            lambda session: self.authors.written_by(session.key),
            lambda: self._config.team.push_notes,
            self.eraser.check_soon,
        )
        self._data = home.data
        self._config_files: dict[str, str] = {}
        self._projects: dict[str, ProjectRef] = {}
        self._write_failure: Problem | None = None
        self._missed_write: Callable[[], None] | None = None
        self._loop, self._alarm, self._writer = asyncio.get_running_loop(), asyncio.Event(), SerialWorker("memory")

    def exclusions(self) -> Exclusions:
        # These two settings are the same for every project.
        settings = self._settings_of("/")
        return Exclusions(settings.exclude, settings.off, self._data)

    def projects_in_use(self) -> list[ProjectRef]:
        """The projects that sessions have been in. No folder is looked at, since one may not be answering."""
        return list(self._projects.values())

    def record_session(self, session: Session) -> None:
        """Note that a session has started or ended, without waiting for the write. Call it on its project's worker."""
        key, node, project = session.key, self._config.node, self._project(session.project)
        row: dict[str, object] = {
            "id": derived_id("session", node, key.client, key.id),
            "session_id": key.id,
            "hostname": node,
            "project": project.name,
            "metadata": json.dumps({"client": key.client, "project_id": project.id}),
        }
        self._writer.submit(partial(self._write, row, now(), has_ended=session.has_ended))

    async def configure(self, config: Config) -> None:
        self._config = config

    async def run(self) -> None:
        """Try the last write that failed again, so that its problem ends with the cause."""
        while True:
            await wait_for_alarm(self._alarm, None)
            await asyncio.sleep(_RETRY_SECONDS)
            if self._missed_write and self._write_failure:
                await self._writer.run(self._missed_write)

    async def stop(self) -> None:
        await self._writer.run(lambda: None)

    def problems(self) -> list[Problem]:
        return list(filter(None, [self.notes.problem or self._write_failure]))

    def health(self) -> list[Health]:
        return [health_of("memory", self.problems(), str(self.memory.path))]

    def _write(self, row: dict[str, object], time: str, *, has_ended: bool) -> None:
        before = self._write_failure
        try:
            with self.memory.writing() as writer:
                writer.put("infra_sessions", row | {"started_at": time}, replacing=False)
                writer.put("infra_sessions", row | {"ended_at": time if has_ended else None})
        except (LivectxError, OSError) as error:
            self._write_failure = Problem("memory", f"cannot be written: {error}")
            self._missed_write = partial(self._write, row, time, has_ended=has_ended)
            call_soon(self._loop, self._alarm.set)
        else:
            self._write_failure = None
        if self._write_failure != before:
            self._on_problems()

    def _project(self, root: str) -> ProjectRef:
        signature = look(config) if (config := self._config_files.get(root)) else 0
        if isinstance(signature, int):
            if len(self._config_files) >= _MOST_PROJECTS:
                self._config_files.clear()
                self._projects.clear()
            self._config_files[root] = config = git.config_file(root)
            signature = look(config)
        project = _project_at(root, self._settings_of(root).bounds.project_id, self._data, signature)
        self._projects[root] = project
        return project._replace(exclusions=self.exclusions())


@lru_cache(_MOST_PROJECTS)
def _project_at(root: str, own_id: str | None, data: Path, signature: object) -> ProjectRef:
    """The signature of git's configuration is only there to make a changed remote a new call."""
    return project_at(root, own_id, data)
