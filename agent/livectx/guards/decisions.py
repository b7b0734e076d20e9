"""What becomes of a tool call that matches guards, and of a turn that is about to end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from livectx.guards import distance, wording
from livectx.guards.calls import Call
from livectx.guards.guard import Guard, invocation_of
from livectx.guards.in_force import GuardSet
from livectx.guards.matching import Match, is_in_scope
from livectx.guards.record import Record, Reminder, with_waiting
from livectx.guards.work import Shortfall, Work, shortfall, shortfall_in_call

Outcome = Literal["refused", "reminded", "insisted"]

# With more, the reason would not fit into one answer.
_MOST_QUOTED = 3
_REFUSALS_BEFORE_ASKING = 2


class Decision(NamedTuple):
    """A decision is what the guards make of one call, or of the end of a turn."""

    record: Record
    matched: Sequence[Guard] = ()
    refused_by: Sequence[Guard] = ()
    insisted_on: Sequence[Guard] = ()
    """The guards that had refused this very call, and that it has come back to unchanged."""
    reason: str = ""
    receipt: str = ""


def decide(matches: Sequence[Match], call: Call, record: Record, work: Work, *, marks_batches: bool) -> Decision:
    """The strongest guards that have something to say decide. Reminders are left waiting in the record."""
    matched = list(dict.fromkeys(match.guard for match in matches))
    unmet = _unmet(matches, call, work)
    denying = _first_of_each(match for match in matches if match.guard.mark.strength == "deny")
    interrupting = _first_of_each(match for match in matches if match.guard.mark.strength == "interrupt")
    untold = [
        match for match in interrupting if match.guard.wording_id not in record.told - record.interrupted_in_batch
    ]
    # The calls of one batch are written before any refusal is read, so a repeat among them insists on nothing.
    objecting = [
        match.guard
        for match in (*denying, *unmet, *interrupting)
        if match.guard.wording_id not in record.interrupted_in_batch
    ]
    insisted_on = [guard for guard in objecting if record.refused_calls.get(guard.id) == call.fingerprint]
    record = _without_past_refusals(record, insisted_on, set(matched) - {match.guard for match in unmet})
    if not (refusing := (denying or list(unmet) or untold)[:_MOST_QUOTED]):
        return Decision(with_waiting(record, _reminders(matches, call.around.root)), matched, (), insisted_on)
    guards = [match.guard for match in refusing]
    if denying:
        reason = wording.denial(guards)
    elif unmet:
        is_stuck = any(record.refusals_in_a_row.get(guard.id, 0) >= _REFUSALS_BEFORE_ASKING for guard in guards)
        reason = wording.requirement({match.guard: unmet[match] for match in refusing}, is_stuck=is_stuck)
        counts = {guard.id: record.refusals_in_a_row.get(guard.id, 0) + 1 for guard in guards}
        record = replace(record, refusals_in_a_row={**record.refusals_in_a_row, **counts})
    else:
        reason, told = wording.interruption(guards), frozenset(guard.wording_id for guard in guards)
        in_batch = record.interrupted_in_batch | told if marks_batches else frozenset()
        record = replace(record, told=record.told | told, interrupted_in_batch=in_batch)
    calls = {**record.refused_calls, **dict.fromkeys((guard.id for guard in guards), call.fingerprint)}
    record = replace(after_quoting(record, guards), refused_calls=calls)
    return Decision(
        record, matched, guards, insisted_on, reason, wording.refusal_receipt(refusing[0], call.around.root)
    )


def decide_stop(guards: GuardSet, record: Record, work: Work, *, is_continued: bool) -> tuple[Decision, Work]:
    """Some clients put no limit on how often a turn is asked to go on, whichever hook asks.

    So a turn counts as new only after a prompt, and only if the client does not say that it was continued.
    """
    if work.was_asked_to_go_on and (is_continued or not work.was_prompted_since):
        return Decision(record), replace(work, was_prompted_since=False)
    matched = [guard for guard in guards.on_stop if any(is_in_scope(guard, path) for path in work.edited_in_turn)]
    unmet = dict(
        [(guard, found) for guard in matched if (found := shortfall(work, guard.mark.required))][:_MOST_QUOTED]
    )
    work = replace(work, was_asked_to_go_on=bool(unmet), was_prompted_since=False)
    if not unmet:
        return Decision(record, matched), work
    receipt = wording.stop_receipt(next(iter(unmet)))
    return Decision(after_quoting(record, list(unmet)), matched, list(unmet), (), wording.stop(unmet), receipt), work


def after_prompt(record: Record, work: Work, prompt: str) -> tuple[Record, Work]:
    """Some clients report the request to go on as a prompt. That begins no turn, and is no answer of the user's."""
    if work.was_asked_to_go_on and not work.was_prompted_since and wording.STOP_OPENING in prompt:
        return record, work
    if work.edited_in_turn or work.was_prompted_since != work.was_asked_to_go_on:
        work = replace(work, edited_in_turn=(), was_prompted_since=work.was_asked_to_go_on)
    if not record.refusals_in_a_row:
        return record, work
    # Once the model has been told to ask the user, this prompt is the answer.
    unanswered = {guard: count for guard, count in record.refusals_in_a_row.items() if count <= _REFUSALS_BEFORE_ASKING}
    return replace(record, refusals_in_a_row=unanswered), work


def after_quoting(record: Record, guards: Sequence[Guard]) -> Record:
    record = distance.after_seeing(record, (guard.excerpt.block.id for guard in guards))
    return replace(record, tripped=record.tripped.union(guard.id for guard in guards))


def _reminders(matches: Iterable[Match], root: str) -> Iterator[Reminder]:
    for match in _first_of_each(match for match in matches if match.guard.mark.strength == "remind"):
        guard = match.guard
        yield Reminder(guard.wording_id, wording.reminder(match, root), wording.reminder_receipt(guard), guard.id)


def _unmet(matches: Sequence[Match], call: Call, work: Work) -> dict[Match, Shortfall]:
    found: dict[Guard, tuple[Match, Shortfall]] = {}
    for match in (match for match in matches if match.guard.mark.strength == "require"):
        if call.around.is_late():
            break
        words = match.guard.mark.required
        if match.guard not in found and (
            lack := shortfall_in_call(work, words, invocation_of(words), call, match.position)
        ):
            found[match.guard] = match, lack
    return dict(found.values())


def _first_of_each(matches: Iterable[Match]) -> list[Match]:
    first: dict[Guard, Match] = {}
    for match in matches:
        first.setdefault(match.guard, match)
    return list(first.values())


def _without_past_refusals(record: Record, insisted_on: Iterable[Guard], satisfied: Iterable[Guard]) -> Record:
    answered, met = {guard.id for guard in insisted_on}, {guard.id for guard in satisfied}
    return replace(
        record,
        refused_calls={guard: call for guard, call in record.refused_calls.items() if guard not in answered},
        refusals_in_a_row={guard: count for guard, count in record.refusals_in_a_row.items() if guard not in met},
    )
