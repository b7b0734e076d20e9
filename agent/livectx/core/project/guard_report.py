"""A project's guards as `livectx guards` and the dashboard present them."""

import os
from collections.abc import Mapping

from livectx.core.guards.excerpts import MOST_BYTES
from livectx.core.guards.guard import Guard
from livectx.core.guards.step import Allowance
from livectx.core.project.branch_guards import guards_in_force, guards_last_known
from livectx.core.project.project import Project
from livectx.core.project.refusals import allowances_for
from livectx.core.project.report import open_without_daemon
from livectx.core.rules.model import RuleSet
from livectx.core.store.database import Database
from livectx.core.store.guards import Counts, GuardStore
from livectx.plumbing.home import Home
from livectx.text.json_text import Json
from livectx.text.measure import clip, timestamp


class Reach:
    """Knows which clients each guard of a rule set reaches, and which guards the user has set aside.

    Clients may read one file under several names, as when `CLAUDE.md` is a link to `AGENTS.md`. Each name gives the
    guard another id, and they are all one guard to the user.
    """

    def __init__(self, root: str, rule_set: RuleSet, store: GuardStore) -> None:
        self.allowances = allowances_for(guards_last_known(root, rule_set).guards, root, store)
        self._all_clients = list(dict.fromkeys(launch.client for launch in rule_set.native))
        self._installed = {launch.client for launch in rule_set.native if os.path.isdir(launch.settings)}
        self._clients: dict[object, set[str]] = {}
        self._ids: dict[object, set[str]] = {}
        for launch in rule_set.native:
            own = guards_last_known(root, rule_set, launch)
            for guard in (*own.guards, *own.repeated):
                self._clients.setdefault(_place_in_file(guard), set()).add(launch.client)
                self._ids.setdefault(_place_in_file(guard), set()).add(guard.id)

    def clients(self, guard: Guard) -> set[str]:
        """Whether or not they are installed."""
        return self._clients.get(_place_in_file(guard)) or set(filter(guard.rule.is_for, self._all_clients))

    def ids(self, guard: Guard) -> set[str]:
        return self._ids.get(_place_in_file(guard), {guard.id})

    def describe(self, guard: Guard) -> Json:
        reached = self.clients(guard)
        until = max(self.allowances.get(Allowance(guard_id=one), 0) for one in self.ids(guard))
        return {
            "origin": guard.origin,
            "line": guard.line,
            "strength": guard.mark.strength,
            "mark": str(guard.mark),
            "text": clip(guard.rule.marked.blocks[guard.block].text, MOST_BYTES),
            "scope": guard.rule.scope_words or None,
            "clients": [client for client in self._all_clients if client in reached & self._installed],
            "is_for_some_clients": not self._installed <= reached,
            "set_aside_until": timestamp(until) if until else None,
        }

    def total(self, guard: Guard, counts: Mapping[str, Counts]) -> Counts:
        each = (counts.get(one, Counts()) for one in self.ids(guard))
        return Counts(*map(sum, zip(*each, strict=True)))


def guards_without_daemon(home: Home, folder: str) -> Json:
    database = Database.copy_of(home.state)
    project, source_problems = open_without_daemon(home, folder, database)
    report = report_guards(project.root, read_whole(project), GuardStore(database))
    return report | {"problems": [*report["problems"], *map(str, (*source_problems, *database.problems))]}


def read_whole(project: Project) -> RuleSet:
    """Return the rule set in force as the files are now, with the nested files that no session has come to yet."""
    project.survey()
    project.read()
    guards_in_force(project)
    return project.rule_set


def report_guards(root: str, rule_set: RuleSet, store: GuardStore) -> Json:
    """Marks that only ask for their block to be repeated are listed too, and their counts stay at zero."""
    found, reach, counts = guards_last_known(root, rule_set), Reach(root, rule_set, store), store.counts(root)
    guards = sorted((*found.guards, *found.repeated), key=lambda guard: (guard.origin, guard.line))
    return {
        "project": root,
        "version": rule_set.version,
        "state": rule_set.state,
        "guards": [reach.describe(guard) | reach.total(guard, counts)._asdict() for guard in guards],
        "problems": [str(mark.problem) for mark in found.faulty],
    }


def _place_in_file(guard: Guard) -> object:
    return guard.rule.file, guard.mark, guard.occurrence
