"""Choosing the reminders that go out with one hook's answer.

A reminder counts as given once it is put into a reply. Unlike a delta, it is not sent again if the client then drops
that turn.
"""

from dataclasses import replace

from livectx.core.clients import CLIENTS
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.delta.answer import ANSWER_BYTES, Answer
from livectx.core.guards import distance, step
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.record import Record, Reminder
from livectx.core.sessions.state import Session
from livectx.core.settings.config import RemindersConfig
from livectx.text.measure import size

SEPARATOR = "\n\n"


class Reminders:
    """Collects as many as fit into `room` bytes. The others wait for a later hook."""

    def __init__(self, session: Session, guards: GuardSet, record: Record, room: int) -> None:
        self.record, self.given = record, list[Reminder]()
        self.from_guards: list[Guard] = []
        self._session, self._guards, self._room = session, guards, room - len(SEPARATOR)

    def add_waiting(self) -> None:
        for reminder in (one for one in self.record.waiting if size(one.text) <= self._room):
            guards = [guard for guard in self._guards.guards if guard.id == reminder.guard_id]
            waiting = tuple(one for one in self.record.waiting if one is not reminder)
            record = replace(self.record, waiting=waiting, told=self.record.told | {reminder.id})
            self.record = step.after_quoting(record, guards)
            self.from_guards += guards
            self._add(reminder)

    def add_by_distance(self, event: HookEvent, answer: Answer | None, settings: RemindersConfig) -> None:
        session, conversation = self._session, CLIENTS[self._session.key.client].conversation
        if settings.every_tokens is None or not distance.has_any(self._guards, self.record):
            return
        just_sent = [*_new_blocks(session, answer), *(guard.excerpt.block.id for guard in self.from_guards)]
        if just_sent and self.record.counted_from is not None:
            self.record = distance.after_seeing(self.record, just_sent)
        # The hook after a tool is soon enough, unless text that is given there is not kept.
        moments = (Moment.PROMPT, Moment.STEP) if conversation.persists else (Moment.BEFORE_TOOL,)
        if event.moment not in moments or (tokens := conversation.context_tokens(event)) is None:
            return
        self.record = distance.after_measuring(self.record, tokens)
        if tokens - (self.record.counted_from or 0) < settings.every_tokens or self._room < ANSWER_BYTES // 2:
            return
        held = session.context.ledger if conversation.persists else session.shown
        record = replace(self.record, counted_from=tokens)
        self.record, found = distance.remind(
            self._guards, record, held, set(just_sent), settings.most_tokens, self._room
        )
        if found:
            self._add(found)

    def _add(self, reminder: Reminder) -> None:
        self.given.append(reminder)
        self._room -= size(reminder.text) + len(SEPARATOR)


def _new_blocks(session: Session, answer: Answer | None) -> list[str]:
    if answer is None:
        return []
    before, after = (
        [block.id for key in answer.changed if key in ledger for block in ledger[key].blocks]
        for ledger in (session.context.ledger, answer.ledger)
    )
    held = set(before)
    return [block_id for block_id in after if block_id not in held]
