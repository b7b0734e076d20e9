"""The routes that `livectx-hook` calls. They are plain Starlette ones, since every prompt waits for them."""

import json
import os
import time

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from livectx.clients import CLIENTS
from livectx.clients.values import text_at
from livectx.daemon.services.hooks import GRACE_SECONDS, HookFailedError, HookService
from livectx.delivery.answerer import Window
from livectx.delivery.courier import Courier, LateError, Reply
from livectx.hook import DEADLINE_SECONDS, MOST_PAYLOAD_BYTES

# The hook must have an answer, if only that it is late, before it gives the daemon up for frozen.
_MARGIN_SECONDS = 2 * GRACE_SECONDS
_NOTHING_NEW, _LATE, _FAILURE = 204, 504, 500


def hook_routes(hooks: HookService, courier: Courier) -> list[Route]:
    async def hook(request: Request) -> Response:
        started, headers = time.monotonic(), request.headers
        try:
            until = float(headers.get("livectx-until", started + DEADLINE_SECONDS))
            variables = os.fsdecode(bytes.fromhex(headers.get("livectx-environment", "")))
            if int(headers.get("content-length", 0)) > MOST_PAYLOAD_BYTES:
                return Response("The payload is past the limit of 32 MB.", 413)
            body = await request.body()
        except (ValueError, ClientDisconnect):
            return Response(status_code=400)
        # The request may have waited, as for a daemon that was suspended.
        waited = max(0, started - (until - DEADLINE_SECONDS))
        window = Window(started, until - _MARGIN_SECONDS, time.time() - waited)
        try:
            reply = await _answer(hooks, request.path_params["client"], body, variables, window)
        except LateError:
            return Response(status_code=_LATE)
        except HookFailedError:
            return Response(status_code=_FAILURE)
        if reply is None:
            return Response(status_code=_NOTHING_NEW)
        content = json.dumps(reply.output, ensure_ascii=False).encode(errors="replace")
        return Response(content, headers={"livectx-offer": reply.offer}, media_type="application/json")

    async def offer(request: Request) -> Response:
        was_open = await courier.confirm(request.path_params["offer"], printed=request.method == "PUT")
        return Response(status_code=204 if was_open else 404)

    return [
        Route("/v1/hooks/{client}", hook, methods=["POST"]),
        Route("/v1/offers/{offer}", offer, methods=["PUT", "DELETE"]),
    ]


async def _answer(hooks: HookService, name: str, body: bytes, variables: str, window: Window) -> Reply | None:
    try:
        payload = json.loads(body.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    if name not in CLIENTS or not isinstance(payload, dict):
        return None
    if token := text_at(payload, "livectx_probe"):
        return Reply("", {"livectx_probe": token})
    environment = dict(variable.partition("=")[::2] for variable in variables.split("\0"))
    return await hooks.answer(CLIENTS[name], payload, environment, window)
