"""Owning the sessions, so that each change reaches each of them once.

An answer is an *offer* until the hook confirms that it printed it. Other hooks of the same session wait for
that, and take the offer's place if its lease runs out first.
"""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from livectx.core.clients import CLIENTS
from livectx.core.clients.client import Client
from livectx.core.clients.events import HookEvent, Moment, Reset, Response
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.values import Json
from livectx.core.delivery import location
from livectx.core.delivery.handling import HookSetup, handle_hook
from livectx.core.delivery.hook import Hook, HookRequest, SessionCache
from livectx.core.delivery.standing import Standing, standing_of
from livectx.core.project.project import Project
from livectx.core.project.worker import ClosedError, ProjectWorker
from livectx.core.services import Service
from livectx.core.sessions import offers
from livectx.core.sessions.state import Offer, Session, SessionKey
from livectx.core.settings.config import Config
from livectx.core.store.sessions import Delivery, SessionStore
from livectx.plumbing.errors import ExcludedError
from livectx.plumbing.workers import FolderWorkers, SerialWorker, StuckError

T = TypeVar("T")

LEASE_SECONDS = 1.0
_LAST_SEEN_PRECISION_SECONDS = 60
# Clearing ends one conversation and starts the next at once.
_START_SECONDS = 0.4
_CLEAR_SECONDS = 10
_STANDINGS_AT_A_TIME = 10


class LateError(Exception):
    """The event has been taken note of, and the hook is no longer listening for the answer."""


class Projects(Protocol):
    """What the keeper needs of the registry of projects."""

    folders: FolderWorkers

    async def open(self, root: str, folder: str | None = None) -> ProjectWorker:
        """Serve a project from now on. Raises `ExcludedError` if it is excluded, or that folder in it is."""


class Reply(NamedTuple):
    """What a hook prints, and the id of the offer that it must then confirm, if there is one."""

    offer: str
    output: Json


@dataclass
class _Slot:
    """A session's place in memory. Only the hook that holds `turn` changes it, or a confirmation that it awaits."""

    session: Session | None
    cache: SessionCache = field(default_factory=SessionCache)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    hooks: int = 0
    """How many hold the turn or wait for it."""
    waits_for: tuple[str, SerialWorker] | None = None
    """The folder that is being looked at for the hook that holds the turn, and the worker that does it."""
    offer_closed: asyncio.Event = field(default_factory=asyncio.Event)
    lease_ends: float = 0.0
    seen_at: float = 0.0
    cwd: str = ""


async def _let_start_go_first(slot: _Slot, prompt: HookEvent) -> None:
    """Only the start says which files the session has. None comes for one that began before the daemon did."""
    until = time.monotonic() + _START_SECONDS
    while slot.session is None and slot.hooks == 1 and not prompt.agent and time.monotonic() < until:  # noqa: ASYNC110
        await asyncio.sleep(0.01)


class SessionKeeper(Service):
    """Gives the hooks of each session their turn, and stores what comes of each. It lives on the event loop."""

    name = "sessions"

    def __init__(self, projects: Projects, store: SessionStore, setup: HookSetup, printed: Path) -> None:
        self.on_delivery: Callable[[Session, Offer], None] = lambda session, offer: None
        self.on_leaving: Callable[[], None] = lambda: None
        """Called when a session has ended, or has gone to another project."""
        self._projects, self._store, self._setup, self._printed = projects, store, setup, printed
        self._slots: dict[SessionKey, _Slot] = {}
        self._offers: dict[str, _Slot] = {}
        self._last_ended: tuple[float, Session | None] = (0.0, None)

    async def configure(self, config: Config) -> None:
        views = self._setup.views._replace(budget=config.budget.tokens_per_session)
        self._setup = self._setup._replace(config=config, views=views)

    async def take_turn(self, request: HookRequest) -> Reply | None:
        """Handle a hook once the earlier ones of its session are done. Returns None if there is nothing to print."""
        event, offer, response = request.event, None, Response()
        is_skipped = event.agent_type in self._setup.config.skip_subagents
        if not is_skipped or event.calls or event.ends_batch:
            slot = await self._slot(request.key)
            slot.hooks += 1
            try:
                if event.moment is Moment.PROMPT and request.client.conversation.starts_beside_prompt:
                    await _let_start_go_first(slot, event)
                async with slot.turn:
                    offer, response = await self._handle(slot, request, is_skipped=is_skipped)
            except ExcludedError:
                slot.cache.saw_every_event = False
            except asyncio.CancelledError:
                slot.cache.saw_every_event = False
                raise
            finally:
                slot.hooks -= 1
        # For a client that keeps no text, this is never empty, so it can tell "nothing" from a daemon that is away.
        output = request.client.conversation.reply(event, response)
        return Reply(offer.id if offer else "", output) if output else None

    async def confirm(self, offer: str, *, printed: bool = True) -> bool:
        """Close an offer, and return whether it was still open."""
        if slot := self._offers.get(offer):
            await self._close_offer(slot, printed=printed)
        return slot is not None

    def stuck_folder(self, key: SessionKey) -> str | None:
        """Return the folder that keeps the hooks of this session waiting, if it has stopped answering."""
        slot = self._slots.get(key)
        if slot and slot.hooks and slot.waits_for and slot.waits_for[1].is_stuck():
            return slot.waits_for[0]
        return None

    async def session(self, key: SessionKey) -> Session | None:
        slot = await self._slot(key)
        if slot.session and slot.session.offer and (self._printed / slot.session.offer.id).exists():
            await self._close_offer(slot, printed=True)
        return slot.session and replace(slot.session, last_seen=max(slot.seen_at, slot.session.last_seen))

    async def sessions(self, *, seen_since: float) -> list[Session]:
        """Return those that have not ended, the most recently seen first."""
        stored = await self._store.database.worker.run(
            lambda: self._store.keys(seen_since=seen_since, with_ended=False)
        )
        in_memory = (key for key, slot in self._slots.items() if slot.session and not slot.session.has_ended)
        found = [await self.session(key) for key in {*stored, *in_memory}]
        recent = (one for one in found if one and not one.has_ended and one.last_seen >= seen_since)
        return sorted(recent, key=lambda session: -session.last_seen)

    def projects_in_use(self) -> set[str]:
        """Return the roots in which a conversation is open. A subagent's end is not always reported."""
        sessions = (slot.session for key, slot in self._slots.items() if not key.agent)
        return {session.project for session in sessions if session and not session.has_ended}

    async def standings(self, worker: ProjectWorker, sessions: Sequence[Session], asked: float) -> list[Standing]:
        """Say how some sessions of one project stand. Raises `StuckError` if that cannot be found out."""
        views, found = self._setup.views, list[Standing]()

        def standings_of(some: list[tuple[Session, SessionCache]], project: Project) -> list[Standing]:
            return [standing_of(session, cache, project, views, asked) for session, cache in some]

        # A few at a time, so that the project's hooks get their turn on its worker in between.
        for start in range(0, len(sessions), _STANDINGS_AT_A_TIME):
            batch = sessions[start : start + _STANDINGS_AT_A_TIME]
            some = [(session, (await self._slot(session.key)).cache) for session in batch]
            found += await worker.run_unless_stuck(partial(standings_of, some))
        return found

    def let_go(self, *, seen_before: float) -> None:
        """Free the memory of sessions that have ended or been silent. They are loaded again if they speak."""
        for key, slot in list(self._slots.items()):
            session = slot.session
            is_idle = session is None or session.has_ended or max(slot.seen_at, session.last_seen) < seen_before
            if is_idle and not slot.hooks and slot.lease_ends < time.monotonic():
                del self._slots[key]
                self._offers.pop(session.offer.id if session and session.offer else "", None)

    async def store_again(self) -> None:
        for slot in list(self._slots.values()):
            if slot.session:
                await self._keep(slot, slot.session)

    async def _slot(self, key: SessionKey) -> _Slot:
        if key not in self._slots:
            session = await self._store.database.worker.run(partial(self._store.load, key))
            if key not in self._slots:
                self._slots[key] = _Slot(session)
                if session and session.offer:
                    self._offers[session.offer.id] = self._slots[key]
        return self._slots[key]

    async def _handle(self, slot: _Slot, request: HookRequest, *, is_skipped: bool) -> tuple[Offer | None, Response]:
        """A subagent that is skipped is still held to the guards, but its session is not kept."""
        await self._await_offer(slot)
        event, is_first = request.event, slot.session is None
        if is_first and not location.begins_session(event):
            return None, Response()
        inherits_from = await self._parent_or_original(slot, request)
        session = slot.session or await self._look_at(
            slot, event.folder, partial(location.new_session, request, inherits_from)
        )
        if event.cwd != slot.cwd:
            session = await self._relocate(slot, session, event, location.follow_worktree)
        if event.reset is Reset.PREDECESSOR:
            inherits_from = self._predecessor(session)
        elif event.moment in (Moment.START, Moment.RESUME) and not (event.agent or event.is_fork):
            event, sharing_files = await self._with_shared_files(slot, request.client, session, event)
            inherits_from = sharing_files or (self._predecessor(session, may_guess=True) if event.is_clear else None)

        def handle(project: Project, *, needs_folder: bool) -> tuple[Session, Response | None] | None:
            if needs_folder and not os.path.isdir(project.root):
                return None
            finder = PathFinder(event.cwd, project.root, slot.cache.real_cwd)
            hook = Hook(request, event, session, slot.cache, project, finder, is_first, inherits_from, is_skipped)
            return handle_hook(hook, self._setup)

        handled = await self._in_project(slot, session, partial(handle, needs_folder=event.moment is not Moment.END))
        if handled is None:
            # The project's folder is gone, as when a worktree was removed, so the session may belong elsewhere now.
            session = await self._relocate(slot, session, event, location.follow_removal)
            handled = await self._in_project(slot, session, partial(handle, needs_folder=False))
        assert handled
        session, response = handled
        if not is_skipped:
            slot.cwd = event.cwd
            await self._keep_after_hook(slot, session, event)
        if response is None:
            raise LateError
        if response.refusal and not is_skipped:
            await self._keep(
                slot, slot.session or session, Delivery(session.key, time.time(), session.version, response.refusal)
            )
        return session.offer, response

    async def _in_project(self, slot: _Slot, session: Session, job: Callable[[Project], T]) -> T:
        while True:
            worker = await self._projects.open(session.project, session.launch.folder)
            slot.waits_for = worker.root, worker.thread
            with suppress(ClosedError):
                return await worker.run(job)

    async def _relocate(
        self, slot: _Slot, session: Session, event: HookEvent, follow: Callable[[Session, str], Session]
    ) -> Session:
        def look() -> tuple[str, Session]:
            return (real := os.path.realpath(event.cwd)), follow(session, real)

        # If this hook goes no further, the next one must look again.
        slot.cwd, slot.cache.real_cwd = "", event.cwd
        # A session that has only changed into a stuck folder stays in its project.
        with suppress(StuckError):
            slot.cache.real_cwd, session = await self._projects.folders.of(event.cwd).run_unless_stuck(look)
        return session

    async def _look_at(self, slot: _Slot, folder: str, job: Callable[[], T]) -> T:
        slot.waits_for = folder, self._projects.folders.of(folder)
        return await slot.waits_for[1].run(job)

    async def _parent_or_original(self, slot: _Slot, request: HookRequest) -> Session | None:
        client, event = request.client, request.event
        if event.is_of_subagent:
            return await self.session(SessionKey(client.name, event.top_session or event.session))
        if not event.is_fork:
            return None
        find = partial(client.conversation.forked_from, event, request.began_at)
        original = await self._look_at(slot, event.folder, find)
        return await self.session(SessionKey(client.name, original)) if original else None

    async def _with_shared_files(
        self, slot: _Slot, client: Client, session: Session, event: HookEvent
    ) -> tuple[HookEvent, Session | None]:
        """A start as it is if the client has kept the files that it read for another session, and that session."""
        ids = await self._look_at(slot, event.folder, partial(client.conversation.sharing_files_with, event))
        others = [await self.session(SessionKey(client.name, other)) for other in ids]
        if not (alike := [other for other in others if other is None or other.launch == session.launch]):
            return event, None
        # A resumed conversation keeps its earlier text beside those files, as a compacted one keeps its summary.
        moment = Moment.COMPACTED if event.moment is Moment.RESUME else event.moment
        return replace(event, moment=moment, reset=Reset.PARENT_BASELINE), next(filter(None, alike), None)

    def _predecessor(self, session: Session, *, may_guess: bool = False) -> Session | None:
        ended_at, ended = self._last_ended
        is_recent = time.time() - ended_at < _CLEAR_SECONDS
        if ended and ended.launch == session.launch and is_recent:
            return ended
        # Codex reports no end, so the conversation that was cleared is taken to be the last one at work there.
        alike = [slot for key, slot in self._slots.items() if not key.agent and key != session.key]
        alike = [slot for slot in alike if slot.session and slot.session.launch == session.launch and slot.seen_at]
        return max(alike, key=lambda slot: slot.seen_at).session if alike and may_guess else None

    async def _keep_after_hook(self, slot: _Slot, session: Session, event: HookEvent) -> None:
        before, slot.seen_at = slot.session, time.time()
        if event.moment is Moment.END and not event.agent:
            self._last_ended = slot.seen_at, session
        if session.offer:
            self._offers[session.offer.id], slot.lease_ends = slot, time.monotonic() + LEASE_SECONDS
            slot.offer_closed.clear()
        if session is not before or abs(slot.seen_at - session.last_seen) > _LAST_SEEN_PRECISION_SECONDS:
            await self._keep(slot, replace(session, last_seen=slot.seen_at))
        if session.has_ended or (before and before.project != session.project):
            self.on_leaving()

    async def _await_offer(self, slot: _Slot) -> None:
        if not (slot.session and (offer := slot.session.offer)):
            return
        if not (self._printed / offer.id).exists():
            with suppress(TimeoutError):
                await asyncio.wait_for(slot.offer_closed.wait(), slot.lease_ends - time.monotonic())
        await self._close_offer(slot, printed=(self._printed / offer.id).exists())

    async def _close_offer(self, slot: _Slot, *, printed: bool) -> None:
        session = slot.session
        if session is None or (offer := session.offer) is None:
            return
        self._offers.pop(offer.id, None)
        slot.lease_ends = 0.0
        slot.offer_closed.set()
        if not printed:
            await self._keep(slot, replace(session, offer=None))
            return
        session = offers.after_printing(session, offer, text_persists=CLIENTS[session.key.client].conversation.persists)
        await self._keep(slot, session, Delivery(session.key, time.time(), offer.version, offer.answer.text))
        self.on_delivery(session, offer)
        (self._printed / offer.id).unlink(missing_ok=True)

    async def _keep(self, slot: _Slot, session: Session, delivery: Delivery | None = None) -> None:
        slot.session = session
        # A caller that is cancelled must not take the write with it.
        await asyncio.shield(asyncio.wrap_future(self._store.save(session, delivery)))
