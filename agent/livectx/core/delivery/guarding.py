"""Taking the guards' step for each hook, keeping their state, and giving sessions their reminders."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Literal, TypeVar

from livectx.core.clients.events import Response
from livectx.core.delivery.hook import Hook
from livectx.core.delivery.reminders import SEPARATOR, Reminders
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.delta.answer import Answer
from livectx.core.guards import distance, wording
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import guard_set
from livectx.core.guards.record import Record
from livectx.core.guards.step import GuardState, Situation, Verdict, step
from livectx.core.guards.work import Work
from livectx.core.services import Service
from livectx.core.sessions.state import Session, SessionKey
from livectx.core.settings.config import Config
from livectx.core.store.database import Database
from livectx.core.store.guards import Counts, GuardStore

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
        self._lock = threading.Lock()

    async def configure(self, config: Config) -> None:
        self._config = config

    def observe(self, hook: Hook) -> Response | None:
        session, event = hook.session, hook.event
        if event.can_be_refused and hook.is_late():
            return None
        top = SessionKey(session.key.client, event.top_session or session.key.id)
        original = hook.parent.key if hook.parent and hook.is_first and event.is_fork else None
        before = GuardState(self._record(original or session.key), self._work(original or top, session.project))
        situation = Situation(
            guard_set(hook.project.rule_set, session.launch),
            DiskSurroundings(session.project, hook.finder),
            session.compacted_at,
            session.context.withdrawn,
            hook.conversation.marks_batches,
        )
        state, verdict = step(before, event, situation)
        self._keep_record(session.key, state.record)
        if state.work != self._work(top, session.project):
            self._store.save_work(top, session.project, state.work)
            self._put((top, session.project), state.work)
        self._report(session, verdict)
        return Response(receipt=verdict.receipt, refusal=verdict.reason) if verdict.reason else None

    def remind(self, hook: Hook, answer: Answer | None, room: int) -> Response:
        session = hook.session
        guards, record = guard_set(hook.project.rule_set, session.launch), self._record(session.key)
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
