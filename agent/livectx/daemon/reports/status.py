"""The report that `status` gives.

It has each project read its files again, so that it never calls a session current that is not, and waits for none that
is stuck.
"""

import asyncio
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from loguru import logger

from livectx.core import git
from livectx.core.clients import CLIENTS
from livectx.core.delivery.standing import Standing, state_of
from livectx.core.delivery.starting import tokens_per_request
from livectx.core.delivery.unshared import Unshared, unshared_files
from livectx.core.guards.in_force import all_guards
from livectx.core.project.project import Project
from livectx.core.project.worker import ClosedError
from livectx.core.refresh.records import refresh_stats
from livectx.core.rules.model import RuleSet, changed_origins
from livectx.core.sessions.state import Session
from livectx.daemon.core import Daemon
from livectx.daemon.registry import SILENCE_SECONDS, ServedProject
from livectx.memory.notes import in_words
from livectx.plumbing.errors import Problem
from livectx.plumbing.grouping import grouped
from livectx.plumbing.system import PROTECTED
from livectx.plumbing.workers import StuckError
from livectx.text.json_text import Json
from livectx.text.measure import short_id, timestamp

_UNREADABLE = Problem(".", "could not be read, so its sessions may be behind; the log says why")
_UNKNOWN = "any change, since its project cannot be read"


class _ProjectStatus(NamedTuple):
    served: ServedProject
    repository: str | None
    sessions: list[tuple[Session, Standing | None]]
    problems: list[Problem]
    unshared: Sequence[Unshared] = ()


async def status(daemon: Daemon) -> Json:
    await daemon.ready.wait()
    await daemon.review.read_proposals()
    registry, config, asked = daemon.registry, daemon.config_file.config, time.monotonic()
    recent = await daemon.keeper.sessions(seen_since=time.time() - SILENCE_SECONDS)
    by_root = grouped((one for one in recent if registry.find(one.project, one.launch.folder)), lambda one: one.project)
    reading = (_read(daemon, served, by_root.get(root, []), asked) for root, served in registry.served.items())
    readings = [one for one in await asyncio.gather(*reading) if registry.find(one.served.worker.root)]
    sessions = [
        (session, standing, one.served.worker.snapshot.rule_set)
        for one in readings
        for session, standing in one.sessions
        if one.served.worker.snapshot.exists
    ]
    sessions.sort(key=lambda one: -one[0].last_seen)
    # With a thousand sessions this takes long enough to hold up hooks on the loop.
    described = await asyncio.to_thread(lambda: [_session(*one) for one in sessions])
    clients, budget = daemon.hooks.clients_heard() or list(CLIENTS), config.budget.tokens_per_session
    rule_sets = [(one.served.worker.root, one.served.worker.snapshot.rule_set) for one in readings]
    costs = await asyncio.to_thread(lambda: [tokens_per_request(*one, clients, budget) for one in rule_sets])
    return {
        "running": True,
        "pid": os.getpid(),
        "node": config.node,
        "home": str(daemon.home.path),
        "user_home": os.path.expanduser("~"),
        "projects": [_project(daemon, one, cost) for one, cost in zip(readings, costs, strict=True)],
        "worktrees": _worktrees(readings),
        "sessions": described,
        "budget": budget,
        **{key: value for service in daemon.services for key, value in service.status().items()},
        "problems": [str(problem) for problem in daemon.problems()],
        "stats": _stats(daemon, [refresh_stats(one.served.publisher.state) for one in readings]),
    }


async def _read(daemon: Daemon, served: ServedProject, sessions: Sequence[Session], asked: float) -> _ProjectStatus:
    def read(project: Project) -> tuple[str | None, list[Unshared]]:
        unshared = unshared_files(project.root, project.read(asked=asked), sessions, project.settings.bounds.shared)
        return git.repository(project.root), unshared

    unknown: list[tuple[Session, Standing | None]] = [(session, None) for session in sessions]
    try:
        await served.wait_for_start()
        repository, unshared = await served.worker.run_unless_stuck(read)
        await served.publisher.check_problems()
        standings = await daemon.keeper.standings(served.worker, sessions, asked) if sessions else []
    except (StuckError, ClosedError):
        return _ProjectStatus(served, None, unknown, [])
    except Exception as error:
        logger.warning("{} could not be read for a report: {!r}", served.worker.root, error)
        return _ProjectStatus(served, None, unknown, [_UNREADABLE])
    return _ProjectStatus(served, repository, list(zip(sessions, standings, strict=True)), [], unshared)


def _project(daemon: Daemon, reading: _ProjectStatus, per_request: dict[str, int]) -> Json:
    worker = reading.served.worker
    snapshot = worker.snapshot
    problems = (*reading.problems, *daemon.registry.problems_of(worker.root), *daemon.registry.shared_problems())
    return {
        "path": worker.root,
        "exists": snapshot.exists,
        "version": snapshot.rule_set.version,
        "disk_version": snapshot.rule_set.disk.version,
        "state": snapshot.rule_set.state,
        "held_back": snapshot.rule_set.edited_in_pause,
        "unreadable": snapshot.rule_set.disk.unusable,
        "review": [entry.summary() for entry in daemon.review.waiting(worker.root)],
        "repository": reading.repository,
        "rules": len(snapshot.rule_set.rules),
        "tokens": snapshot.rule_set.tokens,
        "tokens_per_request": per_request,
        "guards": len(all_guards(snapshot.rule_set)),
        "unshared_files": [one._asdict() | {"message": one.message} for one in reading.unshared],
        "output": worker.settings.output,
        "problems": [str(problem) for problem in problems],
    }


def _session(session: Session, standing: Standing | None, rule_set: RuleSet) -> Json:
    behind, over_budget, used, *_ = standing or Standing()
    # Notes that wait for the budget are no rules, and a session is current without them.
    lacks = in_words([*behind, *(key for key in over_budget if key in rule_set.hashes)]) if standing else [_UNKNOWN]
    if any(problem.message.startswith(PROTECTED) for problem in rule_set.problems):
        lacks = [*lacks, "any rules in a folder that macOS protects"]
    state = state_of(standing or Standing(), lacks, rule_set)
    return {
        "client": session.key.client,
        "id": session.key.id,
        "agent": session.key.agent or None,
        "short_id": short_id(session.key.id, session.key.agent),
        "project": session.project,
        "state": state.name,
        "about": state.about,
        "current": not lacks,
        "version": rule_set.version if standing and not behind else session.version or None,
        "behind": behind,
        "lacks": lacks,
        "skills": sorted(session.context.skills.intersection(rule_set.skills)),
        "tokens_used": session.context.tokens_used,
        "budget_used": used,
        "lifetime_tokens": session.lifetime_tokens,
        "held_back": sorted(over_budget),
        "began_at": timestamp(session.began_at),
        "last_seen": timestamp(session.last_seen),
    }


def _worktrees(readings: list[_ProjectStatus]) -> list[Json]:
    """Return each repository with several worktrees, and how their rules differ from those of its first."""
    groups: dict[str, dict[str, dict[str, str]]] = {}
    for served, repository, *_ in readings:
        if repository:
            groups.setdefault(repository, {})[served.worker.root] = _own_hashes(served.worker.snapshot.rule_set)
    found = []
    for shared, hashes in groups.items():
        first, *others = sorted(hashes, key=lambda root: (root != os.path.dirname(shared), root))
        differing = {root: origins for root in others if (origins := changed_origins(hashes[first], hashes[root]))}
        if others:
            found.append({"repository": shared, "paths": [first, *others], "differing": differing})
    return found


def _own_hashes(rule_set: RuleSet) -> dict[str, str]:
    """Files above a worktree depend on where it lies, and not on its branch."""
    return {origin: value for origin, value in rule_set.hashes.items() if origin[0] not in "/~"}


def _stats(daemon: Daemon, each: list[Json]) -> Json:
    return {
        "total_refreshes": daemon.announcer.counts["refreshes"],
        "last_refresh_at": max(filter(None, (stats["last_refresh_at"] for stats in each)), default=None),
        "refreshes_last_minute": sum(stats["refreshes_last_minute"] for stats in each),
        "pending_changes": sorted({change for stats in each for change in stats["pending_changes"]}),
    }
