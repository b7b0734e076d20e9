"""The two requests that `status` and the editors make all day, which are answered without FastAPI."""

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from livectx.daemon.core import Daemon
from livectx.daemon.reports.status import status as status_of


def routes(daemon: Daemon) -> list[Route]:
    async def answer_status(request: Request) -> Response:
        return await status(daemon)

    async def answer_events(request: Request) -> Response:
        return events(daemon)

    return [Route("/v1/status", answer_status), Route("/v1/events", answer_events)]


async def status(daemon: Daemon) -> Response:
    return await as_json(await status_of(daemon))


def events(daemon: Daemon) -> StreamingResponse:
    return StreamingResponse(_follow(daemon), media_type="text/event-stream")


async def as_json(report: object) -> Response:
    """For a report that may be large, which FastAPI would walk on the loop that answers hooks."""
    return Response(await asyncio.to_thread(json.dumps, report), media_type="application/json")


async def _follow(daemon: Daemon) -> AsyncIterator[str]:
    with daemon.stream.following() as queue:
        yield ": connected\n\n"
        while event := await queue.get():
            yield f"id: {event['id']}\ndata: {json.dumps(event)}\n\n"
