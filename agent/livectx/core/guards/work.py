"""What a session and its subagents have edited in a project, and which required commands have succeeded since."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from livectx.core.clients.actions import Action, FileChange, Result, Run
from livectx.core.guards.guard import Surroundings, invocation_of
from livectx.core.guards.in_force import GuardSet
from livectx.core.rules.masking import masked_for_scopes
from livectx.text.paths import is_within
from livectx.text.shell.invocations import Invocation, is_run, only_describes

Attempt = Literal["succeeded", "failed", "piped", "background", "hidden", "unknown"]
"""What came of running a required command. With `hidden`, another command decided the call's status."""
Shortfall = Attempt | Literal["not run", "not joined", "edits first"]
"""With `not joined`, the call itself runs the required command, and goes on whether or not that succeeds.

With `edits first`, the call itself edits a file on its way, so no earlier run of the required command can count.
"""

_MOST_PATHS = 200


@dataclass(frozen=True)
class Work:
    """The work is what `require` goes by. Of the commands that were run, it keeps only the words of the marks."""

    has_edited: bool = False
    attempts: Mapping[str, Attempt] = field(default_factory=dict)
    """Since the last edit."""
    edited_in_turn: tuple[str, ...] = ()
    was_asked_to_go_on: bool = False
    was_prompted_since: bool = False


def after_call(work: Work, action: Action, guards: GuardSet, around: Surroundings) -> Work:
    """Return the work after a call that has run."""
    changes, required = _in_project(action, around.root), guards.required
    work = _after_edits(work, changes.get(None, []), guards)
    for run in action.runs if required or changes else ():
        # The shell opens a command's output first, so `make test > log` is an edit, and then a run.
        work = _after_edits(work, changes.get(run.position, []), guards)
        for words, wanted in required.items():
            if around.is_late():
                break
            if work.attempts.get(words) != "succeeded" and _runs(run, wanted, around.root):
                work = replace(work, attempts={**work.attempts, words: _attempt(run, action.result)})
    return work


def shortfall(work: Work, words: str) -> Shortfall | None:
    """Return why a required command does not count as having succeeded since the last edit, if it does not."""
    attempt = work.attempts.get(words)
    return None if attempt == "succeeded" or not work.has_edited else attempt or "not run"


def shortfall_in_call(work: Work, words: str, action: Action, position: int, around: Surroundings) -> Shortfall | None:
    """The same for the moment at which a call would come to one of its commands."""
    wanted = invocation_of(words)
    found, edits = shortfall(work, words), _in_project(action, around.root)
    needs = action.runs[position].command.needs
    for run in action.runs[:position]:
        if run.position in edits:
            found = "edits first"
        if found and _runs(run, wanted, around.root):
            found = None if run.position in needs else "piped" if run.command.status == "piped" else "not joined"
    return found


def _attempt(run: Run, result: Result) -> Attempt:
    if run.command.status != "own":
        return run.command.status
    return "succeeded" if result is Result.SUCCEEDED else "failed" if result is Result.FAILED else "unknown"


def _runs(run: Run, wanted: Invocation, root: str) -> bool:
    # A mark may itself ask for a dry run.
    counted = (actual for actual in run.invocations if is_run(wanted, actual))
    if not any(only_describes(wanted) or not only_describes(actual) for actual in counted):
        return False
    return run.folder is None or is_within(run.folder, root)


def _in_project(action: Action, root: str) -> dict[int | None, list[FileChange]]:
    """Return the call's changes that count as edits, by the position of the command that makes them."""
    found = dict[int | None, list[FileChange]]()
    for change in action.changes:
        if is_within(change.path, root) and not is_within(change.path, f"{root}/.git") and not change.is_excluded:
            found.setdefault(change.position, []).append(change)
    return found


def _after_edits(work: Work, changes: list[FileChange], guards: GuardSet) -> Work:
    if not changes:
        return work
    scopes = [guard.rule.scope for guard in guards.on_stop if guard.rule.scope]
    edited = (masked_for_scopes(change.path, change.known_part, scopes) for change in changes)
    paths = dict.fromkeys((*work.edited_in_turn, *edited))
    return replace(work, has_edited=True, attempts={}, edited_in_turn=tuple(paths)[-_MOST_PATHS:])
