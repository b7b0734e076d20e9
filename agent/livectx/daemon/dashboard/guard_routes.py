"""The route of the page's Guards view, which says of each guard why it may not hold, and what it has refused."""

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Request, Response

from livectx.core.check.checker import mark_problems
from livectx.core.clients import CLIENTS
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import guard_set
from livectx.core.project.branch_guards import guards_last_known
from livectx.core.project.guard_report import Reach
from livectx.core.project.refusals import described_refusal, repository_of
from livectx.core.rules.model import RuleSet
from livectx.core.sources import tree
from livectx.core.store.guards import GuardStore
from livectx.daemon.api.common import TheDaemon
from livectx.daemon.api.everyday import as_json
from livectx.daemon.registry import SILENCE_SECONDS
from livectx.plumbing.errors import Problem
from livectx.plumbing.workers import FolderWorkers, StuckError
from livectx.setup import installation
from livectx.text.json_text import Json
from livectx.text.measure import short_id

_MOST_REFUSALS = 20
_CHECKED_SECONDS = 30
_CHECKED: WeakKeyDictionary[RuleSet, tuple[float, list[Problem]]] = WeakKeyDictionary()

router = APIRouter(prefix="/page")


class _Clients(NamedTuple):
    """The names of the clients that have livectx's hooks, and of those among them that skip the hooks."""

    hooked: set[str]
    untrusting: set[str]


@router.get("/guards")
async def list_guards(daemon: TheDaemon, request: Request) -> Response:
    """From each project's snapshot, and on threads of its own, so that it holds up no hook."""
    readers: FolderWorkers = request.app.state.readers
    store = GuardStore(daemon.sessions.database)
    installed, untrusting = await asyncio.to_thread(installation.hooked_clients, os.environ)
    # An open session shows that its client has hooks, even in settings that the daemon does not find.
    sessions = await daemon.keeper.sessions(seen_since=time.time() - SILENCE_SECONDS)
    clients = _Clients({*installed, *(session.key.client for session in sessions)}, set(untrusting))

    async def report(root: str, rule_set: RuleSet) -> Json:
        about = {"project": root, "state": rule_set.state}
        try:
            return about | await readers.of(root).run_unless_stuck(partial(_report, root, rule_set, store, clients))
        except StuckError:
            return about | {"guards": [], "problems": ["The project is not answering, so its guards are not listed."]}

    snapshots = {root: served.worker.snapshot for root, served in sorted(daemon.registry.served.items())}
    return await as_json(
        await asyncio.gather(*(report(root, one.rule_set) for root, one in snapshots.items() if one.exists))
    )


def _report(root: str, rule_set: RuleSet, store: GuardStore, clients: _Clients) -> Json:
    found, on_disk = guards_last_known(root, rule_set), guard_set(rule_set.disk)
    reach, counts, log_of = Reach(root, rule_set, store), store.counts(root), cache(store.refusals)
    in_force = {(guard.origin, guard.mark) for guard in found.guards}
    kept_out = [guard for guard in on_disk.guards if (guard.origin, guard.mark) not in in_force]

    def row(guard: Guard, gaps: Sequence[str]) -> Json:
        ids = reach.ids(guard)
        refusals = [one for one in log_of(repository_of(guard, root)) if one.guard in ids][:_MOST_REFUSALS]
        shown = [described_refusal(one) | {"short_id": short_id(one.session)} for one in refusals]
        if (described := reach.describe(guard))["set_aside_until"]:
            gaps = [*gaps, "Not enforced, since you have set it aside; `livectx allow --end` ends that early."]
        return described | reach.total(guard, counts)._asdict() | {"gaps": gaps, "refusals": shown}

    rows = [row(guard, list(_gaps(reach.clients(guard), clients))) for guard in (*found.guards, *found.repeated)]
    rows += (row(guard, [_why_kept_out(guard, rule_set)]) for guard in kept_out)
    problems = [*(mark.problem for mark in found.faulty), *_checked(root, rule_set.disk)]
    rows.sort(key=lambda one: (one["origin"], one["line"]))
    return {"guards": rows, "problems": list(dict.fromkeys(map(str, problems)))}


def _gaps(reached: set[str], clients: _Clients) -> Iterator[str]:
    """Yield why a guard that is in force does not hold, each time with the cure."""
    if not clients.hooked:
        yield "Not enforced, since no client has livectx's hooks; run `livectx install`."
    elif not reached & clients.hooked:
        yield "Not enforced, since it is for no client with livectx's hooks; change `clients` or run `livectx install`."
    for name in sorted(reached & clients.untrusting):
        yield f"Not enforced in {name}, which {installation.untrusted(CLIENTS[name]).message}."


def _why_kept_out(guard: Guard, rule_set: RuleSet) -> str:
    if any(change.origin == guard.origin for change in rule_set.held_changes) or not rule_set.pause:
        return "Not enforced, since the change that adds it is held; accept that in Review."
    return f"Not enforced, since the project is {rule_set.state.replace('-', ' ')}; resume it in Rules."


def _checked(root: str, rule_set: RuleSet) -> list[Problem]:
    """The page asks every few seconds, and matching globs against a large project's files takes half a second."""
    until, problems = _CHECKED.get(rule_set, (0, []))
    if until < time.monotonic():
        problems = list(mark_problems(root, rule_set, cache(lambda: list(tree.all_files(root)))))
        _CHECKED[rule_set] = time.monotonic() + _CHECKED_SECONDS, problems
    return problems
