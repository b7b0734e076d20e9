"""How the daemon is doing: its sources, its alerts, its hooks and its chats."""

import time
from typing import Any

from livectx.core.services import Health
from livectx.daemon.alerts import MINUTES
from livectx.daemon.core import Daemon
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import timestamp

_AUDITED = 1000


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
        "counts": counts(daemon),
    }


def sources(daemon: Daemon) -> list[Health]:
    return [row for service in daemon.services for row in service.health()]


def counts(daemon: Daemon) -> dict[str, int]:
    return {**daemon.announcer.counts, "hooks": daemon.hooks.count}


async def has_chats(daemon: Daemon) -> bool:
    """Whoever has set up Redis for chats counts as having some, so that no report waits for it."""
    await daemon.chats.opened.wait()
    try:
        return bool(daemon.config_file.config.chat.redis_url or await daemon.chats.chats.active())
    except LivectxError:
        return True


async def chat_figures(daemon: Daemon) -> dict[str, Any]:
    """The hit rate is the share of recent calls that found their chat there."""
    await daemon.chats.opened.wait()
    try:
        chats, log = await daemon.chats.chats.active(), await daemon.chats.chats.audit_log(_AUDITED)
    except LivectxError as error:
        return {"chats": [], "hit_rate": None, "average_bytes": None, "problem": str(error)}
    found = [entry.found for entry in log if entry.operation not in ("peek", "summarise")]
    return {
        "chats": chats,
        "hit_rate": sum(found) / len(found) if found else None,
        "average_bytes": sum(chat["size_bytes"] for chat in chats) // len(chats) if chats else None,
        "problem": daemon.chats.chats.problem,
    }
