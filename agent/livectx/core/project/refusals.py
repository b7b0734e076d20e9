"""The log of a project's refusals, and `livectx allow`. Both belong to the repository, with all its worktrees."""

import time
from collections.abc import Iterable
from typing import Any

from livectx.core import git
from livectx.core.guards.guard import Guard
from livectx.core.guards.step import Allowance
from livectx.core.store.database import Database
from livectx.core.store.guards import GuardStore, Refusal
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import timestamp
from livectx.text.paths import is_within

# A call that is allowed once and then never made must not pass some other day.
_ONCE_SECONDS = 3600


def repository_of(guard: Guard, root: str) -> str:
    """A session that began above a repository is refused by that repository's guards."""
    inner = git.work_tree(guard.folder) if guard.folder and is_within(guard.folder, root) else None
    return _key(inner if inner and is_within(inner, root) else root)


def refusal_log(folder: str, database: Database) -> list[dict[str, Any]]:
    return [described_refusal(refusal) for refusal in GuardStore(database).refusals(_key(git.project_root(folder)))]


def allow_last_refusal(folder: str, database: Database, seconds: float | None) -> dict[str, Any]:
    """Let the call through once, or with `seconds` set its guards aside for that long."""
    store, repository = GuardStore(database), _key(git.project_root(folder))
    if not (refusals := store.refusals(repository)):
        raise LivectxError("No call has been refused in this project; `livectx guards log` lists refusals.")
    last = refusals[0]
    if seconds is None and not last.fingerprint:
        raise LivectxError("The last refusal was of the end of a turn; set its guard aside with `--for 1h`.")
    of_guards = [Allowance(guard_id=one.guard) for one in refusals if one.time == last.time]
    until = time.time() + (seconds or _ONCE_SECONDS)
    store.allow(repository, of_guards if seconds else [Allowance(last.fingerprint)], until)
    if database.failure:
        raise LivectxError(f"Nothing was allowed: {database.failure}.")
    return described_refusal(last) | {"until": timestamp(until)}


def end_allowances(folder: str, database: Database) -> dict[str, Any]:
    store, repository = GuardStore(database), _key(git.project_root(folder))
    store.allow(repository, ended := store.allowances(repository), until=0)
    if database.failure:
        raise LivectxError(f"Nothing was ended: {database.failure}.")
    return {"ended": len(ended)}


def allowances_for(guards: Iterable[Guard], root: str, store: GuardStore) -> dict[Allowance, float]:
    """Return those in force in the repositories of these guards, each with its end."""
    repositories = {repository_of(guard, root) for guard in {guard.folder: guard for guard in guards}.values()}
    return {one: until for repository in repositories for one, until in store.allowances(repository).items()}


def _key(root: str) -> str:
    return git.repository(root) or root


def described_refusal(refusal: Refusal) -> dict[str, Any]:
    shown = {name: getattr(refusal, name) for name in ("client", "session", "origin", "line", "pattern")}
    return {"time": timestamp(refusal.time), **shown}
