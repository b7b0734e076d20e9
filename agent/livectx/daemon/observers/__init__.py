"""Every observer. One that is also a `Service`, a `Provider` or a `Reminding` observer is used as that too."""

from collections.abc import Callable

from livectx.daemon.observers.memory import MemoryObserver
from livectx.daemon.observers.resources import Resources
from livectx.daemon.observers.working_sets import WorkingSets
from livectx.delivery.guarding import Guards
from livectx.delivery.observers import Observer

OBSERVERS: list[Callable[[Resources], Observer]] = [
    lambda given: Guards(given.config, given.database, given.announce_guard),
    MemoryObserver,
    WorkingSets,
]
