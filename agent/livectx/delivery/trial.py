"""`livectx guards try`: what a new session would be told about one tool call. Nothing is run, counted or stored."""

import os
from contextlib import suppress
from typing import Any, NamedTuple

from livectx import connection
from livectx.clients import CLIENTS
from livectx.clients.actions import Action, Result
from livectx.clients.events import Edit
from livectx.clients.mentions import PathFinder
from livectx.delivery.surroundings import DiskSurroundings
from livectx.errors import LivectxError, NotRunningError
from livectx.guards.calls import Call
from livectx.guards.decisions import Decision, decide, decide_stop
from livectx.guards.in_force import GuardSet, guard_set
from livectx.guards.matching import find_matches
from livectx.guards.record import Record
from livectx.guards.work import Work, after_call
from livectx.home import Home
from livectx.project.guard_report import Reach, read_whole
from livectx.project.project import Project
from livectx.project.report import open_without_daemon
from livectx.rules.model import RuleSet
from livectx.store.database import Database
from livectx.text.shell import parse_script

Json = dict[str, Any]


class Trial(NamedTuple):
    """A trial is a tool call that is put to the guards without being made. It has a `command` or a `path`."""

    folder: str
    """Where the session works. The command starts there, and the path counts from there."""
    command: str = ""
    path: str = ""
    text: str = ""
    """What the edit adds."""
    client: str | None = None
    """None for the rules of all clients together."""


def try_call(home: Home, trial: Trial) -> Json:
    """In the daemon, or else with the sources and a copy of what the daemon has stored."""
    with suppress(NotRunningError, connection.NotFoundError):
        return dict(connection.post(home, "/v1/guards/try", trial._asdict()))
    project, _ = open_without_daemon(home, trial.folder, Database.copy_of(home.state))
    return report_trial(project, trial)


def report_trial(project: Project, trial: Trial) -> Json:
    rule_set = read_whole(project)
    guards, reach, call = _guards_of(rule_set, trial.client), Reach(rule_set), _call(trial, project.root)
    matches = find_matches(guards, call)

    def told(decision: Decision) -> Json:
        reminders = () if decision.reason else decision.record.waiting
        reminding = [guard for guard in decision.matched if any(one.guard_id == guard.id for one in reminders)]
        return {
            "outcome": "refused" if decision.reason else "reminded" if reminders else "runs",
            "text": decision.reason or "\n\n".join(one.text for one in reminders),
            "guards": [reach.describe(guard) for guard in decision.refused_by or reminding],
        }

    at_first = decide(matches, call, Record(), Work(), marks_batches=False)
    after_edit = decide(matches, call, Record(), Work(has_edited=True), marks_batches=False)
    at_stop, _ = decide_stop(guards, Record(), after_call(Work(), call, guards), is_continued=False)
    return told(at_first) | {
        "project": project.root,
        "version": rule_set.version,
        "state": rule_set.state,
        "matched": [reach.describe(guard) for guard in dict.fromkeys(match.guard for match in matches)],
        "after_an_edit": told(after_edit) if after_edit.reason != at_first.reason else None,
        "at_turn_end": told(at_stop) if at_stop.reason and not at_first.reason else None,
        "parses": not trial.command or parse_script(trial.command, call.around.clock) is not None,
        "problems": [str(mark.problem) for mark in guards.faulty],
    }


def _guards_of(rule_set: RuleSet, client: str | None) -> GuardSet:
    if client is None:
        return guard_set(rule_set)
    # A client's first launch is the usual one, in the project's root.
    if launch := next((launch for launch in rule_set.native if launch.client == client), None):
        return guard_set(rule_set, launch)
    raise LivectxError(f"{client!r} is not a client that livectx knows; choose from {', '.join(CLIENTS)}.")


def _call(trial: Trial, root: str) -> Call:
    if "\0" in trial.command + trial.path:
        raise LivectxError("A command or a path cannot hold a NUL character; leave it out.")
    finder = PathFinder(trial.folder, root, os.path.realpath(trial.folder))
    path = finder.absolute(trial.path)
    if bool(trial.command) == bool(path):
        raise LivectxError("Give either a command or the path of a file to try.")
    edits = (Edit(path, "", trial.text),) if path else ()
    # Its result matters only to what is asked at the end of the turn.
    return Call(Action(Result.SUCCEEDED, trial.command, finder.real_cwd, edits), DiskSurroundings(root, finder))
