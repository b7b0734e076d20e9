"""Answering hooks, so that each change reaches each session once.

An answer is an *offer* until the hook confirms that it printed it. Other hooks of the same session
wait for that, and take the offer's place if its lease runs out first.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from livectx.clients import CLIENTS
from livectx.clients.base import Client, Environment, HookEvent, Json, Moment, Reset
from livectx.config import Config
from livectx.delivery import catching_up, ledgers
from livectx.delivery.providers import Provider
from livectx.project.project import Project
from livectx.rules.answer import Answer, compose
from livectx.rules.items import Items
from livectx.rules.model import Launch, RuleSet
from livectx.sources import git
from livectx.store.session import Offer, Session, SessionKey
from livectx.store.sessions import Delivery, SessionStore

LEASE_SECONDS = 1.0
_LAST_SEEN_PRECISION_SECONDS = 60


class Host(Protocol):
    """What the courier needs from the daemon. It is called on worker threads."""

    @property
    def config(self) -> Config: ...

    def excludes(self, folder: str) -> bool: ...

    def project(self, root: str) -> Project: ...

    def delivered(self, session: Session, offer: Offer) -> None: ...


class Reply(NamedTuple):
    offer: str
    output: Json


@dataclass
class _Slot:
    """A session's place in memory. Everything in it is guarded by `turn`."""

    session: Session | None = None
    turn: threading.Condition = field(default_factory=threading.Condition)
    opened: bool = False
    followed: bool = False
    """Whether every event since the last one has been seen."""
    lease_ends: float = 0.0
    seen_at: float = 0.0
    cwd: str = ""
    folders: tuple[object, set[str]] = (None, set())
    composed: tuple[object, Answer] | None = None
    """The last answer and what it was made from. It spares most hooks the work, and a slow one a second try."""


class Courier:
    def __init__(
        self,
        host: Host,
        store: SessionStore,
        providers: Sequence[Provider],
        printed: Path,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._host, self._store, self._providers, self._printed, self._clock = (host, store, providers, printed, clock)
        self._slots: dict[SessionKey, _Slot] = {}
        self._offers: dict[str, _Slot] = {}

    def answer(self, client: Client, event: HookEvent, environment: Environment, deadline: float) -> Reply | None:
        """Take note of an event, and offer the session its delta. `deadline` is when the hook stops listening."""
        if event.agent_type in self._host.config.skip_subagents:
            return None
        key = SessionKey(client.name, event.session, event.agent)
        parent = self.session(key.parent) if event.agent else None
        with self._turn(key) as slot:
            self._await_offer(slot)
            before = slot.session
            session = self._locate(slot, key, event, parent, environment)
            if session is None:
                slot.followed = False
                return None
            unseen = not (slot.followed or event.agent or event.reset is Reset.DISK)
            past = client.recall(event.transcript) if unseen else None
            rule_set = self._read(slot, session, (*event.opened, *event.named, *((past and past.opened) or ())))
            if past:
                session = catching_up.caught_up(session, past, rule_set.native[session.launch], slot.session is None)
            session = self._observe(slot, session, event, rule_set, parent)
            reply = None
            if event.moment not in (Moment.NOTICE, Moment.END):
                session, reply = self._offer(slot, session, client, event, rule_set, deadline)
            if event.perhaps_opened:
                session = replace(session, reached=session.reached.extended(event.perhaps_opened))
            slot.seen_at = self._clock()
            if session is not before or abs(slot.seen_at - session.last_seen) > _LAST_SEEN_PRECISION_SECONDS:
                self._keep(slot, replace(session, last_seen=slot.seen_at))
            return reply

    def confirm(self, offer: str, *, printed: bool = True) -> bool:
        """Close an offer, and return whether it was still open."""
        if slot := self._offers.get(offer):
            with slot.turn:
                if slot.session and slot.session.offer and slot.session.offer.id == offer:
                    self._close_offer(slot, printed=printed)
                    return True
        return False

    def session(self, key: SessionKey) -> Session | None:
        with self._turn(key) as slot:
            return slot.session and replace(slot.session, last_seen=max(slot.seen_at, slot.session.last_seen))

    def sessions(self, *, seen_since: float) -> list[Session]:
        """Those that have not ended, most recently seen first."""
        keys = {*self._store.keys(seen_since=seen_since, with_ended=False), *list(self._slots)}
        found = [s for s in map(self.session, keys) if s and not s.ended and s.last_seen >= seen_since]
        return sorted((s for s in found if not self._host.excludes(s.project)), key=lambda s: -s.last_seen)

    def pending(self, key: SessionKey) -> tuple[str, ...]:
        """The keys of the items that the session would be sent news of now."""
        with self._turn(key) as slot:
            if (session := slot.session) is None:
                return ()
            answer = self._compose(slot, session, self._read(slot, session, ()))
            return answer.behind if answer else ()

    def let_go(self, *, seen_before: float) -> None:
        """Free the memory of sessions that have been silent. They are loaded again if they speak."""
        for key, slot in list(self._slots.items()):
            with slot.turn:
                if slot.seen_at < seen_before:
                    self._await_offer(slot)
                    del self._slots[key]

    @contextmanager
    def _turn(self, key: SessionKey) -> Iterator[_Slot]:
        """Sole use of a session's slot, loaded from the store if need be."""
        while True:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            with slot.turn:
                if self._slots.get(key) is not slot:
                    continue
                if not slot.opened:
                    slot.session, slot.opened = self._store.load(key), True
                if slot.session and (offer := slot.session.offer):
                    self._offers[offer.id] = slot
                    if (self._printed / offer.id).exists():
                        self._close_offer(slot, printed=True)
                yield slot
                return

    def _await_offer(self, slot: _Slot) -> None:
        while slot.session and (offer := slot.session.offer):
            lease = slot.lease_ends - time.monotonic()
            if lease <= 0:
                self._close_offer(slot, printed=(self._printed / offer.id).exists())
            else:
                slot.turn.wait(lease)

    def _close_offer(self, slot: _Slot, *, printed: bool) -> None:
        session = slot.session
        if session is None or (offer := session.offer) is None:
            return
        if printed:
            delivery = Delivery(session.key, self._clock(), offer.version, offer.answer.text)
            self._keep(slot, session := ledgers.delivered(session, offer.answer), delivery)
            self._host.delivered(session, offer)
            (self._printed / offer.id).unlink(missing_ok=True)
        else:
            self._keep(slot, replace(session, offer=None))
        self._offers.pop(offer.id, None)
        slot.turn.notify_all()

    def _keep(self, slot: _Slot, session: Session, delivery: Delivery | None = None) -> None:
        slot.session = session
        self._store.save(session, delivery)

    def _locate(
        self, slot: _Slot, key: SessionKey, event: HookEvent, parent: Session | None, environment: Environment
    ) -> Session | None:
        """The session with its project, or None if livectx has no business with it."""
        session = slot.session
        if session is None:
            # An agent that never started and has no type is the client's own summariser.
            if event.moment is Moment.END or (event.agent and not event.agent_type and not event.reset):
                return None
            folder = os.path.realpath(event.folder)
            launch = Launch(key.client, folder, CLIENTS[key.client].settings_folder(environment))
            place = (parent.project, parent.launch) if parent else (git.project_root(folder), launch)
            session = Session(key, *place, agent_type=event.agent_type)
        if event.cwd != slot.cwd:
            session = catching_up.follow_worktree(session, os.path.realpath(event.cwd))
        if self._host.excludes(session.launch.folder):
            return None
        slot.cwd = event.cwd
        return session

    def _read(self, slot: _Slot, session: Session, paths: Sequence[str]) -> RuleSet:
        top = session.launch.folder
        if slot.folders[0] is not session.reached:
            slot.folders = session.reached, catching_up.folders_above(session.reached.paths, top)
        folders = slot.folders[1] | catching_up.folders_above(paths, top) if paths else slot.folders[1]
        return self._host.project(session.project).read(session.launch, folders)

    def _observe(
        self, slot: _Slot, session: Session, event: HookEvent, rule_set: RuleSet, parent: Session | None
    ) -> Session:
        native, client = rule_set.native[session.launch], CLIENTS[session.key.client]
        first_seen = slot.session is None
        if event.agent and not first_seen and event.moment is Moment.START:
            event = replace(event, reset=None)  # A subagent that is taken up again keeps what it had.
        if event.agent and first_seen:
            parent = parent or catching_up.from_past(session, client.recall(event.transcript), native)
            if event.moment is not Moment.START:
                start = replace(event, moment=Moment.START, reset=client.subagent_reset(event.agent_type))
                session = ledgers.observe(session, start, native, parent, self._clock())
        slot.followed = True
        before, session = session, ledgers.observe(session, event, native, parent, self._clock())
        if event.moment is Moment.COMPACTED:
            session = ledgers.haunt(session, before, self._view(session, rule_set), rule_set.hashes)
        ended = event.moment is Moment.END
        return session if session.ended == ended or event.moment is Moment.NOTICE else replace(session, ended=ended)

    def _offer(
        self, slot: _Slot, session: Session, client: Client, event: HookEvent, rule_set: RuleSet, deadline: float
    ) -> tuple[Session, Reply | None]:
        answer = self._compose(slot, session, rule_set)
        if answer is None or self._clock() > deadline:
            return session, None
        if not answer.text:
            return replace(session, ledger=answer.ledger), None
        if not client.persists:
            return session, Reply("", client.reply(event, answer.text, None))
        offer = Offer(os.urandom(8).hex(), rule_set.version, answer)
        self._offers[offer.id], slot.lease_ends = slot, time.monotonic() + LEASE_SECONDS
        receipt = answer.receipt if self._host.config.receipts else None
        return replace(session, offer=offer), Reply(offer.id, client.reply(event, answer.text, receipt))

    def _compose(self, slot: _Slot, session: Session, rule_set: RuleSet) -> Answer | None:
        """None if there is nothing to send and nothing to note."""
        view, budget = self._view(session, rule_set), self._host.config.budget.tokens_per_session
        inputs = (view, session.ledger, session.tokens_used, budget, session.named)
        if slot.composed is None or slot.composed[0] != inputs:
            cap, used = CLIENTS[session.key.client].cap, session.tokens_used
            slot.composed = (
                inputs,
                compose(view, session.ledger, used=used, budget=budget, named=session.named, cap=cap),
            )
        answer = slot.composed[1]
        return answer if answer.text or answer.ledger is not session.ledger else None

    def _view(self, session: Session, rule_set: RuleSet) -> Items:
        return {item.key: item for provide in self._providers for item in provide(session, rule_set)}
