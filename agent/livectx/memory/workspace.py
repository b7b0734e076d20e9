"""The memory as a tool or a command sees it: from one folder, with the user's settings."""

import os
from collections.abc import Mapping
from pathlib import Path

from livectx.core.git import project_root
from livectx.core.project import recorded_ids
from livectx.core.project.configured import configured_projects
from livectx.core.settings.loading import load_config, with_refused_limits
from livectx.memory import model
from livectx.memory.branches import branch_at
from livectx.memory.database import Memory
from livectx.memory.embeddings import Embeddings
from livectx.memory.excluded import Exclusions
from livectx.memory.project_ids import project_at
from livectx.memory.projects import ProjectRef, hidden_from
from livectx.memory.timeline import Timeline
from livectx.plumbing.cached import cached_property
from livectx.plumbing.errors import ConfigError, LivectxError
from livectx.plumbing.home import Home


class Stores:
    """What the workspaces of one process share: the memory's connections, and the model with its vectors."""

    def __init__(self, home: Home) -> None:
        self.home, self.memory = home, Memory(home.memory)
        self._embeddings: dict[str, Embeddings] = {}

    def embeddings(self, models: str) -> Embeddings:
        known = self._embeddings.get(models)
        return known or self._embeddings.setdefault(models, Embeddings(self.memory, Path(models)))


class Workspace:
    def __init__(self, stores: Stores, folder: str, environment: Mapping[str, str] = os.environ) -> None:
        self.home, self.memory, self.root = stores.home, stores.memory, project_root(folder)
        self._stores, self._folder, self._environment = stores, os.path.realpath(folder), environment
        self.config = load_config(self.home)

    @property
    def embeddings(self) -> Embeddings | None:
        """None if search by meaning is off."""
        if self.config.memory.semantic is False or not model.is_available():
            return None
        embeddings = self._all_embeddings
        embeddings.environment = self._environment
        return embeddings

    def embed_in_background(self, *, at_once: bool) -> None:
        """Have new notes embedded from now on, or no longer if that has been turned off."""
        if embeddings := self.embeddings:
            embeddings.start(at_once=at_once)
        else:
            self._all_embeddings.pause()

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
        """For a process that runs for long. If the file is wrong, only what it keeps out is taken up."""
        try:
            self.config = load_config(self.home)
        except ConfigError:
            self.config = with_refused_limits(self.config, self.home)

    def timeline(self, author: str | None) -> Timeline:
        """The branch is read each time, since it can change while a server runs."""
        return Timeline(self.memory, self.here, author, branch_at(self.root))

    def refuse_if_excluded(self) -> None:
        """A project may be turned off at any time."""
        if folder := next(filter(self.exclusions.has, (self.root, self._folder)), None):
            recorded_ids.note_place(self.home.data, self.root, self.exclusions.has)
            raise LivectxError(f"livectx is off in {folder}; the user can let it back in with `livectx on`.")

    @property
    def embeddings_state(self) -> str:
        if self.embeddings:
            return self.embeddings.state
        return "unavailable: install livectx[semantic]" if self.config.memory.semantic else "off"

    @cached_property
    def _all_embeddings(self) -> Embeddings:
        named = self._environment.get("FASTEMBED_CACHE_PATH", self.home.data / "models")
        return self._stores.embeddings(os.path.join(self._folder, named))

    @cached_property
    def _project(self) -> ProjectRef:
        entry = configured_projects(self.config).get(self.root)
        return project_at(self.root, entry.id if entry else None, self.home.data)
