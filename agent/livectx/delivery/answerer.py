"""The part of a hook that runs on its project's worker: read the rules, follow the event, and make the delta."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

from loguru import logger

from livectx.clients import CLIENTS
from livectx.clients.conversation import Conversation
from livectx.clients.events import Edit, HookEvent, Moment, Reset, Response, Sent
from livectx.clients.mentions import PathFinder
from livectx.config import Config
from livectx.delivery.evidence import Sighting, gather, missed_compaction
from livectx.delivery.folders import folders_to_search, with_working_folders
from livectx.delivery.observers import Observer, Refusal, Reminding, Scene
from livectx.delivery.providers import Provide, rules_for
from livectx.delivery.reported_files import with_reported_files
from livectx.lookups import existing_part
from livectx.problems import Problem
from livectx.project.project import Project
from livectx.rules.answer import ANSWER_BYTES, Answer, compose
from livectx.rules.budget import budget_used
from livectx.rules.items import Item, Items
from livectx.rules.model import RuleSet
from livectx.rules.receipts import commit_notes
from livectx.sessions import dropped_turns, offers
from livectx.sessions.notices import due_notices
from livectx.sessions.own_edits import with_own_edits
from livectx.sessions.state import Context, Offer, Session
from livectx.sessions.transitions import Facts, advance
from livectx.text.measure import digest, size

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
    files_read: int = 0
    """How far it has been searched for the files that the client loaded."""
    compactions_read: int = 0
    """How far it has been searched for compactions."""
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
    is_skipped: bool = False
    """Whether it is of a subagent that is sent no rules."""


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
    context: Context = Context()
    """What it holds, without the deliveries that its client has dropped."""
    view: Sequence[Item] = ()


@dataclass(frozen=True)
class Answerer:
    """Answers hooks by one configuration. It keeps nothing itself, so every project's worker can use it."""

    config: Config
    providers: Sequence[Provide]
    observers: Sequence[Observer] = ()
    on_failure: Callable[[Problem], None] = lambda problem: None
    clock: Callable[[], float] = time.time
    alerts: Callable[[], Collection[str]] = tuple
    """Gives what is wrong for every session, such as a refused configuration. Each one's user is told once."""
    is_last_answer: bool = False
    """Whether no later hook will be answered, so that what does not fit must be named."""

    def answer(self, project: Project, hook: Hook) -> Outcome:
        conversation = CLIENTS[hook.session.key.client].conversation
        finder = PathFinder(hook.event.cwd, project.root, hook.scratch.real_cwd)
        event = conversation.with_paths(_unless_repeated(hook.scratch, hook.event, self.clock()), finder)
        event = with_working_folders(event, hook.session, finder)
        event = event.without_paths(project.settings.excludes)
        _report_edits_of_rules(project, event, conversation, finder)
        if hook.is_skipped:
            session = hook.session
            rule_set = project.read(session.launch, folders_to_search(event, session), hook.window.asked)
        else:
            session, rule_set = self._follow(project, hook._replace(event=event), conversation)
        if event.edits and not hook.is_skipped:
            session = self._with_own_edits(session, event, rule_set, finder)
        original = hook.parent.key if hook.parent and hook.is_first and hook.event.is_fork else None
        scene = Scene(session, rule_set, project.settings, finder, hook.window.deadline, original)
        return self._respond(hook, event, scene, self._observe(event, scene, is_skipped=hook.is_skipped))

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
        if (last := scratch.last_event) and missed_compaction(conversation, session, last, scratch.compactions_read)[0]:
            session = replace(session, context=replace(session.context, ledger=session.context.baseline))
        answer, view = self._compose(scratch, session, rule_set, asked), self._view(session, rule_set, asked)
        return Standing(answer.behind, answer.held_back, _budget_used(session, view), session.context, [*view.values()])

    def _follow(self, project: Project, hook: Hook, conversation: Conversation) -> tuple[Session, RuleSet]:
        session, event, scratch, now = hook.session, hook.event, hook.scratch, self.clock()
        starts_afresh = event.agent or event.is_fork or event.reset in (Reset.DISK, Reset.PREDECESSOR)
        missed, searched = missed_compaction(conversation, session, event, scratch.compactions_read)
        past = None if (scratch.followed and not missed) or starts_afresh else conversation.recall(event.transcript)
        dropped: list[Sent] = []
        if sent := _sent_lately(session):
            dropped, scratch.transcript_read = conversation.dropped(
                event, sent, scratch.transcript_read, session.launch
            )
        # The watcher finds a nested file that appears later in a folder where the session has been.
        earlier = None if scratch.followed else (*session.context.reached.paths, *((past and past.opened) or ()))
        folders = folders_to_search(event, session, earlier)
        rule_set = project.read(session.launch, folders, hook.window.asked)
        compacted, offset = conversation.read_on(event.transcript, session.transcript_offset)
        compacted |= missed and past is None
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
            existing_part=partial(existing_part, root=project.root),
            dropped=dropped,
        )
        session = advance(session, *gather(seen, facts))
        # A resume rewrites the transcript in a way that looks like a compaction.
        if (offset := None if event.moment is Moment.RESUME else offset) != session.transcript_offset:
            session = replace(session, transcript_offset=offset)
        if event.moment in (Moment.PROMPT, Moment.STEP):
            loaded, scratch.files_read = conversation.loaded_files(event.transcript, scratch.files_read)
            session, rule_set = with_reported_files(session, rule_set, loaded, project)
        scratch.followed, scratch.compactions_read = True, searched
        scratch.last_event = HookEvent(
            Moment.STEP, event.name, event.session, "", "", agent=event.agent, transcript=event.transcript
        )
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

    def _respond(self, hook: Hook, event: HookEvent, scene: Scene, refusal: Refusal | None) -> Outcome:
        session, conversation = scene.session, CLIENTS[scene.session.key.client].conversation
        # A reason that may be hidden is also given as the reply's text, which leaves no room for a delta.
        takes_delta = event.can_be_answered and not (hook.is_skipped or (refusal and event.may_hide_refusal))
        answer = self._compose(hook.scratch, session, scene.rule_set, hook.window.asked) if takes_delta else None
        if scene.is_late() and (answer or event.can_be_refused):
            if not refusal:
                return Outcome(session, None)
            answer = None
        reminder = (
            Response() if refusal or not conversation.takes_reminders(event) else self._remind(event, scene, answer)
        )
        receipts, text, notices = [refusal.receipt if refusal else reminder.receipt], reminder.text, list[str]()
        if answer:
            answer = replace(answer, text="\n\n".join(filter(None, (text, answer.text)))) if text else answer
            changed = answer.changed if conversation.persists else ()
            session, notices = due_notices(session, scene.rule_set, changed, self.alerts())
            session, text = self._offer(session, event, scene.rule_set, answer), answer.text
            if session.offer:
                receipts += [answer.receipt, *commit_notes(answer.changed, scene.rule_set.commits)]
        line = "; ".join(filter(None, (*(receipts if self.config.receipts else ()), *notices)))
        return Outcome(session, Response(text, f"livectx: {line}" if line else None, refusal and refusal.reason))

    def _observe(self, event: HookEvent, scene: Scene, *, is_skipped: bool) -> Refusal | None:
        refusals = list[Refusal]()
        for observer in self.observers:
            with self._failing_alone(observer):
                if (observer.sees_skipped_subagents or not is_skipped) and (refusal := observer.observe(event, scene)):
                    refusals.append(refusal)
        if not (refusals and event.can_be_refused):
            return None
        reasons, receipts = zip(*refusals, strict=True)
        return Refusal("\n\n".join(reasons), "; ".join(filter(None, receipts)))

    def _remind(self, event: HookEvent, scene: Scene, answer: Answer | None) -> Response:
        found, room = list[Response](), ANSWER_BYTES - (size(answer.text) if answer else 0)
        for observer, reminding in self._reminding:
            with self._failing_alone(observer):
                if (reminder := reminding.remind(event, scene, answer, room)).text:
                    found.append(reminder)
                    room -= size(reminder.text) + 2
        return Response("\n\n".join(one.text for one in found), "; ".join(one.receipt or "" for one in found))

    @cached_property
    def _reminding(self) -> list[tuple[Observer, Reminding]]:
        return [(observer, observer) for observer in self.observers if isinstance(observer, Reminding)]

    @contextmanager
    def _failing_alone(self, observer: Observer) -> Iterator[None]:
        try:
            yield
        except Exception:
            logger.exception("The observer '{}' failed", observer.name)
            self.on_failure(Problem(observer.name, "failed at a hook, which was still answered; the log says why"))

    def _offer(self, session: Session, event: HookEvent, rules: RuleSet, answer: Answer) -> Session:
        """Return the session with the answer on offer, if it has any news."""
        persists, context = CLIENTS[session.key.client].conversation.persists, session.context
        has_news = bool(answer.text) if persists else _hashes(answer.ledger) != _hashes(session.shown)
        if has_news and answer.text:
            offer = Offer(os.urandom(8).hex(), rules.version, answer, event.uncertain, self._sent(event, answer.text))
            return replace(session, offer=offer)
        if has_news:
            session = offers.after_showing(session, answer)
        elif persists and (answer.ledger is not context.ledger or context.outdated):
            session = replace(session, context=replace(context, ledger=answer.ledger, outdated=answer.outdated))
        return session if session.version == rules.version else replace(session, version=rules.version)

    def _sent(self, event: HookEvent, text: str) -> Sent | None:
        if event.agent or not event.transcript:
            return None
        try:
            length = os.path.getsize(event.transcript)
        except OSError:
            length = 0
        moment: Literal["start", "prompt", "step"] = _SENT_AT.get(event.moment) or "start"
        return Sent(self.clock(), moment, event.transcript, length, text and digest(text.strip()))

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


def _report_edits_of_rules(project: Project, event: HookEvent, conversation: Conversation, finder: PathFinder) -> None:
    """Review must know of them before the files are read."""
    if event.calls and any(map(project.may_be_rule_file, (*event.opened, *event.named))):
        edits = (
            edit for call in event.calls for one in conversation.actions_of(call, event, finder) for edit in one.edits
        )
        own = [edit._replace(path=finder.real_path(edit.path)) for edit in edits if project.may_be_rule_file(edit.path)]
        if own:
            project.note_assistant_edits(own)


def _unless_repeated(scratch: Scratch, event: HookEvent, now: float) -> HookEvent:
    """A hook that is registered twice reports each reset twice, and the text given at the first is still there."""
    kind, (last_kind, last_time) = (event.moment, event.reset), scratch.last_reset
    if event.reset and event.takes_text and kind == last_kind and now - last_time < _REPEAT_SECONDS:
        return replace(event, moment=Moment.START, reset=None, rereads=False, is_fork=False)
    if event.moment is not Moment.NOTICE or event.rereads:
        scratch.last_reset = (kind if event.reset else None), now
    return event


def _sent_lately(session: Session) -> list[Sent]:
    return [checkpoint.sent for checkpoint in session.context.checkpoints]


def _budget_used(session: Session, view: Items) -> int:
    context = session.context
    return budget_used(view, context.ledger, context.loaded.union(context.baseline))


def _hashes(items: Items) -> set[str]:
    return {item.hash for item in items.values()}
