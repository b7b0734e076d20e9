"""Telling review when a call begins and ends that changes files without saying their new text."""

import time

from livectx.core.clients.actions import Action, Result
from livectx.core.clients.events import Moment
from livectx.core.delivery.hook import Hook
from livectx.text.shell.files import SOME_FILE


def note_beginnings(hook: Hook) -> None:
    """The files must have been read, so that the user's earlier saves are not taken for the call's."""
    if hook.event.moment is Moment.BEFORE_TOOL and (calls := hook.project.assistant_calls):
        for action in hook.event.actions:
            if paths := _paths(action, hook):
                calls.begin(hook.session.key, _id(action), paths, time.time())


def note_ends(hook: Hook) -> None:
    """A call whose beginning was not reported began after the session's last hook."""
    session, event = hook.session, hook.event
    if not (calls := hook.project.assistant_calls):
        return
    for action in event.actions if event.moment is not Moment.BEFORE_TOOL else ():
        if paths := _paths(action, hook):
            if not calls.knows(session.key, _id(action)):
                calls.begin(session.key, _id(action), paths, session.last_seen)
            if action.result is not Result.RUNNING:
                calls.end(session.key, _id(action))
    if event.moment in (Moment.PROMPT, Moment.TURN_END, Moment.END):
        calls.end(session.key)


def _id(action: Action) -> str:
    return action.call_id or action.script


def _paths(action: Action, hook: Hook) -> frozenset[str]:
    """Return the files and folders that a call changes. Only a file tool's own edits say exactly how."""
    if not (action.changes or action.may_change):
        return frozenset()
    changed = (use for use in action.changes if use.position is not None or not use.edits)
    named = (use for use in action.may_change if hook.project.may_be_rule_file(use.real_path))
    uses = (use for use in (*changed, *named) if not use.is_excluded)
    return frozenset(path.removesuffix(f"/{SOME_FILE}") for use in uses for path in (use.path, use.real_path))
