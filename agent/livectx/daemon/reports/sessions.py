"""Reports on one session: what it was sent, and why it has or lacks each rule."""

import time

from livectx.core.delivery.reasons import explain
from livectx.core.delivery.standing import differences
from livectx.core.project.project import Project
from livectx.core.project.report import describe_rule, report_rules
from livectx.core.sessions.state import SessionKey
from livectx.core.store.sessions import SessionStore
from livectx.daemon.core import Daemon
from livectx.plumbing.errors import LivectxError
from livectx.text.json_text import Json
from livectx.text.measure import estimate_tokens, short_id, timestamp


def sent(store: SessionStore, session: str | None, agent: str | None, last: int | None) -> list[Json]:
    """Return the deliveries to a session and its subagents; by default to the latest session that had any."""
    keys = store.keys()
    if session is None:
        session = next((key.id for key in keys if store.deliveries(key)), None)
        chosen = [key for key in keys if key.id == session]
    else:
        chosen = _named(keys, session)
    chosen = [key for key in chosen if agent in (None, key.agent or "-")]
    deliveries = sorted((one for key in chosen for one in store.deliveries(key)), key=lambda one: one.time)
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


async def session_rules(daemon: Daemon, name: str) -> Json:
    """Return the rules of a session's project, each with why it has or lacks it, and what it is yet to get."""
    await daemon.ready.wait()
    keys = await daemon.sessions.database.worker.run(daemon.sessions.keys)
    key = min(_named(keys, name), key=lambda key: (key.agent != name, key.agent))
    if (session := await daemon.keeper.session(key)) is None:
        raise LivectxError(f"No session's id begins with {name!r}; `livectx status` lists them.")
    worker = daemon.registry.for_looking(session.project, session.launch.folder)
    (standing,) = await daemon.keeper.standings(worker, [session], time.monotonic())
    budget, problems = daemon.config_file.config.budget.tokens_per_session, daemon.sources.problems()

    def report(project: Project) -> Json:
        whole, rule_set = report_rules(project, None, problems), project.rule_set
        rules = [
            describe_rule(one.rule, rule_set)
            | {"held": one.has_it, "reason": one.reason, "due_to_lose": one.due_to_lose}
            for one in explain(session, rule_set, standing, budget)
        ]
        changes = [one._asdict() for one in differences(standing)]
        return whole | {"session": key.id, "client": key.client, "rules": rules, "changes": changes}

    return await worker.run_unless_stuck(report)


def _named(keys: list[SessionKey], name: str) -> list[SessionKey]:
    exact = [key for key in keys if name in (key.id, key.agent)]
    short = [key for key in keys if name in (short_id(key.id), short_id(key.id, key.agent))]
    chosen = exact or short or [key for key in keys if key.id.startswith(name)]
    if not chosen:
        raise LivectxError(f"No session's id begins with {name!r}; `livectx status` lists them.")
    if len({key.id for key in chosen}) > 1:
        raise LivectxError(f"Several sessions' ids begin with {name!r}; give more of it.")
    return chosen
