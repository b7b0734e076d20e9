"""The two requests that `status` and the editors make all day, which are answered without FastAPI."""

import asyncio
import json
from collections.abc import AsyncIterator
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from livectx.daemon.core import Daemon
from livectx.daemon.reports.status import status as status_of
from livectx.setup.installation import with_client_settings


def routes(daemon: Daemon) -> list[Route]:
    async def answer_status(request: Request) -> Response:
        return await status(daemon, request.query_params.get("environment"))

    async def answer_events(request: Request) -> Response:
        return events(daemon)

    return [Route("/v1/status", answer_status), Route("/v1/events", answer_events)]


async def status(daemon: Daemon, environment: str | None = None) -> Response:
    """With the variables of a user's shell, in the form of a query, it also has what the clients' settings say."""
    report = await status_of(daemon)
    if environment is not None:
        variables = dict(parse_qsl(environment.replace("%00", ""), errors="surrogateescape"))
        report = await asyncio.to_thread(with_client_settings, report, daemon.home, variables)
    return await as_json(report)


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
