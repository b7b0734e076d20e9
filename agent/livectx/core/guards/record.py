"""What guards remember about one session."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from livectx.core.clients.actions import Action
from livectx.core.rules.model import Rule


class Reminder(NamedTuple):
    """A reminder is text for a session, which stops nothing."""

    id: str
    """What the session counts as told of, once it has had the text. Without one, it is told each time."""
    text: str
    receipt: str
    guard_id: str = ""


class ComingCall(NamedTuple):
    """A shell call that was let through, until its result is reported."""

    action: Action
    signatures: tuple[object, ...]
    """Those of the files that it may change."""


class NamedPath(NamedTuple):
    """A path that a rule names, and that a call which is about to run may move or delete."""

    call_id: str
    path: str
    rule: Rule
    name: str
    """As the rule writes it."""


@dataclass(frozen=True)
class Record:
    """The record is what a session has been told by guards and reminders. No word of its calls is stored."""

    compacted_at: float = 0.0
    told: frozenset[str] = frozenset()
    """The reminders and interruptions that it has had since that compaction."""
    interrupted_in_batch: frozenset[str] = frozenset()
    tripped: frozenset[str] = frozenset()
    """The ids of the guards that have ever refused or reminded it."""
    refusals_in_a_row: Mapping[str, int] = field(default_factory=dict)

    counted_from: int | None = None
    """The size of its context, in tokens, from which the distance to the next reminder is counted."""
    seen_lately: tuple[str, ...] = ()
    """The ids of the blocks that it has been shown since it was first given its rules, the latest last."""

    in_force: Mapping[str, str] = field(default_factory=dict)
    """The marks that held at its last step, with their files, so that its user can be told when one stops."""
    faults: frozenset[str] = frozenset()
    """A hash for each mark that guards nothing and that its user has been told of."""
    refused_calls: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The fingerprint of the call that each guard last refused. This and the following are not stored."""
    waiting: tuple[Reminder, ...] = field(default=(), compare=False)
    coming: tuple[ComingCall, ...] = field(default=(), compare=False)
    at_risk: tuple[NamedPath, ...] = field(default=(), compare=False)


def after_compaction(record: Record, compacted_at: float) -> Record:
    return replace(record, compacted_at=compacted_at, told=frozenset(), counted_from=None, seen_lately=())


def with_waiting(record: Record, reminders: Iterable[Reminder]) -> Record:
    """Return the record with those of the reminders waiting that the session has not had."""
    new = {one.id or one.text: one for one in (*record.waiting, *reminders) if not one.id or one.id not in record.told}
    return replace(record, waiting=tuple(new.values())) if new else record
