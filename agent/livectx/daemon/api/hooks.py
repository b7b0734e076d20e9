"""The two requests that `livectx-hook` makes: one with a payload, and one that confirms an offer."""

import json
import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from livectx.core.clients import CLIENTS
from livectx.core.clients.values import Json, text_at
from livectx.core.delivery.hook import HookRequest
from livectx.core.delivery.keeper import LateError, Reply, SessionKeeper
from livectx.daemon.services.hooks import GRACE_SECONDS, HookFailedError, HookService
from livectx.hook import DEADLINE_SECONDS, MOST_PAYLOAD_BYTES

# The hook must have an answer, if only that it is late, before it gives the daemon up for frozen.
_MARGIN_SECONDS = 2 * GRACE_SECONDS
_NOTHING_NEW, _LATE, _FAILURE = 204, 504, 500


class HookResponse(NamedTuple):
    status: int
    body: bytes = b""
    offer: str = ""


class HookApi:
    """Answers those requests, whether they came through `hook_protocol.py` or through the routes here."""

    def __init__(self, hooks: HookService, keeper: SessionKeeper) -> None:
        self._hooks, self._keeper = hooks, keeper

    async def hook(self, client: str, headers: Mapping[str, str], body: bytes, started: float) -> HookResponse:
        """`started` is when the request came, on the monotonic clock."""
        try:
            until = float(headers.get("livectx-until", started + DEADLINE_SECONDS))
            variables = os.fsdecode(bytes.fromhex(headers.get("livectx-environment", "")))
        except ValueError:
            return HookResponse(400)
        if client not in CLIENTS or (payload := _payload(body)) is None:
            return HookResponse(_NOTHING_NEW)
        if token := text_at(payload, "livectx_probe"):
            return _printing(client, Reply("", {"livectx_probe": token}))
        environment = dict(variable.partition("=")[::2] for variable in variables.split("\0"))
        # The request may have waited, as for a daemon that was suspended.
        began_at = time.time() - max(0, started - (until - DEADLINE_SECONDS))
        try:
            if (event := CLIENTS[client].conversation.event(payload, environment)) is None:
                return HookResponse(_NOTHING_NEW)
            request = HookRequest(CLIENTS[client], event, environment, started, until - _MARGIN_SECONDS, began_at)
            return _printing(client, await self._hooks.reply_in_time(request))
        except LateError:
            return HookResponse(_LATE)
        except HookFailedError:
            return HookResponse(_FAILURE)
        except Exception:
            self._hooks.failure()
            return HookResponse(_FAILURE)

    async def confirm(self, offer: str, *, printed: bool) -> HookResponse:
        return HookResponse(204 if await self._keeper.confirm(offer, printed=printed) else 404)

    def routes(self) -> list[Route]:
        async def hook(request: Request) -> Response:
            started = time.monotonic()
            try:
                if int(request.headers.get("content-length", 0)) > MOST_PAYLOAD_BYTES:
                    return Response("The payload is past the limit of 32 MB.", 413)
                body = await request.body()
            except (ValueError, ClientDisconnect):
                return Response(status_code=400)
            status, reply, offer = await self.hook(request.path_params["client"], request.headers, body, started)
            return Response(reply, status, {"livectx-offer": offer} if reply else None, "application/json")

        async def confirm(request: Request) -> Response:
            response = await self.confirm(request.path_params["offer"], printed=request.method == "PUT")
            return Response(status_code=response.status)

        return [
            Route("/v1/hooks/{client}", hook, methods=["POST"]),
            Route("/v1/offers/{offer}", confirm, methods=["PUT", "DELETE"]),
        ]


def _payload(body: bytes) -> Json | None:
    try:
        payload = json.loads(body.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    return payload if isinstance(payload, dict) else None


def _printing(client: str, reply: Reply | None) -> HookResponse:
    if reply is None:
        return HookResponse(_NOTHING_NEW)
    return HookResponse(200, CLIENTS[client].conversation.printed(reply.output).encode(errors="replace"), reply.offer)
