"""The audit of one project, as `livectx audit --json` prints it. It reads files and git, and stores nothing."""

import heapq
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from livectx.audit import candidates
from livectx.audit.adding import add_marks
from livectx.audit.candidates import Candidate
from livectx.audit.cost import Visits, costs
from livectx.audit.past_disk import IgnoredPaths
from livectx.audit.past_sessions import Found, find_sessions, replay_all
from livectx.audit.replay import Finding, Replay, Replayed
from livectx.audit.suggestions import count_statements
from livectx.core.check.stale import find_stale
from livectx.core.clients import CLIENTS
from livectx.core.delivery.unshared import instruction_files
from livectx.core.git import project_root, work_tree
from livectx.core.guards.guard import Guard
from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules.model import Rule, RuleSet
from livectx.core.settings.loading import load_config
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.plumbing.errors import ExcludedError, LivectxError
from livectx.plumbing.grouping import grouped
from livectx.plumbing.home import Home
from livectx.text.controls import escaped_line, visible_line, without_surrogates
from livectx.text.json_text import Json
from livectx.text.measure import one_line, timestamp
from livectx.text.redaction import redact

Progress = Callable[[int, int], None]
"""Is told how many bytes of transcripts have been read, and how many there are."""

_MOST_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 80


@dataclass
class _Tally:
    candidate: Candidate
    outcomes: Counter[str] = field(default_factory=Counter)
    judged_sessions: int = 0
    broken_sessions: int = 0
    examples: list[tuple[float, str, str, str]] = field(default_factory=list)

    def add(self, findings: Iterable[Finding], found: Found, last_time: float) -> None:
        own = [one for one in findings if one.time >= self.candidate.since]
        self.outcomes.update(one.outcome for one in own)
        broken = [
            (one.time, found.session.client, found.session.id, one.example) for one in own if one.outcome == "broken"
        ]
        self.judged_sessions += last_time >= self.candidate.since
        self.broken_sessions += bool(broken)
        self.examples = heapq.nlargest(_MOST_EXAMPLES, (*self.examples, *broken))

    def described(self) -> Json:
        one, guard = self.candidate, self.candidate.guard
        return {
            "id": one.id,
            "origin": guard.origin,
            "line": guard.line,
            "text": one.sentence,
            "mark": str(guard.mark),
            "strength": guard.mark.strength,
            "trigger": guard.mark.trigger,
            "suggested": one.suggestion is not None,
            "since": timestamp(one.since) if one.since else None,
            "matched": self.outcomes.total(),
            "broken": self.outcomes["broken"],
            "unknown": self.outcomes["unknown"],
            "judged_sessions": self.judged_sessions,
            "broken_sessions": self.broken_sessions,
            "examples": [
                {"time": timestamp(time), "client": client, "session": session, "text": _shown(text)}
                for time, client, session, text in self.examples
            ],
        }


@dataclass
class _Totals:
    """What the sessions so far add up to. What a resume or a fork has copied counts once."""

    tallies: list[_Tally]
    clients: Counter[str] = field(default_factory=Counter)
    calls: set[int] = field(default_factory=set)
    judged: set[int] = field(default_factory=set)
    visits: list[Visits] = field(default_factory=list)

    def add(self, root: str, found: Found, replayed: Replayed, holding: Iterable[int]) -> None:
        """`holding` has the numbers of the guards that hold in the session's client."""
        session = found.session
        self.clients[session.client] += 1
        self.calls.update(replayed.calls)
        by_guard = grouped((one for one in replayed.findings if one.key not in self.judged), lambda one: one.guard)
        self.judged.update(one.key for one in replayed.findings)
        for number in holding:
            self.tallies[number].add(by_guard.get(number, ()), found, replayed.last_time)
        folder = root + os.path.realpath(session.folder).removeprefix(found.tree)
        self.visits.append(Visits(session.client, folder, frozenset(replayed.folders)))


def audit(home: Home, folder: str, since: float, marks: Sequence[str], progress: Progress) -> Json:
    """With `marks`, only those are judged."""
    project = _read_project(home, folder)
    root, rule_set, skipped = project.root, project.rule_set, Counter[tuple[str, str]]()
    chosen = list(candidates.tried(root, marks)) or candidates.with_commit_times(
        root, [*candidates.existing(rule_set), *candidates.suggested(root, rule_set)]
    )
    sessions = find_sessions(root, since, project.settings.excludes, lambda *why: skipped.update([why]))
    totals, done, size = _Totals(list(map(_Tally, chosen))), 0, sum(one.size for one in sessions)
    holding = {name: _guards_in(name, rule_set, chosen) for name in {one.session.client for one in sessions}}
    folders = instruction_files(root, rule_set)
    with closing(IgnoredPaths(root)) as ignored:
        replays = {
            name: Replay(root, CLIENTS[name].conversation, own, ignored, folders) for name, own in holding.items()
        }
        for found, replayed in zip(sessions, replay_all(sessions, replays, since), strict=True):
            skipped += replayed.skipped
            if replayed.last_time >= since:
                totals.add(root, found, replayed, holding[found.session.client].values())
            progress(done := done + found.size, size)
    return {
        "project": root,
        "since": timestamp(since),
        "sessions": totals.clients.total(),
        "clients": dict(totals.clients.most_common()),
        "calls": len(totals.calls),
        "skipped": [
            {"path": path, "reason": reason, "count": count} for (path, reason), count in sorted(skipped.items())
        ],
        "guards": [tally.described() for tally in totals.tallies],
        **_of_the_rules(
            root, RuleSet() if marks else rule_set, chosen, totals, load_config(home).budget.tokens_per_session
        ),
    }


def add_suggestions(home: Home, folder: str, ids: Sequence[str]) -> list[Candidate]:
    project = _read_project(home, folder)
    known = {one.id: one for one in candidates.suggested(project.root, project.rule_set)}
    if unknown := next((one for one in ids if one not in known), None):
        raise LivectxError(
            f"Nothing was added: there is no suggestion `{escaped_line(one_line(unknown, 40))}`. "
            "It is a guard already, or its file has changed since; run `livectx audit` again."
        )
    chosen = [known[one] for one in dict.fromkeys(ids)]
    add_marks([one.suggestion for one in chosen if one.suggestion])
    return chosen


def _read_project(home: Home, folder: str) -> Project:
    """The files as they are, and the rules last fetched from any store."""
    config, root = load_config(home), project_root(folder)
    settings = ProjectSettings.find(root, config, home.folders_off())
    if settings.excludes(root):
        raise ExcludedError(root)
    project = Project(root, settings, Sources(home, config), Database())
    project.survey()
    project.read()
    return project


def _guards_in(client: str, rule_set: RuleSet, chosen: Sequence[Candidate]) -> dict[Guard, int]:
    """Those that hold in the client, each with its position in `chosen`."""
    loaded = {rule.real_path for launch, rules in rule_set.native.items() if launch.client == client for rule in rules}
    return {one.guard: number for number, one in enumerate(chosen) if _holds_in(client, one.guard.rule, loaded)}


def _of_the_rules(root: str, rule_set: RuleSet, chosen: Sequence[Candidate], totals: _Totals, budget: int) -> Json:
    rules = candidates.distinct_rules(rule_set)
    installed = (launch.client for launch in rule_set.native if os.path.isdir(launch.settings))
    # Where no assistant has been installed yet, the two commonest stand in.
    clients = list(dict.fromkeys((*totals.clients, *installed))) or ["claude-code", "codex"]
    cost, staleness = costs(root, rule_set, clients if rules else [], totals.visits, budget), find_stale(root, rules)
    judged = len({(one.guard.origin, one.sentence) for one in chosen})
    return {
        "rule_files": len(rules),
        "not_judged": max(0, count_statements(rules) - judged),
        "per_request": cost.per_request,
        "files": [one._asdict() for one in cost.files],
        "stale": [one._asdict() for one in staleness.findings],
        "caveat": staleness.caveat
        if work_tree(root) or not rules
        else "Stale rules are found only in a git repository.",
        "problems": [str(problem) for problem in rule_set.problems],
    }


def _shown(example: str) -> str:
    return visible_line(one_line(redact(without_surrogates(example)), _EXAMPLE_CHARACTERS))


def _holds_in(client: str, rule: Rule, loaded: Collection[str | None]) -> bool:
    """A project's native file holds in every client, and the user's own only in the one that loads it."""
    return (not rule.personal or rule.real_path in loaded) if rule.native else rule.is_for(client)
