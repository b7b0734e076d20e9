"""The part of a hook that runs on its project's worker: read the rules, follow the event, and make the delta."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from loguru import logger

from livectx.clients import CLIENTS
from livectx.clients.conversation import Conversation
from livectx.clients.events import Edit, HookEvent, Moment, Reset, Response, Sent
from livectx.clients.mentions import PathFinder
from livectx.config import Config
from livectx.delivery.evidence import Sighting, gather
from livectx.delivery.observers import Observer, Scene
from livectx.delivery.providers import Provide, rules_for
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.rules.answer import Answer, compose
from livectx.rules.budget import budget_used
from livectx.rules.items import Item, Items
from livectx.rules.model import RuleSet
from livectx.rules.receipts import commit_notes
from livectx.sessions import dropped_turns, offers
from livectx.sessions.notices import due_notices
from livectx.sessions.own_edits import with_own_edits
from livectx.sessions.state import Offer, Session
from livectx.sessions.transitions import Facts, advance
from livectx.text.measure import digest
from livectx.text.paths import folders_down_to, is_within

# A start or a compaction that is reported again within this time, with nothing between, is the same one.
_REPEAT_SECONDS = 5
_SENT_AT: dict[Moment, Literal["prompt", "step"]] = {
    Moment.PROMPT: "prompt",
    Moment.BEFORE_TOOL: "step",
    Moment.STEP: "step",
}


class Window(NamedTuple):
    """When a hook came, and when it stops listening, on the monotonic clock."""

    asked: float
    deadline: float
    began_at: float | None = None
    """When the client ran the hook, on the wall clock."""


@dataclass
class Scratch:
    """What is remembered from one hook of a session to the next, and need not survive a restart."""

    real_cwd: str = ""
    followed: bool = False
    """Whether every event since the last one has been seen."""
    last_event: HookEvent | None = None
    last_reset: tuple[object, float] = (None, 0.0)
    """What kind of reset the last event was, if it was one, and when."""
    transcript_read: int = 0
    """How far its transcript has been searched for dropped turns."""
    composed: tuple[object, Answer] | None = None
    """The last answer and what it was made from. It spares most hooks the work, and a slow one a second try."""


class Hook(NamedTuple):
    """One hook that waits for its answer."""

    event: HookEvent
    window: Window
    session: Session
    scratch: Scratch
    is_first: bool
    parent: Session | None
    """A subagent's parent, or the conversation that was cleared or forked to make this one."""


class Outcome(NamedTuple):
    """The session after a hook, and what to reply. A response of None means that the hook's time was up."""

    session: Session
    response: Response | None


class Standing(NamedTuple):
    """How a session stands towards its view."""

    behind: tuple[str, ...] = ()
    """The keys of the items that it would be sent news of."""
    held_back: tuple[str, ...] = ()
    budget_used: int = 0


@dataclass(frozen=True)
class Answerer:
    """Answers hooks by one configuration. It keeps nothing itself, so every project's worker can use it."""

    config: Config
    providers: Sequence[Provide]
    observers: Sequence[Observer] = ()
    on_failure: Callable[[Problem], None] = lambda problem: None
    clock: Callable[[], float] = time.time
    is_last_answer: bool = False
    """Whether no later hook will be answered, so that what does not fit must be named."""

    def answer(self, project: Project, hook: Hook) -> Outcome:
        conversation = CLIENTS[hook.session.key.client].conversation
        finder = PathFinder(hook.event.cwd, project.root, hook.scratch.real_cwd)
        event = conversation.with_paths(_unless_repeated(hook.scratch, hook.event, self.clock()), finder)
        event = event.without_paths(project.settings.excludes)
        session, rule_set = self._follow(project, hook._replace(event=event), conversation)
        if event.edits:
            session = self._with_own_edits(session, event, rule_set, finder)
        refusal = self._observe(event, Scene(session, rule_set, project.settings, finder))
        if not event.can_be_answered:
            return Outcome(session, Response(refusal=refusal))
        answer = self._compose(hook.scratch, session, rule_set, hook.window.asked)
        if time.monotonic() > hook.window.deadline:
            return Outcome(session, None)
        session, receipt = self._offer(session, event, rule_set, answer)
        return Outcome(session, Response(answer.text, receipt, refusal))

    def standing(self, project: Project, session: Session, scratch: Scratch, asked: float) -> Standing:
        """This changes nothing about the session. `asked` is as for `Project.read`."""
        rule_set, conversation = project.read(session.launch, (), asked), CLIENTS[session.key.client].conversation
        if not conversation.persists:
            session = replace(session, context=replace(session.context, ledger=session.shown))
        if session.context.checkpoints and scratch.last_event:
            event = replace(scratch.last_event, moment=Moment.NOTICE)
            dropped, _ = conversation.dropped(event, _sent_lately(session), scratch.transcript_read, session.launch)
            if dropped:
                session = replace(session, context=dropped_turns.without_deliveries(session.context, dropped))
        answer = self._compose(scratch, session, rule_set, asked)
        return Standing(answer.behind, answer.held_back, _budget_used(session, self._view(session, rule_set, asked)))

    def _follow(self, project: Project, hook: Hook, conversation: Conversation) -> tuple[Session, RuleSet]:
        session, event, scratch, now = hook.session, hook.event, hook.scratch, self.clock()
        starts_afresh = event.agent or event.is_fork or event.reset in (Reset.DISK, Reset.PREDECESSOR)
        past = None if scratch.followed or starts_afresh else conversation.recall(event.transcript)
        dropped: list[Sent] = []
        if sent := _sent_lately(session):
            dropped, scratch.transcript_read = conversation.dropped(
                event, sent, scratch.transcript_read, session.launch
            )
        # The watcher finds a nested file that appears later in a folder where the session has been.
        earlier = () if scratch.followed else (*session.context.reached.paths, *((past and past.opened) or ()))
        folders = _folders_above((*event.opened, *earlier), session.launch.folder)
        rule_set = project.read(session.launch, folders, hook.window.asked)
        compacted, offset = conversation.read_on(event.transcript, session.transcript_offset)
        seen = Sighting(conversation, session, event, hook.window.began_at or now, hook.is_first, past, compacted)
        facts = Facts(
            now=now,
            rule_set=rule_set,
            native=rule_set.disk.native[session.launch],
            view_of=partial(self._view, rule_set=rule_set, asked=hook.window.asked),
            text_persists=conversation.persists,
            reloads_scoped=conversation.reloads_scoped,
            parent=hook.parent,
            opened=event.opened,
            named=(*event.named, *event.perhaps_opened),
            dropped=dropped,
        )
        session = advance(session, *gather(seen, facts))
        # A resume rewrites the transcript in a way that looks like a compaction.
        if (offset := None if event.moment is Moment.RESUME else offset) != session.transcript_offset:
            session = replace(session, transcript_offset=offset)
        scratch.followed = True
        scratch.last_event = HookEvent(event.moment, event.name, event.session, "", "", transcript=event.transcript)
        return session, rule_set

    def _with_own_edits(self, session: Session, event: HookEvent, rule_set: RuleSet, finder: PathFinder) -> Session:
        edits: dict[str, list[Edit]] = {}
        for edit in event.edits:
            edits.setdefault(finder.real_path(edit.path), []).append(edit)
        in_view = [rule for rule, absence in rules_for(session, rule_set) if absence is None]
        if (context := with_own_edits(session.context, edits, in_view)) is session.context:
            return session
        if sent := self._sent(event, ""):
            context = dropped_turns.with_checkpoint(session.context, context, sent)
        return replace(session, context=context)

    def _observe(self, event: HookEvent, scene: Scene) -> str | None:
        reasons = []
        for observer in self.observers:
            try:
                reasons.append(observer.observe(event, scene))
            except Exception:
                logger.exception("The observer '{}' failed", observer.name)
                self.on_failure(Problem(observer.name, "failed at a hook, which was still answered; the log says why"))
        return ("\n\n".join(filter(None, reasons)) or None) if event.can_be_refused else None

    def _offer(self, session: Session, event: HookEvent, rules: RuleSet, answer: Answer) -> tuple[Session, str | None]:
        """Return the session with the answer on offer, if it has any news, and the line for the user."""
        persists, context = CLIENTS[session.key.client].conversation.persists, session.context
        has_news = bool(answer.text) if persists else _hashes(answer.ledger) != _hashes(session.shown)
        is_offered = has_news and bool(answer.text)
        notes = []
        if is_offered and self.config.receipts:
            notes = [answer.receipt, *commit_notes(answer.changed, rules.commits)]
        session, notices = due_notices(session, rules)
        if notices:
            notes += notices if notes else [f"livectx: {'; '.join(notices)}"]
        if is_offered:
            offer = Offer(os.urandom(8).hex(), rules.version, answer, event.uncertain, self._sent(event, answer.text))
            return replace(session, offer=offer), "; ".join(notes) or None
        if has_news:
            session = offers.after_showing(session, answer)
        elif persists and (answer.ledger is not context.ledger or context.outdated):
            session = replace(session, context=replace(context, ledger=answer.ledger, outdated=answer.outdated))
        if session.version != rules.version:
            session = replace(session, version=rules.version)
        return session, "; ".join(notes) or None

    def _sent(self, event: HookEvent, text: str) -> Sent | None:
        if event.agent or not event.transcript:
            return None
        try:
            size = os.path.getsize(event.transcript)
        except OSError:
            size = 0
        moment: Literal["start", "prompt", "step"] = _SENT_AT.get(event.moment) or "start"
        return Sent(self.clock(), moment, event.transcript, size, text and digest(text.strip()))

    def _compose(self, scratch: Scratch, session: Session, rule_set: RuleSet, asked: float) -> Answer:
        items, context = self._items(session, rule_set, asked), session.context
        budget = self.config.budget.tokens_per_session
        inputs = (items, context.ledger, context.outdated, budget, context.named)
        if (composed := scratch.composed) is None or composed[0] != inputs:
            view = {item.key: item for item in items}
            answer = compose(
                view,
                context.ledger,
                used=_budget_used(session, view),
                budget=budget,
                outdated=context.outdated,
                named=context.named,
                cap=CLIENTS[session.key.client].conversation.cap,
                is_last=self.is_last_answer,
            )
            composed = scratch.composed = inputs, answer
        return composed[1]

    def _view(self, session: Session, rule_set: RuleSet, asked: float) -> Items:
        return {item.key: item for item in self._items(session, rule_set, asked)}

    def _items(self, session: Session, rule_set: RuleSet, asked: float) -> list[Item]:
        items: list[Item] = []
        for provide in self.providers:
            items += provide(session, rule_set, asked)
        return items


def _unless_repeated(scratch: Scratch, event: HookEvent, now: float) -> HookEvent:
    """A hook that is registered twice reports each reset twice, and the text given at the first is still there."""
    kind, (last_kind, last_time) = (event.moment, event.reset), scratch.last_reset
    if event.reset and event.takes_text and kind == last_kind and now - last_time < _REPEAT_SECONDS:
        return replace(event, moment=Moment.START, reset=None, rereads=False, is_fork=False)
    if event.moment is not Moment.NOTICE or event.rereads:
        scratch.last_reset = (kind if event.reset else None), now
    return event


def _folders_above(paths: Iterable[str], top: str) -> set[str]:
    parents = {os.path.dirname(path) for path in paths if is_within(path, top) and path != top}
    return {folder for parent in parents for folder in folders_down_to(parent, top)}


def _sent_lately(session: Session) -> list[Sent]:
    return [checkpoint.sent for checkpoint in session.context.checkpoints]


def _budget_used(session: Session, view: Items) -> int:
    context = session.context
    return budget_used(view, context.ledger, context.loaded.union(context.baseline))


def _hashes(items: Items) -> set[str]:
    return {item.hash for item in items.values()}
