"""The event stream."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from livectx.core.store.database import Database
from livectx.plumbing.tasks import put_newest
from livectx.text.measure import timestamp

Event = dict[str, Any]

_BACKLOG = 1000
_RESERVED_IDS = 1000


class EventStream:
    """The stream numbers events, across restarts too, and hands them to followers. A slow follower loses the oldest."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._last_id = self._reserved = database.counter("event")
        self._followers: set[asyncio.Queue[Event | None]] = set()

    def make(self, kind: str, node: str, project: str | None, details: Event) -> Event:
        self._last_id += 1
        if self._last_id > self._reserved:
            # Many at a time, so that few events cost a write.
            self._reserved += _RESERVED_IDS
            self.store_again()
        stamp = {"type": kind, "id": self._last_id, "time": timestamp(time.time()), "node": node, "project": project}
        return stamp | details

    def store_again(self) -> None:
        self._database.set_counter("event", self._reserved)

    def send(self, event: Event | None) -> None:
        for queue in self._followers:
            put_newest(queue, event)

    def close(self) -> None:
        self.send(None)

    @contextmanager
    def following(self) -> Iterator[asyncio.Queue[Event | None]]:
        """A queue of the events from now on. None marks the end."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue(_BACKLOG)
        self._followers.add(queue)
        try:
            yield queue
        finally:
            self._followers.discard(queue)
