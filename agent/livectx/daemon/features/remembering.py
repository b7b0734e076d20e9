"""What the daemon does for the memory: it tells who wrote each note, and when sessions start and end."""

import asyncio
import json
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from livectx.clients.calls import tool_calls
from livectx.clients.events import HookEvent, Moment
from livectx.clients.values import Json
from livectx.errors import LivectxError
from livectx.memory import notes
from livectx.memory.projects import ProjectRef, derived_id, project_at
from livectx.memory.provider import NoteProvider
from livectx.memory.rows import now
from livectx.problems import Problem
from livectx.sources import git
from livectx.sources.disk import look
from livectx.store.session import Session, SessionKey
from livectx.tasks import call_soon, wait_for_alarm

if TYPE_CHECKING:
    from livectx.daemon.core import Daemon

_RETRY_SECONDS = 5
_WRITING_TOOLS = ("memory_log_thought", "memory_set_context", "memory_write")


class Remembering:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon, self._memory = daemon, daemon.memory
        self.provider = NoteProvider(
            self._memory, lambda root: self._project(root).id, self._written_by, lambda: daemon.config.team.push_notes
        )
        self._projects: dict[str, tuple[str, object, ProjectRef]] = {}
        self._write_failure: Problem | None = None
        self._missed: tuple[SessionKey, Moment, str] | None = None
        self._loop, self._alarm = asyncio.get_running_loop(), asyncio.Event()
        # A write may have to wait for an import, and no hook waits with it.
        self._writer = ThreadPoolExecutor(1, "memory")

    @property
    def problem(self) -> Problem | None:
        return self.provider.problem or self._write_failure

    def before(self, key: SessionKey, payload: Json, event: HookEvent) -> None:
        """Note a session's own writes before it is answered, so that they are not echoed to it."""
        written = [(json.dumps(key), fingerprint) for fingerprint in _fingerprints(payload)]
        if written and not self._daemon.excludes(os.path.realpath(event.cwd)):
            with self._daemon.database.writing() as connection:
                connection.executemany("INSERT OR IGNORE INTO authors VALUES (?, ?)", written)

    def after(self, key: SessionKey, event: HookEvent) -> None:
        if event.moment in (Moment.START, Moment.RESUME, Moment.END) and not key.agent:
            self._writer.submit(self._record, key, event.moment, now())

    async def keep_trying(self) -> None:
        """The last write that failed, so that its problem ends with the cause."""
        while True:
            await wait_for_alarm(self._alarm, None)
            await asyncio.sleep(_RETRY_SECONDS)
            if self._missed and self._write_failure:
                self._writer.submit(self._record, *self._missed)

    async def close(self) -> None:
        await asyncio.to_thread(self._writer.shutdown)

    def _record(self, key: SessionKey, moment: Moment, time: str) -> None:
        session = self._daemon.courier.session(key)
        if session is None or self._daemon.excludes(session.launch.folder):
            return
        project = self._project(session.project)
        row = {
            "id": derived_id("session", self._daemon.config.node, key.client, key.id),
            "session_id": key.id,
            "hostname": self._daemon.config.node,
            "project": project.name,
            "metadata": json.dumps({"client": key.client, "project_id": project.id}),
        }
        try:
            with self._memory.writing() as writer:
                writer.put("infra_sessions", row | {"started_at": time}, replacing=False)
                writer.put("infra_sessions", row | {"ended_at": time if moment is Moment.END else None})
        except (LivectxError, OSError) as error:
            self._write_failure, self._missed = Problem("memory", f"cannot be written: {error}"), (key, moment, time)
            call_soon(self._loop, self._alarm.set)
        else:
            self._write_failure = None
        self._daemon.alerts.review_soon()

    def _written_by(self, session: Session) -> Collection[str]:
        rows = self._daemon.database.query("SELECT fingerprint FROM authors WHERE session = ?", json.dumps(session.key))
        return {fingerprint for (fingerprint,) in rows}

    def _project(self, root: str) -> ProjectRef:
        """Worked out again only when the remote or the configured id may have changed."""
        served = self._daemon.projects.served.get(root)
        own_id = served.project.settings.id if served else None
        config, known, project = self._projects.get(root, ("", None, None))
        if project is None or (look(config), own_id) != known:
            config = git.config_file(root)
            known = look(config), own_id
            project = project_at(root, own_id)
            self._projects[root] = config, known, project
        return project


def _fingerprints(payload: Json) -> Iterator[str]:
    """Each client names an MCP tool in its own way, but all end with the tool's own name."""
    for name, given in tool_calls(payload):
        if name.endswith(_WRITING_TOOLS):
            yield notes.fingerprint(given.get("content"), given.get("key"), given.get("value"))
            values = given.get("params")
            yield from map(notes.fingerprint, values[:100] if isinstance(values, list) else ())
