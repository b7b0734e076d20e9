"""The routes that `livectx-hook` calls. They are plain Starlette ones, since every prompt waits for them."""

import asyncio
import json
import os
import time
from concurrent.futures import Executor
from functools import partial

from loguru import logger
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from livectx.clients import CLIENTS
from livectx.clients.mentions import PathFinder
from livectx.clients.values import text_at
from livectx.daemon.core import Daemon
from livectx.delivery.courier import LateError, Reply, Window
from livectx.errors import ExcludedError
from livectx.hook import DEADLINE_SECONDS, MOST_PAYLOAD_BYTES
from livectx.problems import Problem
from livectx.sources.disk import is_unicode, printable
from livectx.store.session import SessionKey

# The hook must have an answer, if only that it is late, before it gives the daemon up for frozen.
_MARGIN_SECONDS = 0.15
_LATE, _FAILURE = 504, 500
_FAILED = Problem("hooks", "one failed, so a session may be behind; the log says why")


def hook_routes(daemon: Daemon, workers: Executor) -> list[Route]:
    loop = asyncio.get_running_loop()

    async def hook(request: Request) -> Response:
        daemon.counts["hooks"] += 1
        daemon.housekeeping.note_hook(daemon.counts["hooks"])
        started = time.monotonic()
        daemon.store.note_activity()
        try:
            deadline = float(request.headers.get("livectx-until", started + DEADLINE_SECONDS)) - _MARGIN_SECONDS
            variables = os.fsdecode(bytes.fromhex(request.headers.get("livectx-environment", "")))
            if int(request.headers.get("content-length", 0)) > MOST_PAYLOAD_BYTES:
                return Response("The payload is past the limit of 32 MB.", 413)
            body = await request.body()
        except (ValueError, ClientDisconnect):
            return Response(status_code=400)
        # The request may have waited, as for a daemon that was suspended.
        waited = max(0, started - (deadline + _MARGIN_SECONDS - DEADLINE_SECONDS))
        window = Window(started, deadline, time.time() - waited)
        work = loop.run_in_executor(workers, _answer, daemon, request.path_params["client"], body, variables, window)
        # If time runs out, the work goes on: the event still counts, and the next hook gets the answer.
        await asyncio.wait([work], timeout=max(0, deadline + _MARGIN_SECONDS / 2 - time.monotonic()))
        daemon.alerts.hook_took(time.monotonic() - started)
        if not work.done():
            return Response(status_code=_LATE)
        if not isinstance(reply := work.result(), Reply):
            return Response(status_code=reply or 204)
        content = json.dumps(reply.output, ensure_ascii=False).encode(errors="replace")
        return Response(content, headers={"livectx-offer": reply.offer}, media_type="application/json")

    async def offer(request: Request) -> Response:
        confirm = partial(daemon.courier.confirm, request.path_params["offer"], printed=request.method == "PUT")
        # Not on `workers`, which may all be waiting for this very confirmation.
        return Response(status_code=204 if await asyncio.to_thread(confirm) else 404)

    return [
        Route("/v1/hooks/{client}", hook, methods=["POST"]),
        Route("/v1/offers/{offer}", offer, methods=["PUT", "DELETE"]),
    ]


def _answer(daemon: Daemon, name: str, body: bytes, variables: str, window: Window) -> Reply | int | None:
    """A reply, the status of a failure, or None for nothing new."""
    try:
        payload = json.loads(body.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    if name not in CLIENTS or not isinstance(payload, dict):
        return None
    if token := text_at(payload, "livectx_probe"):
        return Reply("", {"livectx_probe": token})
    client, environment = CLIENTS[name], dict(variable.partition("=")[::2] for variable in variables.split("\0"))
    reply: Reply | int | None = None
    try:
        if (event := client.conversation.event(payload, environment)) is None:
            return None
        daemon.note_hook(name)
        if not is_unicode(folder := os.path.realpath(event.folder)):
            daemon.alerts.hook_failed(Problem(printable(folder), "is not served, since its name is not UTF-8"))
            return None
        event = client.conversation.with_paths(event, PathFinder(event.cwd, "/")).without_paths(daemon.excludes)
        key = SessionKey(name, event.session, event.agent)
        daemon.remembering.before(key, payload, event)
        try:
            reply = daemon.courier.answer(client, event, environment, window)
        except LateError:
            reply = _LATE
        daemon.remembering.after(key, event)
        daemon.working_sets.note(key, payload, event)
    except ExcludedError:
        pass  # The project was turned off while this hook was under way.
    except Exception:
        # An answer that is already on offer still goes out.
        logger.exception("A hook could not be followed")
        daemon.alerts.hook_failed(_FAILED)
        return reply or _FAILURE
    return reply
