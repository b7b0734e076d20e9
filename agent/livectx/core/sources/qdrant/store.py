"""The rule store as the daemon sees it: a snapshot that is always at hand, and a poller that renews it.

A failed read never means that there are no rules, and nor does the loss of a collection that held some. A rule that
has gone is looked for a second time, since other programs update one by deleting and inserting it. A key may be valid
for only some collections, so a 403 for one does not stop the others.
"""

import asyncio
import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from loguru import logger

from livectx.core.services import Listeners
from livectx.core.settings.config import QdrantConfig
from livectx.core.settings.loading import parse_config
from livectx.core.sources.qdrant import access
from livectx.core.sources.qdrant.access import Reading, StoreError
from livectx.core.sources.qdrant.snapshot import Snapshot
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import wait_for_alarm

_ACTIVE_POLL_SECONDS = 10
_ACTIVE_FOR_SECONDS = 600
# Looking at the embedded store's files costs next to nothing.
_EMBEDDED_POLL_SECONDS = 2
_CONFIRM_SECONDS = 0.5
_WORKER_SECONDS = 120


class RuleStore:
    """This store has the rules in Qdrant: on the server at `url`, or else in the embedded store at `path`."""

    def __init__(
        self,
        *,
        url: str | None = None,
        path: str | Path = "data/qdrant",
        api_key_file: str | Path | None = None,
        collections: Sequence[str] = ("rules", "memory"),
        poll_interval_seconds: float = 300,
    ) -> None:
        given = {
            "url": url,
            "path": str(path),
            "api_key_file": api_key_file and str(api_key_file),
            "collections": collections,
            "poll_interval_seconds": poll_interval_seconds,
        }
        self.settings = parse_config({"qdrant": given}, Path.cwd(), "RuleStore").qdrant
        self.snapshot = Snapshot(access.location(self.settings))
        self.failure: Problem | None = None
        self.checked_at: float | None = None
        """When the last poll ended."""
        self.listeners = Listeners()
        self._file: Path | None = None
        self._lock = asyncio.Lock()
        self._alarm = asyncio.Event()
        self._polls: set[asyncio.Task[None]] = set()
        self._active_until = self._polled_at = float("-inf")

    @classmethod
    def from_settings(cls, settings: QdrantConfig, snapshot_file: Path | None = None) -> Self:
        store = cls(**settings.model_dump())
        store._file = snapshot_file
        store.snapshot = Snapshot.load(snapshot_file, access.location(settings))
        return store

    @property
    def problems(self) -> list[Problem]:
        return [*filter(None, [self.failure]), *self.snapshot.problems]

    def configure(self, settings: QdrantConfig) -> None:
        if settings != self.settings:
            self.settings = settings
            self.poll_soon()

    def poll_soon(self) -> None:
        """Any number of calls before the next poll make one."""
        self._polled_at = float("-inf")
        self._alarm.set()

    def note_activity(self) -> None:
        """A session is at work, so the store is polled more often."""
        now = time.monotonic()
        if now > self._active_until:
            self._alarm.set()
        self._active_until = now + _ACTIVE_FOR_SECONDS

    async def keep_polling(self) -> None:
        while True:
            remaining = self._polled_at + self._interval() - time.monotonic()
            if remaining > 0:
                await wait_for_alarm(self._alarm, remaining)
            else:
                await self.poll()

    async def catch_up(self, patience: float) -> None:
        """Poll now, but wait no longer than `patience` seconds for it. A slow poll goes on by itself."""
        task = asyncio.create_task(self.poll())
        self._polls.add(task)
        task.add_done_callback(self._polls.discard)
        await asyncio.wait([task], timeout=patience)

    async def poll(self) -> None:
        """Read the store now. If that fails, the last good rules stay, and `failure` says why."""
        asked = time.monotonic()
        async with self._lock:
            if self._polled_at > asked:
                return
            self._polled_at = time.monotonic()
            before = self.snapshot, self.failure
            try:
                snapshot = await self._next(self.settings)
                if snapshot is not self.snapshot and snapshot.lacks_some_of(self.snapshot):
                    # Other writers update a rule by deleting it and inserting it again.
                    await asyncio.sleep(_CONFIRM_SECONDS)
                    snapshot = await self._next(self.settings, snapshot)
            except (StoreError, OSError) as error:
                self.failure = Problem("qdrant", f"{error}; its last good rules stay in force")
            else:
                self.failure = None
                await self._keep(snapshot)
            self.checked_at = time.time()
            if before[1] and not self.failure:
                logger.info("Qdrant can be read again")
            if self.snapshot is not before[0] or self.failure != before[1]:
                self.listeners.tell()

    def _interval(self) -> float:
        interval = self.settings.poll_interval_seconds
        if self.failure or time.monotonic() < self._active_until:
            interval = min(interval, _ACTIVE_POLL_SECONDS)
        return interval if self.settings.url or self.failure else min(interval, _EMBEDDED_POLL_SECONDS)

    async def _next(self, settings: QdrantConfig, recent: Snapshot | None = None) -> Snapshot:
        location = access.location(settings)
        base = self.snapshot if self.snapshot.location == location else Snapshot(location)
        if settings.url:
            reading = await asyncio.to_thread(_read_server, settings)
        elif signature := access.signature(settings):
            known = recent or base
            if known.signature != signature:
                known = await asyncio.to_thread(Snapshot.load, self._file, location)
            if known.signature == signature:
                return known
            reading = await _read_embedded(settings)
        elif not any(base.points.values()):
            return base
        else:
            reading = Reading({})
        return await asyncio.to_thread(base.updated, reading, settings.collections)

    async def _keep(self, snapshot: Snapshot) -> None:
        if snapshot is self.snapshot or snapshot == self.snapshot:
            return
        self.snapshot = snapshot
        if self._file:
            try:
                await asyncio.to_thread(snapshot.save, self._file)
            except OSError as error:
                logger.warning("{} cannot be written ({})", self._file, error.strerror)


def _read_server(settings: QdrantConfig) -> Reading:
    with access.opened(settings) as client:
        return access.read(client, settings)


async def _read_embedded(settings: QdrantConfig) -> Reading:
    pipe = asyncio.subprocess.PIPE
    arguments = ("-P", "-m", access.__name__, settings.model_dump_json())
    worker = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=pipe, stderr=pipe)
    try:
        output, errors = await asyncio.wait_for(worker.communicate(), _WORKER_SECONDS)
    except TimeoutError:
        raise StoreError(f"{access.describe(settings)} did not answer in {_WORKER_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            worker.kill()
        await worker.wait()
    if worker.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise StoreError(last_line or f"the reader of {access.describe(settings)} was killed")
    return Reading(*await asyncio.to_thread(json.loads, output))
