"""Every observer. One that is also a `Service`, a `Provider` or a `Reminding` observer is used as that too."""

from collections.abc import Callable
from typing import NamedTuple

from livectx.core.delivery.guarding import GuardEvent, Guards
from livectx.core.delivery.observers import Observer
from livectx.core.guards.guard import Guard
from livectx.core.project.settings import ProjectSettings
from livectx.core.sessions.state import Session
from livectx.core.settings.config import Config
from livectx.core.store.database import Database
from livectx.daemon.observers.memory import MemoryObserver
from livectx.daemon.observers.working_sets import WorkingSets
from livectx.daemon.services.memory import MemoryService


class Resources(NamedTuple):
    """The parts of the daemon that may be used from a project's worker."""

    config: Config
    """As it is at the start. An observer that is a service is told of changes."""
    database: Database
    memory: MemoryService
    settings_of: Callable[[str], ProjectSettings]
    announce_guard: Callable[[Session, Guard, GuardEvent], None]


OBSERVERS: list[Callable[[Resources], Observer]] = [
    lambda given: Guards(given.config, given.database, given.announce_guard),
    lambda given: MemoryObserver(given.memory),
    lambda given: WorkingSets(given.config, given.database, given.settings_of),
]
