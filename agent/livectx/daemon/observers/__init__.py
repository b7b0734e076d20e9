"""Every observer. One that is also a `Service`, a `Provider` or a `Reminding` observer is used as that too."""

from collections.abc import Callable

from livectx.core.delivery.guarding import Guards
from livectx.core.delivery.observers import Observer
from livectx.daemon.observers.memory import MemoryObserver
from livectx.daemon.observers.resources import Resources
from livectx.daemon.observers.working_sets import WorkingSets

OBSERVERS: list[Callable[[Resources], Observer]] = [
    lambda given: Guards(given.config, given.database, given.announce_guard),
    MemoryObserver,
    WorkingSets,
]
