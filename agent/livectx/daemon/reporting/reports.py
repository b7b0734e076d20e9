"""Reports on projects and sessions."""

import asyncio
import os
import time
from typing import Any

from livectx.config import without_secrets
from livectx.daemon.core import Daemon
from livectx.daemon.housekeeping import SILENCE_SECONDS
from livectx.delivery.explaining import explain
from livectx.errors import ExcludedError, LivectxError
from livectx.memory.notes import in_words
from livectx.project.project import Project
from livectx.project.report import describe_rule, report_rules
from livectx.rules.model import changed_origins
from livectx.sources.git import repository
from livectx.sources.qdrant.access import location
from livectx.store.session import SessionKey
from livectx.text.measure import estimate_tokens, timestamp

Json = dict[str, Any]


async def status(daemon: Daemon) -> Json:
    await daemon.ready.wait()
    sessions = await asyncio.to_thread(_sessions, daemon)
    served = list(daemon.projects.served.values())
    for one in served:
        await one.started.wait()
        await one.manager.catch_up()
    # These keep some of a project's rules from being current, so each project names them too.
    shared = [*daemon.store.problems, *filter(None, [daemon.watcher.problem])]
    projects = [
        {
            "path": one.project.root,
            "exists": os.path.isdir(one.project.root),
            "version": one.project.rule_set.version,
            "state": one.project.rule_set.state,
            "held_back": one.project.rule_set.held_back,
            "repository": repository(one.project.root),
            "rules": len(one.project.rule_set.rules),
            "tokens": one.project.rule_set.tokens,
            "output": one.project.settings.output,
            "problems": [str(problem) for problem in (*one.problems, *shared)],
        }
        for one in served
    ]
    config, broker = daemon.config, daemon.broker
    return {
        "running": True,
        "pid": os.getpid(),
        "node": config.node,
        "home": str(daemon.home.path),
        "user_home": os.path.expanduser("~"),
        "projects": projects,
        "worktrees": _worktrees([one.project for one in served]),
        "sessions": sessions,
        "budget": config.budget.tokens_per_session,
        "qdrant": {
            "state": "unreachable" if daemon.store.failure else "ok",
            "location": location(config.qdrant),
            "rules": len(daemon.store.snapshot.rules),
        },
        "mqtt": {
            "state": broker.state,
            "url": config.mqtt.url and without_secrets(config.mqtt.url),
            "queued": broker.queued,
            "dropped": broker.dropped,
        },
        "follow": [{"name": one.name, "commit": daemon.fetcher.commits.get(one)} for one in daemon.fetcher.followed],
        **{name: {"state": state} for name, state in daemon.teaming.states.items()},
        "last_clock_jump": daemon.housekeeping.last_jump,
        "hooks_last_fired": {name: timestamp(at) for name, at in daemon.hooks_last_fired.items() if at},
        "problems": [str(problem) for problem in daemon.problems],
        "stats": _stats(daemon, [one.manager.get_refresh_stats() for one in served]),
    }


def sent(daemon: Daemon, session: str | None, agent: str | None, last: int | None) -> list[Json]:
    """The deliveries to a session and its subagents; by default the latest session that had any."""
    keys = daemon.sessions.keys()
    if session is None:
        session = next((key.id for key in keys if daemon.sessions.deliveries(key)), None)
        chosen = [key for key in keys if key.id == session]
    else:
        chosen = _named(keys, session)
    chosen = [key for key in chosen if agent in (None, key.agent or "-")]
    deliveries = sorted((one for key in chosen for one in daemon.sessions.deliveries(key)), key=lambda one: one.time)
    return [
        {
            "client": delivery.session.client,
            "session": delivery.session.id,
            "agent": delivery.session.agent or None,
            "time": timestamp(delivery.time),
            "version": delivery.version,
            "tokens": estimate_tokens(delivery.text),
            "text": delivery.text,
        }
        for delivery in deliveries[-(last or 0) :]
    ]


def session_rules(daemon: Daemon, name: str) -> Json:
    """The rules of a session's project, each with why the session has or lacks it."""
    key = min(_named(daemon.sessions.keys(), name), key=lambda key: (key.agent != name, key.agent))
    session = daemon.courier.session(key)
    if session is None or daemon.excludes(session.launch.folder):
        raise ExcludedError("That session's project")
    standing, project = daemon.courier.standing(key), daemon.project(session.project)
    reasons = explain(session, project.rule_set, standing, daemon.config.budget.tokens_per_session)
    report = report_rules(project, None)
    rules = [describe_rule(rule, project.rule_set) | {"held": held, "reason": why} for rule, held, why in reasons]
    return report | {"session": key.id, "client": key.client, "rules": rules}


def _named(keys: list[SessionKey], name: str) -> list[SessionKey]:
    exact = [key for key in keys if name in (key.id, key.agent)]
    chosen = exact or [key for key in keys if key.id.startswith(name)]
    if not chosen:
        raise LivectxError(f"No session's id begins with {name!r}; `livectx status` lists them.")
    if len({key.id for key in chosen}) > 1:
        raise LivectxError(f"Several sessions' ids begin with {name!r}; give more of it.")
    return chosen


def _sessions(daemon: Daemon) -> list[Json]:
    found, asked = [], time.monotonic()
    for session in daemon.courier.sessions(seen_since=time.time() - SILENCE_SECONDS):
        if not os.path.isdir(session.project):
            continue
        behind, held_back, used = daemon.courier.standing(session.key, asked)
        rule_set = daemon.project(session.project).rule_set
        # Notes that wait for the budget are no rules, and a session is current without them.
        rules_held_back = [key for key in held_back if key in rule_set.hashes]
        found.append(
            {
                "client": session.key.client,
                "id": session.key.id,
                "agent": session.key.agent or None,
                "project": session.project,
                "current": not (behind or rules_held_back),
                "version": (session.version or None) if behind else rule_set.version,
                "behind": behind,
                "lacks": in_words([*behind, *rules_held_back]),
                "tokens_used": session.tokens_used,
                "budget_used": used,
                "lifetime_tokens": session.lifetime_tokens,
                "held_back": sorted(held_back),
                "began_at": timestamp(session.began_at),
                "last_seen": timestamp(session.last_seen),
            }
        )
    return found


def _worktrees(projects: list[Project]) -> list[Json]:
    """Each repository with several worktrees, and how their rules differ from those of its first."""
    groups: dict[str, list[Project]] = {}
    for project in projects:
        if shared := repository(project.root):
            groups.setdefault(shared, []).append(project)
    found = []
    for shared, group in groups.items():
        first, *others = sorted(group, key=lambda project: (project.root != os.path.dirname(shared), project.root))
        own = [_own_hashes(project) for project in (first, *others)]
        differences = {one.root: changed_origins(own[0], hashes) for one, hashes in zip(others, own[1:], strict=True)}
        if others:
            differing = {root: origins for root, origins in differences.items() if origins}
            found.append({"repository": shared, "paths": [first.root, *differences], "differing": differing})
    return found


def _own_hashes(project: Project) -> dict[str, str]:
    """Files above a worktree depend on where it lies, and not on its branch."""
    return {origin: value for origin, value in project.rule_set.hashes.items() if origin[0] not in "/~"}


def _stats(daemon: Daemon, each: list[Json]) -> Json:
    return {
        "total_refreshes": daemon.counts["refreshes"],
        "last_refresh_at": max(filter(None, (stats["last_refresh_at"] for stats in each)), default=None),
        "refreshes_last_minute": sum(stats["refreshes_last_minute"] for stats in each),
        "pending_changes": sorted({change for stats in each for change in stats["pending_changes"]}),
    }
