"""How the daemon is doing: its sources, its alerts, its hooks and its chats."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from livectx.config import without_secrets
from livectx.daemon.core import Daemon
from livectx.daemon.reporting.hook_times import MINUTES
from livectx.errors import LivectxError
from livectx.sources.qdrant.access import location
from livectx.text.measure import timestamp

_AUDITED = 1000


class Source(NamedTuple):
    name: str
    up: bool | None
    """None if it is not in use."""
    state: str
    detail: str


async def health(daemon: Daemon) -> dict[str, Any]:
    await daemon.ready.wait()
    daemon.alerts.review()
    alerts = [
        {"project": root, "since": timestamp(since), **problem._asdict()}
        for (root, problem), since in daemon.alerts.standing.items()
    ]
    hooks = {"minutes": daemon.alerts.hook_times.by_minute(time.time()), "span": MINUTES}
    return {
        "alerts": alerts,
        "sources": [source._asdict() for source in sources(daemon)],
        "hooks": hooks,
        "counts": dict(daemon.counts),
    }


def sources(daemon: Daemon) -> Iterator[Source]:
    config, broker, fetcher = daemon.config, daemon.broker, daemon.fetcher

    def either(name: str, fault: object, states: tuple[str, str], detail: str) -> Source:
        return Source(name, not fault, states[bool(fault)], detail)

    yield either("watcher", daemon.watcher.problem, ("watching", "polling"), "rule files")
    yield either("qdrant", daemon.store.failure, ("ok", "unreachable"), location(config.qdrant))
    failing = {problem.source for problem in fetcher.problems}
    for followed in fetcher.followed:
        commit = fetcher.commits.get(followed, "")[:7]
        yield either(followed.name, followed.name in failing, ("ok", "unreachable"), commit and f"at {commit}")
    yield either("state", daemon.database.failure, ("ok", "failing"), str(daemon.home.state))
    yield either("memory", daemon.remembering.problem, ("ok", "failing"), str(daemon.home.memory))
    chats = without_secrets(config.chat.redis_url) if config.chat.redis_url else str(daemon.home.chats)
    yield either("chat", daemon.chatting.problem, ("ok", "failing"), chats)
    optional = (
        ("mqtt", broker.state, config.mqtt.url),
        ("replication", daemon.teaming.states["replication"], next(iter(config.team.etcd), None)),
        ("backup", daemon.teaming.states["backup"], config.backup.url),
    )
    for name, state, url in optional:
        up = None if state == "off" else state in ("ok", "connected", "catching up")
        yield Source(name, up, state, without_secrets(url) if url else "")


async def chat_figures(daemon: Daemon) -> dict[str, Any]:
    """The hit rate is the share of recent calls that found their chat there."""
    await daemon.chatting.opened.wait()
    try:
        chats, log = await daemon.chatting.chats.active(), await daemon.chatting.chats.audit_log(_AUDITED)
    except LivectxError as error:
        return {"chats": [], "hit_rate": None, "average_bytes": None, "problem": str(error)}
    found = [entry.found for entry in log if entry.operation not in ("peek", "summarise")]
    return {
        "chats": chats,
        "hit_rate": sum(found) / len(found) if found else None,
        "average_bytes": sum(chat["size_bytes"] for chat in chats) // len(chats) if chats else None,
        "problem": daemon.chatting.chats.problem,
    }
