"""Routes about the daemon as a whole."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from livectx.daemon import reports
from livectx.daemon.api.common import TheDaemon
from livectx.daemon.core import Daemon

router = APIRouter()


@router.get("/v1/status")
async def status(daemon: TheDaemon) -> dict[str, Any]:
    """Projects, sessions, sources, problems and statistics."""
    return await reports.status(daemon)


@router.get("/v1/team")
async def team(daemon: TheDaemon) -> dict[str, Any]:
    """The nodes, the projects that replicate, and the state of replication and backup."""
    await daemon.ready.wait()
    return await daemon.teaming.report()


@router.get("/v1/events")
async def events(daemon: TheDaemon) -> StreamingResponse:
    """Server-sent events: `refresh`, `delivery` and `problem`."""
    return StreamingResponse(_follow(daemon), media_type="text/event-stream")


@router.get("/v1/sent")
async def sent(daemon: TheDaemon, session: str | None = None) -> list[dict[str, Any]]:
    """The exact text that a session was given. The start of its id is enough."""
    return await asyncio.to_thread(reports.sent, daemon, session)


@router.post("/v1/reload", status_code=204)
async def reload(daemon: TheDaemon) -> None:
    """Read the configuration and the excluded folders again."""
    await daemon.reload()


@router.get("/metrics")
async def metrics(daemon: TheDaemon) -> Response:
    """Figures in the Prometheus text format."""
    content, media_type = await asyncio.to_thread(reports.metrics, daemon, await reports.status(daemon))
    return Response(content, media_type=media_type)


async def _follow(daemon: Daemon) -> AsyncIterator[str]:
    with daemon.stream.following() as queue:
        yield ": connected\n\n"
        while event := await queue.get():
            yield f"id: {event['id']}\ndata: {json.dumps(event)}\n\n"
