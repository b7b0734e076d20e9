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
from typing import Literal, NamedTuple, Protocol

from livectx.clients import CLIENTS
from livectx.clients.client import Client
from livectx.clients.events import Edit, HookEvent, Moment, Reset, Response, Sent
from livectx.clients.values import Environment, Json
from livectx.config import Config
from livectx.delivery import catching_up, dropped_turns, ledgers, locating
from livectx.delivery.following import Circumstances, follow
from livectx.delivery.notices import due_notices
from livectx.delivery.own_edits import with_own_edits
from livectx.delivery.providers import Provider, rules_for
from livectx.project.project import Project
from livectx.rules.answer import Answer, compose
from livectx.rules.budget import budget_used
from livectx.rules.items import Item, Items
from livectx.rules.model import Launch, RuleSet
from livectx.rules.receipts import commit_notes
from livectx.sources import git
from livectx.store.session import Offer, Session, SessionKey
from livectx.store.sessions import Delivery, SessionStore
from livectx.text.measure import digest

LEASE_SECONDS = 1.0
_LAST_SEEN_PRECISION_SECONDS = 60
# Clearing ends one conversation and starts the next at once.
_CLEAR_SECONDS = 10
# A start or a compaction that is reported again within this time, with nothing between, is the same one.
_REPEAT_SECONDS = 5


class LateError(Exception):
    """The event has been taken note of, and the hook is no longer listening for the answer."""


class Standing(NamedTuple):
    """How a session stands towards its view."""

    behind: tuple[str, ...] = ()
    """The keys of the items that it would be sent news of."""
    held_back: tuple[str, ...] = ()
    budget_used: int = 0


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
    began_at: float | None = None
    """When the client ran the hook, on the wall clock."""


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
    last_event: HookEvent | None = None
    last_reset: tuple[object, float] = (None, 0.0)
    """What kind of reset the last event was, if it was one, and when."""
    transcript_read: int = 0
    """How far its transcript has been searched for dropped turns."""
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
        *,
        is_last_answer: bool = False,
    ) -> None:
        self._is_last_answer = is_last_answer
        self._host, self._store, self._providers, self._printed, self._clock = (host, store, providers, printed, clock)
        self._slots: dict[SessionKey, _Slot] = {}
        self._offers: dict[str, _Slot] = {}
        self._last_ended: tuple[float, Session | None] = (0.0, None)

    def answer(self, client: Client, event: HookEvent, environment: Environment, window: Window) -> Reply | None:
        """Take note of an event, and offer the session its delta."""
        # A client that keeps no text must be able to tell "nothing" from a daemon that is away.
        nothing = None if client.conversation.persists else Reply("", client.conversation.reply(event, Response()))
        if event.agent_type in self._host.config.skip_subagents:
            return nothing
        key = SessionKey(client.name, event.session, event.agent)
        parent = self._parent(client, key, event, window)
        with self._turn(key) as slot:
            self._await_offer(slot)
            before = slot.session
            session = self._locate(slot, key, event, parent, environment)
            if session is None:
                slot.followed = False
                return nothing
            session, rule_set = self._follow(slot, session, event, parent, window)
            reply, is_late = None, False
            if event.can_be_answered:
                answer = self._compose(slot, session, rule_set)
                if not (is_late := time.monotonic() > window.deadline):
                    session, reply = self._offer(slot, session, event, rule_set, answer)
            slot.seen_at = self._clock()
            if session is not before or abs(slot.seen_at - session.last_seen) > _LAST_SEEN_PRECISION_SECONDS:
                self._keep(slot, replace(session, last_seen=slot.seen_at))
            if is_late:
                raise LateError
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

    def standing(self, key: SessionKey, asked: float | None = None) -> Standing:
        """`asked` is as for `Project.read`."""
        with self._turn(key) as slot:
            if (session := slot.session) is None:
                return Standing()
            rule_set, client = self._read(slot, session, (), asked), CLIENTS[key.client]
            if not client.conversation.persists:
                session = replace(session, ledger=session.shown)
            if session.checkpoints and slot.last_event:
                event, sent = replace(slot.last_event, moment=Moment.NOTICE), [one.sent for one in session.checkpoints]
                dropped, _ = client.conversation.dropped(event, sent, slot.transcript_read, session.launch)
                session = dropped_turns.without_deliveries(session, dropped)
            answer = self._compose(slot, session, rule_set)
            return Standing(answer.behind, answer.held_back, _budget_used(session, self._view(session, rule_set)))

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
            if CLIENTS[session.key.client].conversation.persists:
                before, session = session, ledgers.delivered(session, offer.answer, uncertain=offer.uncertain)
                if offer.sent:
                    session = dropped_turns.with_checkpoint(before, session, offer.sent)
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

    def _parent(self, client: Client, key: SessionKey, event: HookEvent, window: Window) -> Session | None:
        if event.agent:
            return self.session(key.parent)
        original = client.conversation.forked_from(event, window.began_at or self._clock()) if event.is_fork else None
        return self.session(SessionKey(key.client, original)) if original else None

    def _locate(
        self, slot: _Slot, key: SessionKey, event: HookEvent, parent: Session | None, environment: Environment
    ) -> Session | None:
        """The session with its project, or None if livectx has no business with it."""
        session = slot.session
        if session is None:
            # An agent that never started and has no type is the client's own summariser.
            if event.moment is Moment.END or (
                event.agent and not event.agent_type and event.moment is not Moment.START
            ):
                return None
            folder = os.path.realpath(event.folder)
            launch = Launch(key.client, folder, CLIENTS[key.client].settings_folder(environment))
            place = (parent.project, parent.launch) if parent and event.agent else (git.project_root(folder), launch)
            session = locating.with_identity(Session(key, *place, agent_type=event.agent_type, began_at=self._clock()))
            if parent and event.is_fork:
                session = ledgers.forked(session, parent)
        if not os.path.isdir(session.project):
            session = locating.follow_removal(session, os.path.realpath(event.cwd))
        elif event.cwd != slot.cwd:
            session = session if session.folder_id else locating.with_identity(session)
            session = locating.follow_worktree(session, os.path.realpath(event.cwd))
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
        self, slot: _Slot, session: Session, event: HookEvent, parent: Session | None, window: Window
    ) -> tuple[Session, RuleSet]:
        client, now = CLIENTS[session.key.client], self._clock()
        event = _unless_repeated(slot, event, now)
        unseen = not (slot.followed or event.agent or event.is_fork or event.reset in (Reset.DISK, Reset.PREDECESSOR))
        past = client.conversation.recall(event.transcript) if unseen else None
        if session.checkpoints:
            sent = [checkpoint.sent for checkpoint in session.checkpoints]
            dropped, slot.transcript_read = client.conversation.dropped(
                event, sent, slot.transcript_read, session.launch
            )
            session = dropped_turns.without_deliveries(session, dropped)
        slot.last_event = replace(event, edits=(), loaded=None, named=())
        rule_set = self._read(slot, session, (*event.opened, *((past and past.opened) or ())), window.asked)
        if event.reset is Reset.PREDECESSOR:
            ended_at, ended = self._last_ended
            parent = ended if ended and ended.launch == session.launch and now - ended_at < _CLEAR_SECONDS else None
        view_of = partial(self._view, rule_set=rule_set)
        began_at, first_seen = window.began_at or now, slot.session is None
        around = Circumstances(client, rule_set, view_of, now, began_at, first_seen, past, parent)
        session = follow(session, event, around)
        if event.edits:
            session = self._with_own_edits(session, event, rule_set)
        slot.followed = True
        if event.moment is Moment.END and not event.agent:
            self._last_ended = now, session
        return session, rule_set

    def _with_own_edits(self, session: Session, event: HookEvent, rule_set: RuleSet) -> Session:
        edits: dict[str, list[Edit]] = {}
        for edit in event.edits:
            edits.setdefault(os.path.realpath(edit.path), []).append(edit)
        in_view = [rule for rule, absence in rules_for(session, rule_set) if absence is None]
        edited = with_own_edits(session, edits, in_view)
        sent = self._sent(event, "") if edited is not session else None
        return dropped_turns.with_checkpoint(session, edited, sent) if sent else edited

    def _sent(self, event: HookEvent, text: str) -> Sent | None:
        if event.agent or not event.transcript:
            return None
        try:
            size = os.path.getsize(event.transcript)
        except OSError:
            size = 0
        moments: dict[Moment, Literal["prompt", "step"]] = {Moment.PROMPT: "prompt", Moment.STEP: "step"}
        return Sent(
            self._clock(), moments.get(event.moment, "start"), event.transcript, size, text and digest(text.strip())
        )

    def _offer(
        self, slot: _Slot, session: Session, event: HookEvent, rule_set: RuleSet, answer: Answer
    ) -> tuple[Session, Reply | None]:
        client = CLIENTS[session.key.client]
        news = bool(answer.text) if client.conversation.persists else _hashes(answer.ledger) != _hashes(session.shown)
        told = news and answer.text and self._host.config.receipts
        notes = [answer.receipt, *commit_notes(answer.changed, rule_set.commits)] if told else []
        session, notices = due_notices(session, rule_set)
        if notices:
            notes += notices if notes else [f"livectx: {'; '.join(notices)}"]
        offer = ""
        if news and answer.text:
            offer = os.urandom(8).hex()
            self._offers[offer], slot.lease_ends = slot, time.monotonic() + LEASE_SECONDS
            session = replace(
                session, offer=Offer(offer, rule_set.version, answer, event.uncertain, self._sent(event, answer.text))
            )
        elif news:
            session = ledgers.shown(session, answer)
        elif client.conversation.persists and (answer.ledger is not session.ledger or session.outdated):
            session = replace(session, ledger=answer.ledger, outdated=answer.outdated)
        if not offer and session.version != rule_set.version:
            session = replace(session, version=rule_set.version)
        output = client.conversation.reply(event, Response(answer.text, "; ".join(notes) or None))
        return session, Reply(offer, output) if output else None

    def _compose(self, slot: _Slot, session: Session, rule_set: RuleSet) -> Answer:
        client, items = CLIENTS[session.key.client], self._items(session, rule_set)
        budget, named = self._host.config.budget.tokens_per_session, session.named
        inputs = (items, session.ledger, session.outdated, budget, named)
        if slot.composed is None or slot.composed[0] != inputs:
            view, ledger, outdated = {item.key: item for item in items}, session.ledger, session.outdated
            used = _budget_used(session, view)
            answer = compose(
                view,
                ledger,
                used=used,
                budget=budget,
                outdated=outdated,
                named=named,
                cap=client.conversation.cap,
                is_last=self._is_last_answer,
            )
            slot.composed = inputs, answer
        return slot.composed[1]

    def _view(self, session: Session, rule_set: RuleSet) -> Items:
        return {item.key: item for item in self._items(session, rule_set)}

    def _items(self, session: Session, rule_set: RuleSet) -> list[Item]:
        return list(chain.from_iterable(provide(session, rule_set) for provide in self._providers))


def _unless_repeated(slot: _Slot, event: HookEvent, now: float) -> HookEvent:
    """A hook that is registered twice reports each reset twice, and the text given at the first is still there."""
    kind, (last_kind, last_time) = (event.moment, event.reset), slot.last_reset
    if event.reset and event.takes_text and kind == last_kind and now - last_time < _REPEAT_SECONDS:
        return replace(event, moment=Moment.START, reset=None, rereads=False, is_fork=False)
    if event.moment is not Moment.NOTICE or event.rereads:
        slot.last_reset = (kind if event.reset else None), now
    return event


def _budget_used(session: Session, view: Items) -> int:
    return budget_used(view, session.ledger, session.loaded.union(session.baseline))


def _hashes(items: Items) -> set[str]:
    return {item.hash for item in items.values()}
