"""The memory as a tool or a command sees it: from one folder, with the user's settings."""

import os
from functools import cached_property

from livectx.core.project.settings import configured_projects
from livectx.core.settings.config import load_config, with_refused_exclude
from livectx.core.sources.git import project_root
from livectx.memory import embeddings
from livectx.memory.branches import branch_at
from livectx.memory.database import Memory
from livectx.memory.excluded import Exclusions
from livectx.memory.project_ids import project_at
from livectx.memory.projects import ProjectRef, hidden_from
from livectx.memory.timeline import Timeline
from livectx.plumbing.errors import ConfigError, LivectxError
from livectx.plumbing.home import Home


class Workspace:
    """A workspace is the memory as seen from one folder, with the user's settings."""

    def __init__(self, home: Home, folder: str) -> None:
        self.home, self.root = home, project_root(folder)
        self._folder = os.path.realpath(folder)
        self.memory = Memory(home.memory)
        self.config = load_config(home)
        semantic = self.config.memory.semantic is not False and embeddings.is_available()
        self.embeddings = embeddings.Embeddings(self.memory, home.data / "models") if semantic else None

    @property
    def here(self) -> ProjectRef:
        self.refuse_if_excluded()
        return self._project._replace(exclusions=self.exclusions)

    @property
    def exclusions(self) -> Exclusions:
        return Exclusions(self.config.exclude, self.home.folders_off(), self.home.data)

    def hidden_projects(self) -> frozenset[int]:
        with self.memory.reading() as connection:
            return hidden_from(connection, self.here)

    def read_config_again(self) -> None:
        """For a process that runs for long. If the file is wrong, only its `exclude` is taken up."""
        try:
            self.config = load_config(self.home)
        except ConfigError:
            self.config = with_refused_exclude(self.config, self.home)

    def timeline(self, author: str | None) -> Timeline:
        """The branch is read each time, since it can change while a server runs."""
        return Timeline(self.memory, self.here, author, branch_at(self.root))

    def refuse_if_excluded(self) -> None:
        """A project may be turned off at any time."""
        if folder := next(filter(self.exclusions.has, (self.root, self._folder)), None):
            raise LivectxError(f"livectx is off in {folder}; the user can let it back in with `livectx on`.")

    @property
    def embeddings_state(self) -> str:
        if self.embeddings:
            return self.embeddings.state
        return "unavailable: install livectx[semantic]" if self.config.memory.semantic else "off"

    @cached_property
    def _project(self) -> ProjectRef:
        entry = configured_projects(self.config).get(self.root)
        return project_at(self.root, entry.id if entry else None, self.home.data)
