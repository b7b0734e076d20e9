"""Taking the guards' step for each hook, keeping their state, and giving sessions their reminders."""

import os
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Literal, TypeVar

from livectx.core.clients.events import Response
from livectx.core.delivery.hook import Hook
from livectx.core.delivery.reminders import SEPARATOR, Reminders
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.delta.answer import Answer
from livectx.core.guards import distance, wording
from livectx.core.guards.built_in import built_in_rule
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.record import Record
from livectx.core.guards.removed_paths import RemovedPaths
from livectx.core.guards.step import Allowance, GuardState, Situation, Verdict, step
from livectx.core.guards.work import Work
from livectx.core.project.branch_guards import guards_in_force
from livectx.core.project.refusals import repository_of
from livectx.core.services import Service
from livectx.core.sessions.state import Session, SessionKey
from livectx.core.settings.config import Config
from livectx.core.store.database import Database
from livectx.core.store.guards import Counts, GuardStore, Refusal
from livectx.text.controls import escaped_line
from livectx.text.measure import digest

T = TypeVar("T")
GuardEvent = Literal["refused", "reminded", "insisted"]

_MOST_KEPT = 2000


class Guards(Service):
    """The observer that refuses calls. Every project's worker may use it."""

    name = "guards"
    sees_skipped_subagents = True

    def __init__(
        self, config: Config, database: Database, announce: Callable[[Session, Guard, GuardEvent], None]
    ) -> None:
        self._config, self._store, self._announce = config, GuardStore(database), announce
        self._recent: dict[Hashable, Any] = {}
        """The records and the work of recent sessions, in front of `state.db`."""
        self._lock, self._allowing = threading.Lock(), threading.Lock()

    async def configure(self, config: Config) -> None:
        self._config = config

    def observe(self, hook: Hook) -> Response | None:
        session, event = hook.session, hook.event
        if event.can_be_refused and hook.is_late():
            return None
        top = SessionKey(session.key.client, event.top_session or session.key.id)
        # A fork goes on from its original. What was edited and run also outlasts a clearing of the conversation.
        goes_on = hook.is_first and (event.is_fork or event.is_clear)
        earlier = hook.inherits_from.key if hook.inherits_from and goes_on else None
        record = self._record(earlier if earlier and event.is_fork else session.key)
        before = GuardState(record, self._work(earlier or top, session.project))
        state, verdict = self._step(before, hook, situation := self._situation(hook))
        will_run = verdict.asks or not verdict.reason
        self._keep_record(session.key, _with_removals(state.record, hook, situation) if will_run else state.record)
        if state.work != self._work(top, session.project):
            self._store.save_work(top, session.project, state.work)
            self._put((top, session.project), state.work)
        self._report(session, verdict)
        return Response(receipt=verdict.receipt, refusal=verdict.reason, asks=verdict.asks) if verdict.reason else None

    def remind(self, hook: Hook, answer: Answer | None, room: int) -> Response:
        session = hook.session
        guards, record = _guards_of(hook), self._record(session.key)
        if not (record.waiting or distance.has_any(guards, record)):
            return Response()
        found = Reminders(session, guards, record, room)
        found.add_waiting()
        found.add_by_distance(hook.event, answer, self._config.reminders)
        self._keep_record(session.key, found.record)
        for guard in found.from_guards:
            self._announce(session, guard, "reminded")
        receipt = wording.joined_receipts(one.receipt for one in found.given)
        return Response(SEPARATOR.join(one.text for one in found.given), receipt)

    def notices(self, hook: Hook) -> list[str]:
        """A guard never stops in silence, and a mark that guards nothing is never taken for one that does."""
        guards, record = _guards_of(hook), self._record(hook.session.key)
        if record.in_force is guards.marks or hook.event.is_of_subagent:
            return []
        stopped = {mark: origin for mark, origin in record.in_force.items() if mark not in guards.marks}
        faults = {digest(one.rule.origin, one.fault): one.problem for one in guards.faulty}
        self._keep_record(hook.session.key, replace(record, in_force=guards.marks, faults=frozenset(faults)))
        untold = [escaped_line(str(problem)) for key, problem in faults.items() if key not in record.faults]
        return [
            *([wording.stopped_notice(stopped)] if stopped else []),
            *filter(None, [wording.joined_receipts(untold)]),
        ]

    def _situation(self, hook: Hook) -> Situation:
        return Situation(
            _guards_of(hook),
            DiskSurroundings(hook.session.project, hook.finder),
            hook.session.compacted_at,
            hook.session.context.withdrawn,
            hook.conversation.marks_batches,
            hook.conversation.can_ask,
        )

    def _step(self, before: GuardState, hook: Hook, situation: Situation) -> tuple[GuardState, Verdict]:
        """What the user has allowed is looked up only for a call that would be refused."""
        state, verdict = step(before, hook.event, situation)
        if not verdict.refusals:
            return state, verdict
        session = hook.session
        repository = repository_of(verdict.refused_by[0], session.project)
        # Sessions in two worktrees must not both use the one allowance.
        with self._allowing:
            if allowances := self._store.allowances(repository):
                state, verdict = step(before, hook.event, situation._replace(allowances=allowances))
                if verdict.fingerprint and (used := Allowance(verdict.fingerprint)) in allowances:
                    self._store.allow(repository, [used], until=0)
        # An assistant that tries `livectx allow` must not make that the call which the user then allows.
        logged = [one for one in reversed(verdict.refusals) if one.guard.rule is not built_in_rule()]
        who = time.time(), session.key.client, session.key.id
        rows = [
            Refusal(*who, one.guard.origin, one.guard.line, one.pattern, one.guard.id, verdict.fingerprint)
            for one in logged
        ]
        self._store.add_refusals(repository, rows)
        return state, verdict

    def _report(self, session: Session, verdict: Verdict) -> None:
        if not verdict.matched:
            return
        counts = (
            (guard.id, Counts(1, int(guard in verdict.refused_by), int(guard in verdict.insisted_on)))
            for guard in verdict.matched
        )
        self._store.add_counts(session.project, counts)
        for guard in verdict.refused_by or verdict.insisted_on:
            self._announce(session, guard, "refused" if verdict.reason else "insisted")

    def _record(self, key: SessionKey) -> Record:
        return self._get(key, lambda: self._store.load_record(key))

    def _work(self, key: SessionKey, root: str) -> Work:
        return self._get((key, root), lambda: self._store.load_work(key, root))

    def _keep_record(self, key: SessionKey, record: Record) -> None:
        if record is not (before := self._record(key)):
            # Records that differ only in what is not stored are equal.
            if record != before:
                self._store.save_record(key, record)
            self._put(key, record)

    def _get(self, key: Hashable, load: Callable[[], T]) -> T:
        value: T | None = self._recent.get(key)
        if value is None:
            self._put(key, value := load())
        return value

    def _put(self, key: Hashable, value: object) -> None:
        with self._lock:
            self._recent.pop(key, None)
            self._recent[key] = value
            if len(self._recent) > _MOST_KEPT:
                del self._recent[next(iter(self._recent))]


class GuardsWithoutDaemon(Guards):
    """It sees only the calls that are about to run: not their results, and not the end of a batch."""

    def _situation(self, hook: Hook) -> Situation:
        whole = super()._situation(hook)
        return Situation(whole.guards.without_daemon, whole.around, whole.compacted_at, can_ask=whole.can_ask)

    def remind(self, hook: Hook, answer: Answer | None, room: int) -> Response:
        return Response()


def _guards_of(hook: Hook) -> GuardSet:
    return guards_in_force(hook.project, hook.session.launch, hook.guarding_skills, hook.request.asked)


def _with_removals(record: Record, hook: Hook, situation: Situation) -> Record:
    """It decides nothing about a call, and so is no part of the step."""

    def is_there(path: str) -> bool:
        return hook.finder.look_up(os.path.lexists, path) is not False

    return RemovedPaths(situation.guards.rules, situation.around, is_there).after(record, hook.event)
