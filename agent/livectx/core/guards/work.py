"""What a session and its subagents have edited in a project, and which required commands have been run since."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from livectx.core.clients.actions import Action, FileUse, Result, Run
from livectx.core.guards.guard import Guard, Surroundings, invocation_of
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.scope import concerns_file
from livectx.text.measure import digest
from livectx.text.paths import is_within
from livectx.text.shell.invocations import is_run, only_describes
from livectx.text.shell.results import says_failed, says_passed

Attempt = Literal["not run", "succeeded", "failed", "background"]
"""What has come of a required command since the last edit."""
Shortfall = Attempt | Literal["piped", "not joined", "edits first"]
"""With `piped` and `not joined`, the call itself runs the required command, and goes on whether or not that succeeds.

With `edits first`, the call itself edits a file on its way, so no earlier run of the required command can count.
"""

_MOST_JOBS = 20


@dataclass(frozen=True)
class Work:
    """The work is what `require` goes by. It keeps no path and no command, but only each guard's `requirement`."""

    has_edited: bool = False
    attempts: Mapping[str, Attempt] = field(default_factory=dict)
    edited_in_turn: tuple[str, ...] = ()
    """The requirements that this turn's edits concern. It is not empty if the turn has edited anything."""
    jobs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each command in the background that began after the last edit, the requirements that it may meet."""
    was_asked_to_go_on: bool = False
    was_prompted_since: bool = False


def after_call(work: Work, action: Action, guards: GuardSet, around: Surroundings) -> Work:
    """Return the work after a call that has run."""
    requiring = guards.by_requirement
    changes = _edits_by_position(action, around, asks_git=bool(requiring))
    work = _after_edits(work, changes.get(None, []), guards, around)
    started = list[str]()
    for run in action.runs if requiring or changes else ():
        # The shell opens a command's output first, so `make test > log` is an edit, and then a run.
        work = _after_edits(work, changes.get(run.position, []), guards, around)
        for requirement, guard in requiring.items():
            if around.is_late():
                break
            if meets(run, guard, around):
                work = _with_attempt(work, [requirement], attempt := _attempt(run, action))
                started += [requirement] if attempt == "background" else []
    if action.job and started:
        return replace(work, jobs=dict([*work.jobs.items(), (digest(action.job), tuple(started))][-_MOST_JOBS:]))
    if (job := digest(action.job)) in work.jobs and not action.runs and action.result is not Result.RUNNING:
        ended_well = action.result is Result.SUCCEEDED and not says_failed(action.output)
        work = _with_attempt(work, work.jobs[job], "succeeded" if ended_well else "failed")
        return replace(work, jobs={other: met for other, met in work.jobs.items() if other != job})
    return work


def shortfall(work: Work, guard: Guard) -> Shortfall | None:
    """Return why a guard's requirement is not met, if it is not."""
    # Of the edits from before a guard came, it is only known that there were some.
    attempt = work.attempts.get(guard.requirement, "succeeded" if guard.is_narrowed else "not run")
    return None if attempt == "succeeded" or not work.has_edited else attempt


def shortfall_in_call(
    work: Work, guard: Guard, action: Action, position: int, around: Surroundings
) -> Shortfall | None:
    """The same for the moment at which a call would come to one of its commands."""
    found, edits = shortfall(work, guard), _edits_by_position(action, around, asks_git=True)
    needs = action.runs[position].command.needs
    for run in action.runs[:position]:
        if _concern(edits.get(run.position, []), guard, around):
            found = "edits first"
        if found and meets(run, guard, around):
            found = None if run.position in needs else "piped" if run.command.status == "piped" else "not joined"
    return found


def has_edited_in_turn(work: Work, guard: Guard) -> bool:
    return guard.requirement in work.edited_in_turn if guard.is_narrowed else bool(work.edited_in_turn)


def _attempt(run: Run, action: Action) -> Attempt:
    """A run counts unless it is known to have failed, or has not finished. The model has read its output."""
    later = action.runs[run.position + 1 :]
    is_waited_for = any(one.command.words[:1] == ("wait",) for one in later)
    if action.result is Result.RUNNING or (run.command.status == "background" and not is_waited_for):
        return "background"
    if action.result is Result.SUCCEEDED and run.command.status == "own":
        return "succeeded"
    if says_failed(action.output, call_failed=action.result is Result.FAILED):
        return "failed"
    if action.result is not Result.FAILED:
        return "succeeded"
    # The status may be that of a later command, such as `grep`. An earlier one may have kept this one from running.
    has_run = all(action.runs[at].command.words[:1] == ("cd",) for at in run.command.needs)
    may_have_passed = says_passed(action.output) or (has_run and run.command.status != "own")
    return "succeeded" if later and may_have_passed else "failed"


def _with_attempt(work: Work, requirements: Iterable[str], attempt: Attempt) -> Work:
    """A run that counts goes on counting until the next edit."""
    unmet = (one for one in requirements if work.attempts.get(one) != "succeeded")
    return replace(work, attempts={**work.attempts, **dict.fromkeys(unmet, attempt)})


def meets(run: Run, guard: Guard, around: Surroundings) -> bool:
    # A mark may itself ask for a dry run.
    pairs = ((wanted, actual) for wanted in map(invocation_of, guard.mark.required) for actual in run.invocations)
    if not any(is_run(*pair) and (only_describes(pair[0]) or not only_describes(pair[1])) for pair in pairs):
        return False
    return run.works_in is None or is_within(run.works_in, around.root)


def _edits_by_position(action: Action, around: Surroundings, *, asks_git: bool) -> dict[int | None, list[FileUse]]:
    """Return the call's changes that count as edits, by the position of the command that makes them."""
    root, found = around.root, dict[int | None, list[FileUse]]()
    for change in action.changes:
        path = change.path
        is_inside = is_within(path, root) and not is_within(path, f"{root}/.git") and not change.is_excluded
        is_own = is_inside and (around.in_project(path) or path) == path
        if is_own and not (asks_git and not around.is_late() and around.is_ignored(path)):
            found.setdefault(change.position, []).append(change)
    return found


def _concern(changes: list[FileUse], guard: Guard, around: Surroundings) -> bool:
    return any(concerns_file(guard, guard.mark.places, change.path, around) for change in changes)


def _after_edits(work: Work, changes: list[FileUse], guards: GuardSet, around: Surroundings) -> Work:
    if not changes:
        return work
    requiring = guards.by_requirement
    due = [requirement for requirement, guard in requiring.items() if _concern(changes, guard, around)]
    if requiring and not due:
        return work
    attempts = {one: attempt for one, attempt in work.attempts.items() if one in requiring}
    attempts.update((one, "not run") for one in due)
    jobs = {job: left for job, met in work.jobs.items() if (left := tuple(one for one in met if one not in due))}
    in_turn = tuple(dict.fromkeys((*work.edited_in_turn, *(due or [""]))))
    return replace(work, has_edited=True, attempts=attempts, edited_in_turn=in_turn, jobs=jobs)
