"""Putting each tool call to the guards, and giving sessions their reminders."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from livectx.clients import CLIENTS
from livectx.clients.actions import Result
from livectx.clients.events import HookEvent, Moment, Response
from livectx.config import Config
from livectx.daemon.observers.guard_states import GuardStates
from livectx.daemon.observers.resources import Resources
from livectx.delivery.observers import Refusal, Scene
from livectx.delivery.surroundings import DiskSurroundings
from livectx.guards import decisions, distance, work
from livectx.guards.calls import Call
from livectx.guards.decisions import Decision, Outcome
from livectx.guards.guard import Guard
from livectx.guards.in_force import GuardSet, guard_set
from livectx.guards.matching import find_matches
from livectx.guards.record import Record, Reminder, after_compaction
from livectx.guards.replaced_commands import replaced_commands
from livectx.guards.work import Work
from livectx.rules.answer import Answer
from livectx.services import Service
from livectx.sessions.state import Session, SessionKey
from livectx.store.guards import Counts, GuardStore
from livectx.text.measure import size

_SEPARATOR = "\n\n"


class Guards(Service):
    """Follows what each session edits and runs, and refuses the calls that its rules' marks say to refuse."""

    name = "guards"
    sees_skipped_subagents = True

    def __init__(self, resources: Resources) -> None:
        self._config, self._announce = resources.config, resources.announce_guard
        self._store = GuardStore(resources.database)
        self._states = GuardStates(self._store)
        self._loop: asyncio.AbstractEventLoop | None = None

    async def configure(self, config: Config) -> None:
        self._config, self._loop = config, asyncio.get_running_loop()

    def observe(self, event: HookEvent, scene: Scene) -> Refusal | None:
        session, conversation = scene.session, CLIENTS[scene.session.key.client].conversation
        top = SessionKey(session.key.client, event.top_session or session.key.id)
        guards, around = guard_set(scene.rule_set, session.launch), DiskSurroundings(session.project, scene.finder)
        record, done = _at_event(self._states.record(session.key), self._states.work(top, session.project), event, session)
        decision = Decision(record)
        for action in conversation.actions(event, scene.finder):
            call = Call(action, around)
            if action.result is not Result.NOT_RUN_YET:
                done = work.after_call(done, call, guards.required)
                decision = self._after_call(guards, call, decision.record, session)
            elif not (decision.reason or scene.is_late()):
                matches = find_matches(guards, call)
                decision = decisions.decide(matches, call, decision.record, done, marks_batches=conversation.marks_batches)
                if not decision.reason:
                    decision = decision._replace(record=_with_replaced_commands(decision.record, call, guards, session))
                self._report(session, decision)
        if event.moment is Moment.TURN_END and top == session.key and not scene.is_late():
            decision, done = decisions.decide_stop(guards, record, done, is_continued=event.is_continued)
            self._report(session, decision)
        self._states.keep_record(session.key, decision.record)
        self._states.keep_work(top, session.project, done)
        return Refusal(decision.reason, decision.receipt) if decision.reason else None

    def remind(self, event: HookEvent, scene: Scene, answer: Answer | None, room: int) -> Response:
        session = scene.session
        guards, record = guard_set(scene.rule_set, session.launch), self._states.record(session.key)
        given = list[Reminder]()
        for reminder in record.waiting:
            if (needed := size(reminder.text) + len(_SEPARATOR)) <= room:
                given, room = [*given, reminder], room - needed
        reminding = [guard for guard in guards.guards if any(guard.id == one.guard_id for one in given)] if given else []
        if given:
            waiting = tuple(one for one in record.waiting if one not in given)
            record = replace(record, waiting=waiting, told=record.told.union(one.id for one in given))
            record = decisions.after_quoting(record, reminding)
            self._tell(session, reminding, "reminded")
        just_sent = {*_new_blocks(session, answer), *(guard.excerpt.block.id for guard in reminding)}
        record, distant = self._by_distance(event, scene, record, just_sent, room)
        self._states.keep_record(session.key, record)
        given += [distant] if distant else []
        return Response(_SEPARATOR.join(one.text for one in given), "; ".join(one.receipt for one in given))

    def _after_call(self, guards: GuardSet, call: Call, record: Record, session: Session) -> Decision:
        """Where no hook runs before a tool, a reminder can still come with its result."""
        if record.has_hook_before_tools:
            return Decision(record)
        matches = [match for match in find_matches(guards, call) if match.guard.mark.strength == "remind"]
        record = decisions.with_reminders(matches, record, session.project)
        matched = list(dict.fromkeys(match.guard for match in matches))
        self._report(session, decision := Decision(_with_replaced_commands(record, call, guards, session), matched))
        return decision

    def _by_distance(
        self, event: HookEvent, scene: Scene, record: Record, just_sent: set[str], room: int
    ) -> tuple[Record, Reminder | None]:
        session, settings = scene.session, self._config.reminders
        guards, conversation = guard_set(scene.rule_set, session.launch), CLIENTS[session.key.client].conversation
        if settings.every_tokens is None or not distance.has_any(guards, record):
            return record, None
        if just_sent and record.counted_from is not None:
            record = distance.after_seeing(record, just_sent)
        # The hook after the tool is soon enough, unless text that is given there is not kept.
        moments = (Moment.PROMPT, Moment.STEP) if conversation.persists else (Moment.BEFORE_TOOL,)
        if event.moment not in moments or (tokens := conversation.context_tokens(event)) is None:
            return record, None
        record = distance.after_measuring(record, tokens)
        if tokens - (record.counted_from or 0) < settings.every_tokens or room < conversation.cap // 2:
            return record, None
        held = session.context.ledger if conversation.persists else session.shown
        return distance.remind(guards, replace(record, counted_from=tokens), held, just_sent, settings.most_tokens, room - len(_SEPARATOR))

    def _report(self, session: Session, decision: Decision) -> None:
        if not decision.matched:
            return
        counts = (
            (guard.id, Counts(1, int(guard in decision.refused_by), int(guard in decision.insisted_on)))
            for guard in decision.matched
        )
        self._store.add_counts(session.project, counts)
        self._tell(session, decision.refused_by, "refused")
        self._tell(session, (guard for guard in decision.insisted_on if not decision.reason), "insisted")

    def _tell(self, session: Session, guards: Iterable[Guard], outcome: Outcome) -> None:
        for guard in guards:
            if self._loop:
                self._loop.call_soon_threadsafe(self._announce, session, guard, outcome)


def _at_event(record: Record, done: Work, event: HookEvent, session: Session) -> tuple[Record, Work]:
    """Return both as they are before the event's own calls are looked at."""
    if session.compacted_at != record.compacted_at:
        record = after_compaction(record, session.compacted_at)
    if event.moment is Moment.BEFORE_TOOL and not record.has_hook_before_tools:
        record = replace(record, has_hook_before_tools=True)
    is_prompt = event.moment is Moment.PROMPT or bool(event.prompt and event.moment is not Moment.TURN_END)
    if (is_prompt or event.ends_batch) and record.interrupted_in_batch:
        record = replace(record, interrupted_in_batch=frozenset())
    if is_prompt and record.waiting:
        # The call that it was for never came to a result.
        record = replace(record, waiting=())
    return record, work.after_prompt(done) if is_prompt and not (event.agent or event.top_session) else done


def _with_replaced_commands(record: Record, call: Call, guards: GuardSet, session: Session) -> Record:
    for reminder in replaced_commands(call, session.context.withdrawn, guards.rules) if call.action.script else ():
        if reminder.id not in record.told and all(one.id != reminder.id for one in record.waiting):
            record = replace(record, waiting=(*record.waiting, reminder))
    return record


def _new_blocks(session: Session, answer: Answer | None) -> set[str]:
    found, ledger = set[str](), session.context.ledger
    for key in answer.changed if answer else ():
        if answer and key in answer.ledger:
            held = ledger[key].blocks if key in ledger else ()
            found |= {block.id for block in answer.ledger[key].blocks} - {block.id for block in held}
    return found
