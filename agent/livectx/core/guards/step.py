"""The one step in which guards decide: state and event in, state and verdict out.

The hook and `livectx guards try` both take it, and neither decides anything else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from livectx.core.clients.actions import Action
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.guards import distance, wording
from livectx.core.guards.guard import Guard, Surroundings
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.record import Record, Reminder, after_compaction, with_waiting
from livectx.core.guards.replaced_commands import replaced_commands
from livectx.core.guards.scope import is_in_scope
from livectx.core.guards.triggers import Match, find_matches
from livectx.core.guards.work import Shortfall, Work, after_call, shortfall, shortfall_in_call
from livectx.core.rules.items import Items
from livectx.text.measure import digest

# With more, the reason would not fit into one answer.
_MOST_QUOTED = 3
_REFUSALS_BEFORE_ASKING = 2


class GuardState(NamedTuple):
    record: Record = Record()
    """The session's own."""
    work: Work = Work()
    """That of its whole conversation, with all subagents."""


class Situation(NamedTuple):
    """What the step knows of a session beside its state."""

    guards: GuardSet
    around: Surroundings
    compacted_at: float = 0.0
    superseded: Items = MappingProxyType({})
    """Text that the session once held, and that has been reworded or withdrawn."""
    marks_batches: bool = False


class Verdict(NamedTuple):
    """What the guards make of one event. Reminders are not in it, but wait in the record until there is room."""

    matched: Sequence[Guard] = ()
    refused_by: Sequence[Guard] = ()
    insisted_on: Sequence[Guard] = ()
    """The guards that had refused this very call, and that it has come back to unchanged."""
    reason: str = ""
    receipt: str = ""


def step(state: GuardState, event: HookEvent, situation: Situation) -> tuple[GuardState, Verdict]:
    record, work = _before_calls(state, event, situation.compacted_at)
    verdict = Verdict()
    if event.moment is Moment.BEFORE_TOOL:
        # Every client asks about one call at a time.
        for action in event.actions[:1]:
            record, verdict = _judge_call(action, record, work, situation)
    elif event.moment is Moment.STEP and not event.ends_batch:
        # A batch lists calls that have each been reported already.
        for action in event.actions:
            work = after_call(work, action, situation.guards, situation.around)
    elif event.moment is Moment.TURN_END and not event.is_of_subagent:
        return _judge_stop(situation.guards, record, work, is_continued=event.is_continued)
    return GuardState(record, work), verdict


def _before_calls(state: GuardState, event: HookEvent, compacted_at: float) -> GuardState:
    record, work = state
    if compacted_at != record.compacted_at:
        record = after_compaction(record, compacted_at)
    is_prompt = event.moment is Moment.PROMPT or bool(event.prompt and event.moment is not Moment.TURN_END)
    if (is_prompt or event.ends_batch) and record.interrupted_in_batch:
        record = replace(record, interrupted_in_batch=frozenset())
    if is_prompt and record.waiting:
        # The call that it was for never came to a result.
        record = replace(record, waiting=())
    if is_prompt and not event.is_of_subagent:
        record, work = _after_prompt(record, work, event.prompt)
    return GuardState(record, work)


def _judge_call(action: Action, record: Record, work: Work, situation: Situation) -> tuple[Record, Verdict]:
    """The strongest guards that have something to say decide."""
    around, rules = situation.around, situation.guards.rules
    matches = find_matches(situation.guards.enforced, action, around)
    fingerprint = digest(action.script.strip(), *(text or "" for edit in action.edits for text in edit))
    matched = list(dict.fromkeys(match.guard for match in matches))
    unmet = _unmet(matches, action, work, around)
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
    insisted_on = [guard for guard in objecting if record.refused_calls.get(guard.id) == fingerprint]
    record = _without_past_refusals(record, insisted_on, set(matched) - {match.guard for match in unmet})
    if not (refusing := (denying or list(unmet) or untold)[:_MOST_QUOTED]):
        reminders = (*_reminders(matches), *replaced_commands(action, situation.superseded, rules, around))
        return with_waiting(record, reminders), Verdict(matched, (), insisted_on)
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
        in_batch = record.interrupted_in_batch | told if situation.marks_batches else frozenset()
        record = replace(record, told=record.told | told, interrupted_in_batch=in_batch)
    calls = {**record.refused_calls, **dict.fromkeys((guard.id for guard in guards), fingerprint)}
    record = replace(after_quoting(record, guards), refused_calls=calls)
    return record, Verdict(matched, guards, insisted_on, reason, wording.refusal_receipt(refusing[0]))


def _judge_stop(guards: GuardSet, record: Record, work: Work, *, is_continued: bool) -> tuple[GuardState, Verdict]:
    """Some clients put no limit on how often a turn is asked to go on, whichever hook asks.

    So a turn counts as new only after a prompt, and only if the client does not say that it was continued.
    """
    if work.was_asked_to_go_on and (is_continued or not work.was_prompted_since):
        return GuardState(record, replace(work, was_prompted_since=False)), Verdict()
    matched = [guard for guard in guards.on_stop if any(is_in_scope(guard, path) for path in work.edited_in_turn)]
    unmet = dict(
        [(guard, found) for guard in matched if (found := shortfall(work, guard.mark.required))][:_MOST_QUOTED]
    )
    work = replace(work, was_asked_to_go_on=bool(unmet), was_prompted_since=False)
    if not unmet:
        return GuardState(record, work), Verdict(matched)
    receipt = wording.stop_receipt(next(iter(unmet)))
    return GuardState(after_quoting(record, list(unmet)), work), Verdict(
        matched, list(unmet), (), wording.stop(unmet), receipt
    )


def _after_prompt(record: Record, work: Work, prompt: str) -> tuple[Record, Work]:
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


def _reminders(matches: Iterable[Match]) -> Iterator[Reminder]:
    for match in _first_of_each(match for match in matches if match.guard.mark.strength == "remind"):
        guard = match.guard
        yield Reminder(guard.wording_id, wording.reminder(match), wording.reminder_receipt(guard), guard.id)


def _unmet(matches: Sequence[Match], action: Action, work: Work, around: Surroundings) -> dict[Match, Shortfall]:
    found: dict[Guard, tuple[Match, Shortfall]] = {}
    for match in (match for match in matches if match.guard.mark.strength == "require"):
        if around.is_late():
            break
        words = match.guard.mark.required
        if match.guard not in found and (lack := shortfall_in_call(work, words, action, match.position, around)):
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
