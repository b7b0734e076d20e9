"""Keeping this node's memory and the team's log in step, through whichever member of etcd works."""

import asyncio
import math
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import aclosing, closing, suppress
from itertools import cycle
from typing import Literal
from urllib.parse import quote

from loguru import logger

from livectx.core.settings.config import TeamConfig
from livectx.memory.connections import ReplacedError
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError, NewerFormatError, Problem
from livectx.plumbing.retries import Backoff, Outage
from livectx.team.entries import pack, snapshot_is_due
from livectx.team.etcd import Etcd, EtcdError
from livectx.team.log import Log
from livectx.team.replica import Replica
from livectx.team.roster import NodeReport, differences, read_report, write_report

State = Literal["connecting", "catching up", "connected", "unreachable", "stopped"]

_POLL_SECONDS = 0.04
_REPORT_SECONDS = 1.0
_LEASE_SECONDS = 8
_NEXT_MEMBER_SECONDS = 0.05
_REPAIR_SECONDS = 120
_STOPPED_SECONDS = 60
_COMPACT_SECONDS = 30
_NOT_COMPACTED = (
    "etcd did not compact its history ({cause}), so text that was withdrawn before the last snapshot stays there and "
    "counts against its quota. Recent versions let only the role `root` compact: run `etcdctl compact {revision}` as "
    "root, start etcd with `--auto-compaction-retention 1h`, or run `etcdctl user grant-role {user} root`"
)


class Replicator:
    def __init__(
        self, memory: Memory, settings: TeamConfig, introduce: Callable[[], NodeReport], on_state: Callable[[], None]
    ) -> None:
        self.state: State = "connecting"
        self.replica = Replica(memory, settings.projects)
        self.others: list[NodeReport] = []
        self.nodes_by_replica: dict[str, str] = {}
        self._memory, self._settings, self._basic_report, self._on_state = memory, settings, introduce, on_state
        self._root = f"/livectx/{quote(settings.name, safe='')}/".encode()
        self._outage = Outage()
        self._problems: dict[str, str] = {}
        self._repaired: dict[int, float] = {}
        self._last_differences: set[int] = set()
        self._intact: bool | None = None
        self._snapshot_size = 0
        self._to_compact: int | None = None
        """The revision after this node's last snapshot, until etcd has forgotten what came before."""
        self._compact_at = 0.0

    @property
    def problems(self) -> list[Problem]:
        return [Problem("team", message) for message in (self._outage.reason, *self._problems.values()) if message]

    async def report(self) -> tuple[str, NodeReport]:
        """This replica's id, and what it tells the others."""
        own = await asyncio.to_thread(self.replica.standing)
        figures = {"position": own.position, "outbox": own.outbox, "checksum": own.checksum}
        return own.replica, self._basic_report().model_copy(update=figures)

    async def run(self) -> None:
        backoff, reasons = Backoff(first=0.1, longest=3), list[str]()
        for url in cycle(self._settings.etcd):
            began, pause = time.monotonic(), _NEXT_MEMBER_SECONDS
            try:
                async with aclosing(Etcd(url, self._settings)) as etcd:
                    await self._replicate_through(etcd)
            except* NewerFormatError as errors:
                self._outage.end()
                self._fail("stopped", f"{errors.exceptions[0]} Replication has stopped, and writes wait here.")
                pause = _STOPPED_SECONDS
            except* ReplacedError:
                logger.info("The memory's file was deleted or replaced, and joins the team anew")
                self.state, self._intact = "connecting", None
            except* (LivectxError, OSError, sqlite3.OperationalError) as errors:
                if time.monotonic() - began > 3 * _LEASE_SECONDS:
                    backoff.reset()
                    reasons.clear()
                reasons.append(str(errors.exceptions[0]).rstrip("."))
                # The loss of one member is no news. When all have failed, any of their reasons may be the one to mend.
                if len(reasons) == len(self._settings.etcd):
                    self._fail("unreachable", f"{'; '.join(sorted(set(reasons)))}; writes wait in the outbox")
                    reasons.clear()
                    pause = backoff.next_pause()
            await asyncio.sleep(pause)

    def _fail(self, state: State, message: str) -> None:
        self.state = state
        self._outage.note_failure(message, time.monotonic())
        self.others = [other.model_copy(update={"online": None}) for other in self.others]
        self._on_state()

    async def _replicate_through(self, etcd: Etcd) -> None:
        await etcd.log_in()
        await etcd.put_if_absent(self._root + b"state/id", os.urandom(8).hex().encode())
        state, revision = await self._shared_state(etcd)
        projects = await asyncio.to_thread(self.replica.projects)
        names = ", ".join(
            {project["name"] for project in projects if not project["shared"]} & set(self._settings.projects or ())
        )
        self._set_problem(
            "projects",
            names and f"`team.projects` takes ids, not names such as {names}; `livectx team status` has them",
        )
        if await asyncio.to_thread(self.replica.join, log_id := state.get(b"id", b"").hex(), revision):
            # A revision of another log means nothing in this one.
            self._to_compact = None
            self._set_problem("compaction", False)
            shared = [project["name"] for project in projects if project["shared"]]
            logger.info("Joined the team {}, with the memory of: {}", self._settings.name, ", ".join(shared) or "-")
        log, lease, caught_up = Log(etcd, self._root + b"log/"), await etcd.grant(_LEASE_SECONDS), asyncio.Event()
        self.state = "catching up" if self.state == "connecting" else self.state
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._receive(log, caught_up))
                group.create_task(self._keep_reporting(etcd, lease, log_id))
                # Much of a new node's outbox may turn out to be in the log already.
                await caught_up.wait()
                group.create_task(self._send(log))
                group.create_task(self._repair_and_snapshot(etcd, log, lease))
        finally:
            with suppress(EtcdError, TimeoutError):
                async with asyncio.timeout(0.5):
                    await etcd.revoke(lease)

    async def _receive(self, log: Log, caught_up: asyncio.Event) -> None:
        async with aclosing(log.follow((await asyncio.to_thread(self.replica.standing)).position)) as pages:
            async for page in pages:
                if not page:
                    self.state = "connected"
                    caught_up.set()
                    if self._outage.reason:
                        self._outage.end()
                        logger.info("The team's log can be reached again")
                elif await asyncio.to_thread(self.replica.receive, page):
                    self._set_problem("refused", "its log had entries that livectx did not write, which were left out")

    async def _send(self, log: Log) -> None:
        with closing(self._memory.changes()) as changes:
            for changed in changes:
                self.replica.refuse_if_replaced()
                while changed and (versions := await asyncio.to_thread(self.replica.outbox)):
                    for batch, entry in pack(versions):
                        await log.append(entry)
                        await asyncio.to_thread(self.replica.acknowledge, batch)
                await asyncio.sleep(_POLL_SECONDS)

    async def _keep_reporting(self, etcd: Etcd, lease: str, log_id: str) -> None:
        published = None
        while True:
            await etcd.renew(lease)
            replica, own = await self.report()
            if (replica, own) != published:
                await etcd.put(self._root + b"state/nodes/" + replica.encode(), write_report(own))
                if published is None or published[0] != replica:
                    await etcd.put(self._root + b"state/online/" + replica.encode(), b"", lease)
                published = replica, own
            state, _ = await self._shared_state(etcd)
            if state.get(b"id", b"").hex() != log_id:
                raise EtcdError("the team's log was replaced")
            reports = {
                key.removeprefix(b"nodes/"): other
                for key, value in state.items()
                if key.startswith(b"nodes/") and key != b"nodes/" + replica.encode() and (other := read_report(value))
            }
            self.others = [one.model_copy(update={"online": b"online/" + key in state}) for key, one in reports.items()]
            self.nodes_by_replica = {key.decode(errors="replace"): one.node for key, one in reports.items()}
            self._snapshot_size = int(size) if (size := state.get(b"snapshot", b"")[:15]).isdigit() else 0
            await asyncio.sleep(_REPORT_SECONDS)

    async def _repair_and_snapshot(self, etcd: Etcd, log: Log, lease: str) -> None:
        if self._intact is None:
            self._intact = await asyncio.to_thread(self.replica.is_intact)
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            found = set(differences((await self.report())[1], self.others))
            # A report may be a moment old, so a difference counts when it is seen twice.
            if (found & self._last_differences) - self._repaired.keys() or not self._intact:
                logger.warning("This node's memory differs from the team's, and is being repaired")
                await asyncio.to_thread(self.replica.repair, (await log.merge_all())[0])
                self._repaired, self._intact = dict.fromkeys(found, time.monotonic()) | self._repaired, True
            self._last_differences, long_ago = found, time.monotonic() - _REPAIR_SECONDS
            lasting = any(self._repaired.get(difference, math.inf) < long_ago for difference in found)
            self._set_problem(
                "differs", lasting and "another node differs even after a repair; run `livectx memory check` on each"
            )
            if snapshot_is_due(log.sizes.values(), self._snapshot_size, self._settings.snapshot_entries):
                await self._snapshot(etcd, log, lease)
            if time.monotonic() >= self._compact_at:
                await self._compact(log)
            names = ", ".join(await asyncio.to_thread(self.replica.clashing_tables))
            self._set_problem(
                "tables", names and f"other nodes gave {names} other columns, so some rows are not shown here"
            )

    async def _snapshot(self, etcd: Etcd, log: Log, lease: str) -> None:
        """Two at once would do no harm, so the lock only spares work."""
        lock = self._root + b"state/snapshotting"
        if await etcd.put_if_absent(lock, b"", lease):
            self._snapshot_size, self._to_compact = await log.snapshot()
            await self._compact(log)
            await etcd.put(self._root + b"state/snapshot", b"%d" % self._snapshot_size)
            logger.info("Made a snapshot of the team's log: {:,} bytes", self._snapshot_size)
            # Until then, other nodes may not have heard that it is done.
            await asyncio.sleep(2 * _REPORT_SECONDS)
            await etcd.delete([lock])

    async def _compact(self, log: Log) -> None:
        if (revision := self._to_compact) is None:
            return
        cause, user = await log.compact(revision), self._settings.user or "USER"
        self._to_compact, self._compact_at = revision if cause else None, time.monotonic() + _COMPACT_SECONDS
        self._set_problem(
            "compaction", bool(cause) and _NOT_COMPACTED.format(cause=cause, revision=revision, user=user)
        )

    def _set_problem(self, kind: str, message: str | Literal[False]) -> None:
        if not message:
            self._problems.pop(kind, None)
        elif self._problems.get(kind) != message:
            self._problems[kind] = message
            self._on_state()

    async def _shared_state(self, etcd: Etcd) -> tuple[dict[bytes, bytes], int]:
        pairs, revision = await etcd.under(prefix := self._root + b"state/")
        return {pair.key.removeprefix(prefix): pair.value or b"" for pair in pairs}, revision
