"""Routes about the daemon as a whole."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from livectx.daemon.api import everyday
from livectx.daemon.api.common import TheDaemon
from livectx.daemon.api.everyday import as_json
from livectx.daemon.reports import sessions

Count = Annotated[int, Query(ge=1)]

router = APIRouter()


@router.get("/v1/status")
async def status(daemon: TheDaemon) -> Response:
    """Projects, sessions, sources, problems and statistics."""
    return await everyday.status(daemon)


@router.get("/v1/team")
async def team(daemon: TheDaemon) -> dict[str, Any]:
    """The nodes, the projects that replicate, and the state of replication and backup."""
    await daemon.ready.wait()
    return await daemon.team.report()


@router.get("/v1/events")
async def events(daemon: TheDaemon) -> StreamingResponse:
    """Server-sent events: `refresh`, `delivery`, `guard`, `review` and `problem`."""
    return everyday.events(daemon)


@router.get("/v1/sent")
async def sent(
    daemon: TheDaemon, session: str | None = None, agent: str | None = None, last: Count | None = None
) -> Response:
    """The exact text that a session was given; the start of its id is enough.

    `agent` keeps only that subagent's, or with `-` the session's own. `last` keeps the newest.
    """
    return await as_json(await asyncio.to_thread(sessions.sent, daemon.sessions, session, agent, last))


@router.get("/metrics")
async def metrics(daemon: TheDaemon) -> Response:
    """Figures in the Prometheus text format."""
    from livectx.daemon.reports.metrics import metrics

    return await metrics(daemon)
