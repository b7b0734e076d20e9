"""The records and the work of recent sessions, in memory in front of `state.db`."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from livectx.guards.record import Record
from livectx.guards.work import Work
from livectx.sessions.state import SessionKey
from livectx.store.guards import GuardStore

T = TypeVar("T")

_MOST_KEPT = 2000


class GuardStates:
    """Every project's worker may use it. A value is written only when a stored part of it has changed."""

    def __init__(self, store: GuardStore) -> None:
        self._store, self._lock = store, threading.Lock()
        self._recent: dict[Hashable, Any] = {}

    def record(self, key: SessionKey) -> Record:
        return self._get(key, lambda: self._store.load_record(key))

    def keep_record(self, key: SessionKey, record: Record) -> None:
        if record is (before := self.record(key)):
            return
        if record != before:
            self._store.save_record(key, record)
        self._put(key, record)

    def work(self, key: SessionKey, root: str) -> Work:
        return self._get((key, root), lambda: self._store.load_work(key, root))

    def keep_work(self, key: SessionKey, root: str, work: Work) -> None:
        if work is (before := self.work(key, root)):
            return
        if work != before:
            self._store.save_work(key, root, work)
        self._put((key, root), work)

    def _get(self, key: Hashable, load: Callable[[], T]) -> T:
        value: T | None = self._recent.get(key)
        if value is None:
            self._put(key, value := load())
        return value

    def _put(self, key: Hashable, value: object) -> None:
        with self._lock:
            self._recent.pop(key, None)
            self._recent[key] = value
            if len(self._recent) > _MOST_KEPT:
                del self._recent[next(iter(self._recent))]
