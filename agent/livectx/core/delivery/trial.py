"""`livectx guards try`: what a new session would be told about one tool call. Nothing is run, counted or stored."""

import os
from dataclasses import dataclass
from typing import ClassVar

from livectx.core.clients import client_name
from livectx.core.clients.actions import Action, Edit, FileUse, Result
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.tools import changes_by, with_script
from livectx.core.delivery.starting import usual_launch
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.guards.step import Allowance, GuardState, Situation, Verdict, step
from livectx.core.guards.work import Work
from livectx.core.project.branch_guards import guards_in_force
from livectx.core.project.guard_report import Reach, read_whole
from livectx.core.project.project import Project
from livectx.core.project.report import open_without_daemon
from livectx.core.store.database import Database
from livectx.core.store.guards import GuardStore
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.text.json_text import Json


@dataclass(frozen=True)
class Trial:
    """A call for the guards: a shell `command`, an edit that adds `text` to `path`, a `read`, or an MCP `tool`."""

    # The daemon takes it as a request's body.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    folder: str
    """Where the session works. The command starts there, and the path counts from there."""
    command: str = ""
    path: str = ""
    text: str = ""
    """What the edit adds."""
    read: str = ""
    tool: str = ""
    client: str | None = None
    """None for the rules of all clients together."""


def trial_without_daemon(home: Home, trial: Trial) -> Json:
    project, _ = open_without_daemon(home, trial.folder, database := Database.copy_of(home.state))
    return report_trial(project, trial, GuardStore(database))


def report_trial(project: Project, trial: Trial, store: GuardStore) -> Json:
    rule_set, finder = read_whole(project), PathFinder(trial.folder, project.root, os.path.realpath(trial.folder))
    launch = usual_launch(project.root, rule_set, client_name(trial.client)) if trial.client else None
    guards, action = guards_in_force(project, launch), _action(trial, finder)
    reach = Reach(project.root, rule_set, store)
    situation = Situation(guards, DiskSurroundings(project.root, finder), allowances=reach.allowances)

    def after(state: GuardState, moment: Moment) -> tuple[GuardState, Verdict]:
        return step(state, HookEvent(moment, "", "", "", "", actions=(action,)), situation)

    def told(state: GuardState, verdict: Verdict) -> Json:
        reminders = () if verdict.reason else state.record.waiting
        reminding = [guard for guard in verdict.matched if any(one.guard_id == guard.id for one in reminders)]
        return {
            "outcome": "refused" if verdict.reason else "reminded" if reminders else "runs",
            "text": verdict.reason or "\n\n".join(one.text for one in reminders),
            "guards": [reach.describe(guard) for guard in verdict.refused_by or reminding],
        }

    state, at_first = after(GuardState(), Moment.BEFORE_TOOL)
    after_edit = after(GuardState(work=Work(has_edited=True)), Moment.BEFORE_TOOL)
    at_stop = after(after(GuardState(), Moment.STEP)[0], Moment.TURN_END)
    return told(state, at_first) | {
        "project": project.root,
        "version": rule_set.version,
        "state": rule_set.state,
        "matched": [reach.describe(guard) for guard in at_first.matched],
        "after_an_edit": told(*after_edit) if after_edit[1].reason != at_first.reason else None,
        "at_turn_end": told(*at_stop) if at_stop[1].reason and not at_first.reason else None,
        "is_allowed": bool(at_first.matched) and any(_is_for(one, at_first) for one in reach.allowances),
        "parses": not trial.command or finder.script(trial.command) is not None,
        "problems": [str(mark.problem) for mark in guards.faulty],
    }


def _is_for(allowance: Allowance, verdict: Verdict) -> bool:
    return allowance.fingerprint == verdict.fingerprint or any(one.id == allowance.guard_id for one in verdict.matched)


def _action(trial: Trial, finder: PathFinder) -> Action:
    if "\0" in trial.command + trial.path + trial.read:
        raise LivectxError("A command or a path cannot hold a NUL character; leave it out.")
    path, read = finder.absolute(trial.path), finder.absolute(trial.read)
    if sum(map(bool, (trial.command, path, read, trial.tool))) != 1:
        raise LivectxError("Give either a command, the path of a file, or a tool to try.")
    if trial.tool:
        return Action("", Result.SUCCEEDED, mcp_names=(trial.tool,))
    if read:
        return Action("", Result.SUCCEEDED, reads=(FileUse(read, finder.real_path(read), read),))
    # Its result matters only to what is asked at the end of the turn.
    action = Action("", Result.SUCCEEDED, changes=changes_by([Edit(path, "", trial.text)] if path else [], finder))
    return with_script(action, trial.command, finder, finder.real_cwd) if trial.command else action
