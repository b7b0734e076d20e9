"""The one step in which guards decide: state and event in, state and verdict out.

The hook, with or without the daemon, and `livectx guards try` all take it, and decide nothing themselves.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from livectx.core.clients.actions import Action, Result
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.guards import distance, wording
from livectx.core.guards.built_in import built_in_rule
from livectx.core.guards.guard import Guard, Surroundings
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.record import ComingCall, Record, Reminder, after_compaction, with_waiting
from livectx.core.guards.replaced_commands import replaced_commands
from livectx.core.guards.scope import is_on_branch
from livectx.core.guards.triggers import Match, find_matches
from livectx.core.guards.work import (
    Shortfall,
    Work,
    after_call,
    has_edited_in_turn,
    shortfall,
    shortfall_in_call,
)
from livectx.core.rules.items import Items
from livectx.text.measure import digest

# With more, the reason would not fit into one answer.
_MOST_QUOTED = 3
_REFUSALS_BEFORE_ASKING = 2
_MOST_COMING = 10
_FINGERPRINT_DIGITS = 5


class GuardState(NamedTuple):
    record: Record = Record()
    """The session's own."""
    work: Work = Work()
    """That of its whole conversation, with all subagents."""


class Allowance(NamedTuple):
    """What the user has let through with `livectx allow`: one call once, or anything that a guard would refuse."""

    fingerprint: str = ""
    guard_id: str = ""


class Situation(NamedTuple):
    """What the step knows of a session beside its state."""

    guards: GuardSet
    around: Surroundings
    compacted_at: float = 0.0
    superseded: Items = MappingProxyType({})
    """Text that the session once held, and that has been reworded or withdrawn."""
    marks_batches: bool = False
    can_ask: bool = False
    allowances: Collection[Allowance] = ()


class Verdict(NamedTuple):
    """What the guards make of one event. Reminders are not in it, but wait in the record until there is room."""

    matched: Sequence[Guard] = ()
    refusals: Sequence[Match] = ()
    insisted_on: Sequence[Guard] = ()
    """The guards that had refused this very call, and that it has come back to unchanged."""
    reason: str = ""
    receipt: str = ""
    asks: bool = False
    """Whether the client is to ask the user, instead of refusing."""
    fingerprint: str = ""
    objections: Sequence[Match] = ()
    """Those of every guard that has something against the event, whichever of them decides."""

    @property
    def refused_by(self) -> list[Guard]:
        return [match.guard for match in self.refusals]


def step(state: GuardState, event: HookEvent, situation: Situation) -> tuple[GuardState, Verdict]:
    record, work = _before_calls(state, event, situation.compacted_at)
    verdict = Verdict()
    if event.moment is Moment.BEFORE_TOOL:
        # Every client asks about one call at a time.
        for action in event.actions[:1]:
            record, verdict = _judge_call(action, record, work, situation)
    elif event.moment is Moment.TURN_END and not event.is_of_subagent:
        return _judge_stop(record, work, situation, is_continued=event.is_continued)
    elif not event.ends_batch:
        # A batch lists calls that have each been reported already.
        for reported in event.actions:
            record, action = _as_it_ran(reported, record, situation)
            work = after_call(work, action, situation.guards, situation.around)
    return GuardState(record, work), verdict


def fingerprint_of(action: Action) -> str:
    """It is equal for the same call made again, and so short that nothing can be learned of a call from it."""
    files = (
        text or "" for use in (*action.reads, *action.changes) for edit in use.edits or [(use.path,)] for text in edit
    )
    return digest(*([action.script.strip()] if action.script else (*action.mcp_names, *files)))[:_FINGERPRINT_DIGITS]


def _before_calls(state: GuardState, event: HookEvent, compacted_at: float) -> GuardState:
    record, work = state
    if compacted_at != record.compacted_at:
        record = after_compaction(record, compacted_at)
    # A prompt that only reports the end of a command is not the user's.
    is_prompt = event.moment is Moment.PROMPT or bool(event.prompt and event.moment is not Moment.TURN_END)
    is_prompt &= not (event.moment is Moment.PROMPT and event.actions)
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
    around, fingerprint = situation.around, fingerprint_of(action)
    matches = find_matches(situation.guards.enforced, action, around)
    matched = list(dict.fromkeys(match.guard for match in matches))
    matches = [match for match in matches if not _is_allowed(match.guard, fingerprint, situation)]
    unmet = _unmet(matches, action, work, around)
    denying, asking, interrupting = (_of_strength(one, matches) for one in ("deny", "ask", "interrupt"))
    untold = [one for one in interrupting if one.guard.wording_id not in record.told - record.interrupted_in_batch]
    stopping = [*denying, *unmet, *asking, *interrupting]
    objections = [*stopping, *_of_strength("remind", matches)]
    # The calls of one batch are written before any refusal is read, so a repeat among them insists on nothing.
    objecting = [match.guard for match in stopping if match.guard.wording_id not in record.interrupted_in_batch]
    insisted_on = [guard for guard in objecting if record.refused_calls.get(guard.id) == fingerprint]
    refusing = (denying or list(unmet) or asking or untold)[:_MOST_QUOTED]
    is_repeated = any(match.guard.id in record.refused_calls for match in refusing)
    record = _without_past_refusals(record, insisted_on, set(matched) - {match.guard for match in unmet})
    if not refusing or (asks := situation.can_ask and not (denying or unmet) and bool(asking)):
        record = _before_running(action, record, matches, situation)
    if not refusing:
        return record, Verdict(matched, (), insisted_on, fingerprint=fingerprint, objections=objections)

    guards = [match.guard for match in refusing]
    if denying:
        reason = wording.denial(guards)
    elif unmet:
        is_stuck = any(record.refusals_in_a_row.get(guard.id, 0) >= _REFUSALS_BEFORE_ASKING for guard in guards)
        reason = wording.requirement({match.guard: unmet[match] for match in refusing}, is_stuck=is_stuck)
        counts = {guard.id: record.refusals_in_a_row.get(guard.id, 0) + 1 for guard in guards}
        record = replace(record, refusals_in_a_row={**record.refusals_in_a_row, **counts})
    elif asking:
        reason = wording.question(guards) if asks else wording.need_to_ask(guards)
    else:
        reason, told = wording.interruption(guards), frozenset(guard.wording_id for guard in guards)
        in_batch = record.interrupted_in_batch | told if situation.marks_batches else frozenset()
        record = replace(record, told=record.told | told, interrupted_in_batch=in_batch)
    calls = {**record.refused_calls, **dict.fromkeys((guard.id for guard in guards), fingerprint)}
    receipt = wording.refusal_receipt(refusing[0], asks=asks, is_repeated=is_repeated)
    verdict = Verdict(matched, refusing, insisted_on, reason, receipt, asks, fingerprint, objections)
    return replace(after_quoting(record, guards), refused_calls=calls), verdict


def _is_allowed(guard: Guard, fingerprint: str, situation: Situation) -> bool:
    if guard.mark.strength == "remind" or guard.rule is built_in_rule():
        return False
    return any(one in situation.allowances for one in (Allowance(fingerprint), Allowance(guard_id=guard.id)))


def _before_running(action: Action, record: Record, matches: Sequence[Match], situation: Situation) -> Record:
    around = situation.around
    reminders = [
        Reminder(match.guard.wording_id, wording.reminder(match), wording.reminder_receipt(match.guard), match.guard.id)
        for match in _of_strength("remind", matches)
    ]
    reminders += replaced_commands(action, situation.superseded, situation.guards.rules, around)
    record = with_waiting(record, reminders)
    if not (action.runs and situation.guards.guards):
        return record
    call = ComingCall(action, tuple(around.signature_of(use.path) for use in action.may_change))
    return replace(record, coming=(*record.coming, call)[-_MOST_COMING:])


def _as_it_ran(reported: Action, record: Record, situation: Situation) -> tuple[Record, Action]:
    """Return a finished call as the model wrote it, which another hook may have wrapped, with all that it changed."""

    def is_same(action: Action) -> bool:
        return action.call_id == reported.call_id if reported.call_id else action.script == reported.script

    if not reported.script or (call := next((one for one in record.coming if is_same(one.action)), None)) is None:
        return record, reported
    record, around = replace(record, coming=tuple(one for one in record.coming if one is not call)), situation.around
    signed = zip(call.action.may_change, call.signatures, strict=True)
    changed = tuple(use for use, signature in signed if around.signature_of(use.path) != signature)
    of_script = Action("", Result.SUCCEEDED, changes=changed)
    for match in find_matches(situation.guards.guards, of_script, around) if changed else ():
        if not _is_allowed(match.guard, fingerprint_of(call.action), situation):
            text, receipt = wording.changed_by_script(match), wording.reminder_receipt(match.guard)
            record = with_waiting(record, [Reminder("", text, receipt, match.guard.id)])
    ran = call.action._replace(result=reported.result, output=reported.output, job=reported.job)
    return record, ran._replace(changes=(*ran.changes, *changed))


def _judge_stop(record: Record, work: Work, situation: Situation, *, is_continued: bool) -> tuple[GuardState, Verdict]:
    """Some clients put no limit on how often a turn is asked to go on, whichever hook asks.

    So a turn counts as new only after a prompt, and only if the client does not say that it was continued.
    """
    if work.was_asked_to_go_on and (is_continued or not work.was_prompted_since):
        return GuardState(record, replace(work, was_prompted_since=False)), Verdict()
    branch = partial(situation.around.branch_at, situation.around.root)
    matched = [one for one in situation.guards.on_stop if has_edited_in_turn(work, one) and is_on_branch(one, branch)]
    lacks = ((guard, shortfall(work, guard)) for guard in matched if not _is_allowed(guard, "-", situation))
    # A turn may end while its check runs in the background, since the client tells the model when that is done.
    lacking = [(guard, lack) for guard, lack in lacks if lack and not (lack == "background" and work.jobs)]
    unmet = dict(lacking[:_MOST_QUOTED])
    work = replace(work, was_asked_to_go_on=bool(unmet), was_prompted_since=False)
    if not unmet:
        return GuardState(record, work), Verdict(matched)
    objections = [Match(guard, "stop", "") for guard, _ in lacking]
    reason, receipt = wording.stop(unmet), wording.stop_receipt(objections[0].guard)
    verdict = Verdict(matched, objections[:_MOST_QUOTED], (), reason, receipt, objections=objections)
    return GuardState(after_quoting(record, list(unmet)), work), verdict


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


def _unmet(matches: Sequence[Match], action: Action, work: Work, around: Surroundings) -> dict[Match, Shortfall]:
    found: dict[Guard, tuple[Match, Shortfall]] = {}
    for match in (match for match in matches if match.guard.mark.strength == "require"):
        if around.is_late():
            break
        if match.guard not in found and (lack := shortfall_in_call(work, match.guard, action, match.position, around)):
            found[match.guard] = match, lack
    return dict(found.values())


def _of_strength(strength: str, matches: Iterable[Match]) -> list[Match]:
    """The first match of each guard of that strength."""
    first: dict[Guard, Match] = {}
    for match in (match for match in matches if match.guard.mark.strength == strength):
        first.setdefault(match.guard, match)
    return list(first.values())


def _without_past_refusals(record: Record, insisted_on: Iterable[Guard], satisfied: Iterable[Guard]) -> Record:
    if not (record.refused_calls or record.refusals_in_a_row):
        return record
    answered, met = {guard.id for guard in insisted_on}, {guard.id for guard in satisfied}
    return replace(
        record,
        refused_calls={guard: call for guard, call in record.refused_calls.items() if guard not in answered},
        refusals_in_a_row={guard: count for guard, count in record.refusals_in_a_row.items() if guard not in met},
    )
