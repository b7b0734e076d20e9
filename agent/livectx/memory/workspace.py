"""The memory as a tool or a command sees it: from one folder, with the user's settings."""

from contextlib import suppress
from functools import cached_property

from livectx import connection
from livectx.config import load_config
from livectx.errors import LivectxError, NotRunningError
from livectx.exclusion import is_excluded
from livectx.home import Home
from livectx.memory import embeddings
from livectx.memory.branches import branch_at
from livectx.memory.database import Memory
from livectx.memory.project_ids import project_at
from livectx.memory.projects import ProjectRef
from livectx.memory.timeline import Timeline
from livectx.memory.versions import Row
from livectx.project.settings import configured_projects
from livectx.sources.git import project_root


class Workspace:
    """A workspace is the memory as seen from one folder, with the user's settings."""

    def __init__(self, home: Home, folder: str) -> None:
        self.home, self.root = home, project_root(folder)
        self.memory = Memory(home.memory)
        self.config = load_config(home)
        semantic = self.config.memory.semantic is not False and embeddings.is_available()
        self.embeddings = embeddings.Embeddings(self.memory, home.data / "models") if semantic else None

    @property
    def here(self) -> ProjectRef:
        self.refuse_if_excluded()
        return self._project

    def timeline(self, author: str | None) -> Timeline:
        """The branch is read each time, since it can change while a server runs."""
        return Timeline(self.memory, self.here, author, branch_at(self.root))

    def refuse_if_excluded(self) -> None:
        """A project may be turned off at any time."""
        if is_excluded(self.root, self.config.exclude, self.home.folders_off()):
            raise LivectxError(f"livectx is off in {self.root}; the user can let it back in with `livectx on`.")

    @property
    def embeddings_state(self) -> str:
        if self.embeddings:
            return self.embeddings.state
        return "unavailable: install livectx[semantic]" if self.config.memory.semantic else "off"

    @property
    def replication(self) -> Row:
        with suppress(NotRunningError):
            return dict(connection.get(self.home, "/v1/team")["replication"])
        if not (team := load_config(self.home).team).etcd:
            return {"state": "off", "position": None, "outbox": None}
        from livectx.memory.team.replica import Replica

        standing = Replica(self.memory, team.projects).standing()
        return {"state": "waiting for the daemon", "position": standing.position, "outbox": standing.outbox}

    @cached_property
    def _project(self) -> ProjectRef:
        entry = configured_projects(self.config).get(self.root)
        return project_at(self.root, entry.id if entry else None, self.home.data)
