"""What a hook does on its project's worker. `handle_hook` has all the steps, in order."""

import os
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Literal, NamedTuple

from livectx.core.clients.actions import Edit
from livectx.core.clients.events import HookEvent, Moment, Response, Sent
from livectx.core.delivery.changing_calls import note_beginnings, note_ends
from livectx.core.delivery.following import follow_event, with_actions_and_paths
from livectx.core.delivery.hook import Hook, HookRequest
from livectx.core.delivery.observers import Observers
from livectx.core.delivery.views import Views, rules_for
from livectx.core.delta.answer import Answer
from livectx.core.delta.receipts import commit_notes
from livectx.core.sessions import dropped_turns, offers
from livectx.core.sessions.notices import due_notices
from livectx.core.sessions.own_edits import with_own_edits
from livectx.core.sessions.state import Offer, Session
from livectx.core.settings.config import Config
from livectx.text.measure import digest

_SENT_AT: dict[Moment, Literal["prompt", "step"]] = {
    Moment.PROMPT: "prompt",
    Moment.BEFORE_TOOL: "step",
    Moment.STEP: "step",
}


class HookSetup(NamedTuple):
    """What is the same for every hook. It keeps no state, so every project's worker can use it."""

    config: Config
    views: Views
    observers: Observers
    alerts: Callable[[HookRequest], Collection[str]] = lambda request: ()
    """Gives what is wrong for every session, such as a refused configuration. Each one's user is told once."""


def handle_hook(hook: Hook, setup: HookSetup) -> tuple[Session, Response | None]:
    """Return the session as it is afterwards, and what to say. That is None if the hook has stopped listening."""
    # 1. What the event's calls run, read and change. Review must know of the edits before the files are read.
    hook = replace(hook, event=(event := with_actions_and_paths(hook)))
    if edits := [edit for edit in _edits_by_real_path(event) if hook.project.may_be_rule_file(edit.path)]:
        hook.project.note_assistant_edits(edits)
    note_ends(hook)

    # 2. The rules as they are now, and what has become of the session.
    hook = replace(hook, session=follow_event(hook, setup.views))
    hook = replace(hook, session=_after_own_edits(hook))

    # 3. Guards, and the other observers.
    refusal = setup.observers.observe(hook)
    if not refusal or refusal.asks:
        note_beginnings(hook)

    # 4. The delta. A reason that may be hidden is also given as the reply's text, which leaves no room for one.
    session, rule_set, answer = hook.session, hook.project.rule_set, None
    if event.can_be_answered and not (hook.is_skipped or (refusal and event.may_hide_refusal)):
        answer = setup.views.answer_for(session, hook.cache, rule_set, hook.request.asked)
    # An event that nobody waits for only changes the ledger, which is worth keeping however late.
    if hook.is_late() and event.is_shown_to_user | event.can_be_refused:
        if not refusal:
            return session, None
        answer = None

    # 5. Reminders, in the room that is left.
    response = refusal or setup.observers.remind(hook, answer)
    text, receipts, notices = response.text, [response.receipt], list[str]()

    # 6. The offer, and the line for the user.
    if answer:
        answer = replace(answer, text="\n\n".join(filter(None, (text, answer.text)))) if text else answer
        changed = answer.changed if hook.conversation.persists else ()
        session, notices = due_notices(session, rule_set, changed, setup.alerts(hook.request))
        session, text = _with_offer(session, hook, answer), answer.text
        if session.offer:
            receipts += [answer.receipt, *commit_notes(answer.changed, rule_set.commits)]
    notices += setup.observers.notices(hook)
    line = "; ".join(filter(None, (*(receipts if setup.config.receipts else ()), *notices)))
    return session, response._replace(text=text, receipt=f"livectx: {line}" if line else None)


def _edits_by_real_path(event: HookEvent) -> list[Edit]:
    changes = (change for action in event.actions for change in action.changes if not change.is_excluded)
    return [edit._replace(path=change.real_path) for change in changes for edit in change.edits]


def _after_own_edits(hook: Hook) -> Session:
    """A session is not told of what it has written itself, unless the event may be another session's."""
    session, event = hook.session, hook.event
    is_certain = event.moment is Moment.STEP and hook.conversation.persists and not (event.uncertain or hook.is_skipped)
    if not (is_certain and (edits := _edits_by_real_path(event))):
        return session
    in_view = [rule for rule, absence in rules_for(session, hook.project.rule_set) if absence is None]
    if (context := with_own_edits(session.context, edits, in_view)) is session.context:
        return session
    if sent := _sent(event, ""):
        context = dropped_turns.with_checkpoint(session.context, context, sent)
    return replace(session, context=context)


def _with_offer(session: Session, hook: Hook, answer: Answer) -> Session:
    version, persists = hook.project.rule_set.version, hook.conversation.persists
    if not offers.has_text_to_confirm(session, answer, text_persists=persists):
        return offers.after_silence(session, answer, version, text_persists=persists)
    offer = Offer(os.urandom(8).hex(), version, answer, hook.event.uncertain, _sent(hook.event, answer.text))
    return replace(session, offer=offer)


def _sent(event: HookEvent, text: str) -> Sent | None:
    if event.agent or not event.transcript:
        return None
    try:
        length = os.path.getsize(event.transcript)
    except OSError:
        length = 0
    moment: Literal["start", "prompt", "step"] = _SENT_AT.get(event.moment) or "start"
    return Sent(time.time(), moment, event.transcript, length, text and digest(text.strip()))
