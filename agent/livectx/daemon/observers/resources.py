"""What an observer is given when it is made."""

from collections.abc import Callable
from typing import NamedTuple

from livectx.config import Config
from livectx.daemon.services.memory import MemoryService
from livectx.delivery.guarding import GuardEvent
from livectx.guards.guard import Guard
from livectx.project.settings import ProjectSettings
from livectx.sessions.state import Session
from livectx.store.database import Database


class Resources(NamedTuple):
    """The parts of the daemon that may be used from a project's worker."""

    config: Config
    """As it is at the start. An observer that is a service is told of changes."""
    database: Database
    memory: MemoryService
    settings_of: Callable[[str], ProjectSettings]
    announce_guard: Callable[[Session, Guard, GuardEvent], None]
