"""Turning what happens in the daemon into events, and sending each where it goes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from loguru import logger

from livectx.core.delivery.guarding import GuardEvent
from livectx.core.events.commands import Commands
from livectx.core.events.mqtt import Broker
from livectx.core.events.stream import Event, EventStream
from livectx.core.guards.guard import Guard
from livectx.core.refresh.records import RefreshResult
from livectx.core.services import Service
from livectx.core.sessions.state import Offer, Session
from livectx.core.settings.config import Config
from livectx.daemon.review_entries import ReviewEntry
from livectx.plumbing.errors import Problem
from livectx.text.measure import estimate_tokens, short_id

_RESULTS_KEPT = 1000


class Announcer(Service):
    """Counts events and sends them to the stream. Refreshes and guards go to the broker, and refreshes to callbacks."""

    name = "events"

    def __init__(self, node: str, stream: EventStream, broker: Broker, commands: Commands) -> None:
        self.counts: Counter[str] = Counter()
        self.guard_outcomes: Counter[GuardEvent] = Counter()
        self._node, self._stream, self._broker, self._commands = node, stream, broker, commands
        self._last_refresh: dict[str, tuple[RefreshResult, Event]] = {}

    async def configure(self, config: Config) -> None:
        self._node = config.node

    def refreshed(self, root: str, result: RefreshResult) -> None:
        event = self.event_of(root, result)
        if len(self._last_refresh) >= _RESULTS_KEPT:
            del self._last_refresh[next(iter(self._last_refresh))]
        self._last_refresh[root] = result, event
        self.counts["refreshes" if result.success else "failed_refreshes"] += 1
        if result.success:
            changes = ", ".join(result.changes_detected[:10]) or "no change"
            logger.info("Refreshed {} ({}): {}; version {}", root, result.mode.value, changes, result.version)
        self._stream.send(event)
        self._broker.publish_event(event)
        self._commands.send(event)

    def event_of(self, root: str, result: RefreshResult) -> Event:
        """Return the event that a refresh was published as, or a new one if it was not published."""
        published, event = self._last_refresh.get(root, (None, {}))
        return event if published is result else self._stream.make("refresh", self._node, root, asdict(result))

    def delivered(self, session: Session, offer: Offer) -> None:
        tokens = estimate_tokens(offer.answer.text)
        self.counts.update(deliveries=1, delivered_tokens=tokens)
        details = _naming(session) | {"version": offer.version, "changes": offer.answer.changed, "tokens": tokens}
        logger.info("Sent {} tokens to {} session {}", tokens, session.key.client, short_id(session.key.id))
        self._stream.send(self._stream.make("delivery", self._node, session.project, details))

    def guarded(self, session: Session, guard: Guard, outcome: GuardEvent) -> None:
        details = _naming(session) | {"origin": guard.origin, "line": guard.line, "outcome": outcome}
        where = f"{session.key.client} session {short_id(session.key.id)}"
        logger.info("Guard {}:{} in {}: {}", guard.origin, guard.line, where, outcome)
        self.guard_outcomes[outcome] += 1
        event = self._stream.make("guard", self._node, session.project, details)
        self._stream.send(event)
        self._broker.publish_event(event)

    def review_changed(
        self, root: str, began: Sequence[ReviewEntry], ended: Sequence[ReviewEntry], waiting: int
    ) -> None:
        if began:
            logger.info("Waiting for review in {}: {}", root, ", ".join(entry.origin for entry in began[:10]))
        details = {
            "began": [entry.summary() for entry in began],
            "ended": [entry.summary() for entry in ended],
            "waiting": waiting,
        }
        self._stream.send(self._stream.make("review", self._node, root, details))

    def problem_began(self, root: str | None, problem: Problem) -> None:
        details = {"source": problem.source, "message": problem.message}
        self._stream.send(self._stream.make("problem", self._node, root, details))


def _naming(session: Session) -> Event:
    return {"client": session.key.client, "session": session.key.id, "agent": session.key.agent or None}
