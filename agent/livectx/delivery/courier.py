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
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

from livectx.clients import CLIENTS
from livectx.clients.base import Client, Environment, HookEvent, Json, Moment, Reset
from livectx.config import Config
from livectx.delivery import catching_up, ledgers
from livectx.delivery.following import Circumstances, follow
from livectx.delivery.providers import Provider
from livectx.project.project import Project
from livectx.rules.answer import Answer, compose
from livectx.rules.budget import budget_used
from livectx.rules.items import Item, Items
from livectx.rules.model import Launch, RuleSet
from livectx.rules.receipts import commit_notes, hold_notice
from livectx.sources import git
from livectx.store.session import Offer, Session, SessionKey
from livectx.store.sessions import Delivery, SessionStore

LEASE_SECONDS = 1.0
_LAST_SEEN_PRECISION_SECONDS = 60
# Clearing ends one conversation and starts the next at once.
_CLEAR_SECONDS = 10


class Host(Protocol):
    """What the courier needs from the daemon. It is called on worker threads."""

    @property
    def config(self) -> Config: ...

    def excludes(self, folder: str) -> bool: ...

    def project(self, root: str) -> Project: ...

    def delivered(self, session: Session, offer: Offer) -> None: ...


class Window(NamedTuple):
    """When a hook came, and when it stops listening, on the monotonic clock."""

    asked: float
    deadline: float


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
        self._last_ended: tuple[float, Session | None] = (0.0, None)

    def answer(self, client: Client, event: HookEvent, environment: Environment, window: Window) -> Reply | None:
        """Take note of an event, and offer the session its delta."""
        # A client that keeps no text must be able to tell "nothing" from a daemon that is away.
        nothing = None if client.persists else Reply("", client.reply(event, "", None))
        if event.agent_type in self._host.config.skip_subagents:
            return nothing
        key = SessionKey(client.name, event.session, event.agent)
        parent = self.session(key.parent) if event.agent else None
        with self._turn(key) as slot:
            self._await_offer(slot)
            before = slot.session
            session = self._locate(slot, key, event, parent, environment)
            if session is None:
                slot.followed = False
                return nothing
            session, rule_set = self._follow(slot, session, event, parent, window.asked)
            reply = None
            if event.takes_text and event.moment not in (Moment.NOTICE, Moment.END):
                session, reply = self._offer(slot, session, event, rule_set, window.deadline)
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

    def pending(self, key: SessionKey, asked: float | None = None) -> tuple[str, ...]:
        """The keys of the items that the session would be sent news of. `asked` is as for `Project.read`."""
        with self._turn(key) as slot:
            if (session := slot.session) is None:
                return ()
            rule_set = self._read(slot, session, (), asked)
            if not CLIENTS[key.client].persists:
                session = replace(session, ledger=session.shown)
            return self._compose(slot, session, rule_set).behind

    def let_go(self, *, seen_before: float) -> None:
        """Free the memory of sessions that have ended or been silent. They are loaded again if they speak."""
        for key, slot in list(self._slots.items()):
            with slot.turn:
                session = slot.session
                if session is None or session.ended or max(slot.seen_at, session.last_seen) < seen_before:
                    self._await_offer(slot)
                    del self._slots[key]

    def store_again(self) -> None:
        for slot in list(self._slots.values()):
            with slot.turn:
                if slot.session:
                    self._store.save(slot.session)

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
            if CLIENTS[session.key.client].persists:
                session = ledgers.delivered(session, offer.answer, uncertain=offer.uncertain)
            else:
                session = ledgers.shown(session, offer.answer)
            self._keep(slot, replace(session, version=offer.version) if offer.answer.is_whole else session, delivery)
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
            session = Session(key, *place, agent_type=event.agent_type, began_at=self._clock())
        if event.cwd != slot.cwd:
            session = catching_up.follow_worktree(session, os.path.realpath(event.cwd))
        if self._host.excludes(session.launch.folder):
            return None
        slot.cwd = event.cwd
        return session

    def _read(self, slot: _Slot, session: Session, paths: Sequence[str], asked: float | None = None) -> RuleSet:
        top = session.launch.folder
        if slot.folders[0] is not session.reached:
            slot.folders = session.reached, catching_up.folders_above(session.reached.paths, top)
        folders = slot.folders[1] | catching_up.folders_above(paths, top) if paths else slot.folders[1]
        return self._host.project(session.project).read(session.launch, folders, asked)

    def _follow(
        self, slot: _Slot, session: Session, event: HookEvent, parent: Session | None, asked: float
    ) -> tuple[Session, RuleSet]:
        client, now = CLIENTS[session.key.client], self._clock()
        unseen = not (slot.followed or event.agent or event.reset in (Reset.DISK, Reset.PREDECESSOR))
        past = client.recall(event.transcript) if unseen else None
        rule_set = self._read(slot, session, (*event.opened, *event.named, *((past and past.opened) or ())), asked)
        if event.reset is Reset.PREDECESSOR:
            ended_at, ended = self._last_ended
            parent = ended if ended and ended.launch == session.launch and now - ended_at < _CLEAR_SECONDS else None
        view_of = partial(self._view, rule_set=rule_set)
        session = follow(
            session, event, Circumstances(client, rule_set, view_of, now, slot.session is None, past, parent)
        )
        slot.followed = True
        if event.moment is Moment.END and not event.agent:
            self._last_ended = now, session
        return session, rule_set

    def _offer(
        self, slot: _Slot, session: Session, event: HookEvent, rule_set: RuleSet, deadline: float
    ) -> tuple[Session, Reply | None]:
        client, answer = CLIENTS[session.key.client], self._compose(slot, session, rule_set)
        if time.monotonic() > deadline:
            return session, None
        news = bool(answer.text) if client.persists else _hashes(answer.ledger) != _hashes(session.shown)
        told = news and answer.text and self._host.config.receipts
        notes = [answer.receipt, *commit_notes(answer.changed, rule_set.commits)] if told else []
        if rule_set.held_back and session.told_of_hold != rule_set.disk.version:
            session = replace(session, told_of_hold=rule_set.disk.version)
            notes.append("livectx: " * (not notes) + hold_notice(rule_set.state, rule_set.version, rule_set.held_back))
        offer = ""
        if news and answer.text:
            offer = os.urandom(8).hex()
            self._offers[offer], slot.lease_ends = slot, time.monotonic() + LEASE_SECONDS
            session = replace(session, offer=Offer(offer, rule_set.version, answer, event.uncertain))
        elif news:
            session = ledgers.shown(session, answer)
        elif client.persists and (answer.ledger is not session.ledger or session.outdated):
            session = replace(session, ledger=answer.ledger, outdated=answer.outdated)
        if not offer and session.version != rule_set.version:
            session = replace(session, version=rule_set.version)
        output = client.reply(event, answer.text, "; ".join(notes) or None)
        return session, Reply(offer, output) if output else None

    def _compose(self, slot: _Slot, session: Session, rule_set: RuleSet) -> Answer:
        client, items = CLIENTS[session.key.client], self._items(session, rule_set)
        budget, named = self._host.config.budget.tokens_per_session, session.named
        inputs = (items, session.ledger, session.outdated, budget, named)
        if slot.composed is None or slot.composed[0] != inputs:
            view, ledger, outdated = {item.key: item for item in items}, session.ledger, session.outdated
            used = budget_used(view, ledger, session.loaded.union(session.baseline))
            answer = compose(view, ledger, used=used, budget=budget, outdated=outdated, named=named, cap=client.cap)
            slot.composed = inputs, answer
        return slot.composed[1]

    def _view(self, session: Session, rule_set: RuleSet) -> Items:
        return {item.key: item for item in self._items(session, rule_set)}

    def _items(self, session: Session, rule_set: RuleSet) -> list[Item]:
        return list(chain.from_iterable(provide(session, rule_set) for provide in self._providers))


def _hashes(items: Items) -> set[str]:
    return {item.hash for item in items.values()}
