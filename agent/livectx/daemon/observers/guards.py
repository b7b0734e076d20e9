"""Putting each tool call to the guards, and giving sessions their reminders."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from livectx.clients import CLIENTS
from livectx.clients.actions import Result
from livectx.clients.events import HookEvent, Moment, Response
from livectx.config import Config
from livectx.daemon.observers.guard_states import GuardStates
from livectx.daemon.observers.reminders import SEPARATOR, Reminders
from livectx.daemon.observers.resources import Resources
from livectx.delivery.observers import Refusal, Scene
from livectx.delivery.surroundings import DiskSurroundings
from livectx.guards import decisions, distance, wording, work
from livectx.guards.calls import Call
from livectx.guards.decisions import Decision, Outcome
from livectx.guards.guard import Guard
from livectx.guards.in_force import guard_set
from livectx.guards.matching import Match, find_matches
from livectx.guards.record import Record, after_compaction, with_waiting
from livectx.guards.replaced_commands import replaced_commands
from livectx.guards.work import Work
from livectx.rules.answer import Answer
from livectx.services import Service
from livectx.sessions.state import Session, SessionKey
from livectx.store.guards import Counts, GuardStore
from livectx.tasks import call_soon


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
        record = self._states.record(scene.forked_from or session.key)
        done = self._states.work(scene.forked_from or top, session.project)
        record, done = _at_event(record, done, event, session)
        if not (event.calls or event.can_be_refused):
            self._states.keep_record(session.key, record)
            self._states.keep_work(top, session.project, done)
            return None
        guards = guard_set(scene.rule_set, session.launch)
        around = DiskSurroundings(session.project, scene.finder, scene.settings.excludes)
        decision = Decision(record)
        for call in (Call(action, around) for action in conversation.actions(event, scene.finder)):
            if call.action.result is not Result.NOT_RUN_YET:
                done = work.after_call(done, call, guards)
            elif not (decision.reason or scene.is_late()):
                decision = self._decide(find_matches(guards, call), call, scene, decision.record, done)
        if event.moment is Moment.STEP and not record.has_hook_before_tools:
            # Where no hook runs before a tool, a reminder can still come with its result.
            actions = (one for call in event.calls for one in conversation.actions_of(call, event, scene.finder))
            for call in (Call(action, around) for action in actions):
                matches = [match for match in find_matches(guards, call) if match.guard.mark.strength == "remind"]
                decision = self._decide(matches, call, scene, decision.record, done)
        if event.moment is Moment.TURN_END and top == session.key and not scene.is_late():
            decision, done = decisions.decide_stop(guards, record, done, is_continued=event.is_continued)
            self._report(session, decision)
        self._states.keep_record(session.key, decision.record)
        self._states.keep_work(top, session.project, done)
        return Refusal(decision.reason, decision.receipt) if decision.reason else None

    def remind(self, event: HookEvent, scene: Scene, answer: Answer | None, room: int) -> Response:
        session = scene.session
        guards, record = guard_set(scene.rule_set, session.launch), self._states.record(session.key)
        if not (record.waiting or distance.has_any(guards, record)):
            return Response()
        found = Reminders(session, guards, record, room)
        found.add_waiting()
        found.add_by_distance(event, answer, self._config.reminders)
        self._states.keep_record(session.key, found.record)
        self._tell(session, found.from_guards, "reminded")
        receipt = wording.joined_receipts(one.receipt for one in found.given)
        return Response(SEPARATOR.join(one.text for one in found.given), receipt)

    def _decide(self, matches: Sequence[Match], call: Call, scene: Scene, record: Record, done: Work) -> Decision:
        session, conversation = scene.session, CLIENTS[scene.session.key.client].conversation
        decision = decisions.decide(matches, call, record, done, marks_batches=conversation.marks_batches)
        self._report(session, decision)
        if decision.reason or not call.action.script:
            return decision
        rules = guard_set(scene.rule_set, session.launch).rules
        return decision._replace(
            record=with_waiting(decision.record, replaced_commands(call, session.context.withdrawn, rules))
        )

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
                call_soon(self._loop, partial(self._announce, session, guard, outcome))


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
    is_subagent = event.agent or event.top_session
    return decisions.after_prompt(record, done, event.prompt) if is_prompt and not is_subagent else (record, done)
