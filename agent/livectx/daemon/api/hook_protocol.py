"""A short way through for the requests of `livectx-hook`, since HTTP's usual layers would be a third of their cost.

It takes only a request that is exactly as the hook program writes it, and that came in one piece. Every other
request, also a hook's with a large payload, goes to uvicorn and the routes.
"""

import asyncio
import re
import time
from collections.abc import Awaitable
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from livectx.daemon.api.hooks import HookApi, HookResponse

_REQUEST = re.compile(
    rb"(?:POST /v1/hooks/(?P<client>[\w-]+)|PUT /v1/offers/(?P<offer>\w+)) HTTP/1\.0\r\n"
    rb"(?:Livectx-Until: (?P<until>[\d.]+)\r\nLivectx-Environment: (?P<environment>\w*)\r\n)?"
    rb"Content-Length: (?P<length>\d{1,9})\r\n\r\n"
)
_RESPONSE = b"HTTP/1.0 %d \r\nlivectx-offer: %b\r\ncontent-length: %d\r\n\r\n%b"


class HookProtocol(asyncio.Protocol):
    """Serves one connection. uvicorn makes it in place of its own protocol, and with the same arguments."""

    def __init__(self, api: HookApi, **for_uvicorn: Any) -> None:
        self._api, self._for_uvicorn, self._server = api, for_uvicorn, for_uvicorn["server_state"]
        self._is_answering = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._server.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._server.connections.discard(self)

    def shutdown(self) -> None:
        """uvicorn calls this as it stops, and then waits a while for the connection to end. A hook's soon does."""

    def data_received(self, data: bytes) -> None:
        if self._is_answering:
            return
        request = _REQUEST.match(data)
        if request is None or len(data) - request.end() != int(request["length"]):
            self._hand_to_uvicorn(data)
        elif request["offer"]:
            self._answer_with(self._api.confirm(request["offer"].decode(), printed=True))
        else:
            given = {"livectx-until": request["until"], "livectx-environment": request["environment"]}
            headers = {name: value.decode() for name, value in given.items() if value}
            body = data[request.end() :]
            self._answer_with(self._api.hook(request["client"].decode(), headers, body, time.monotonic()))

    def _answer_with(self, answering: Awaitable[HookResponse]) -> None:
        async def answer() -> None:
            try:
                status, body, offer = await answering
                self._transport.write(_RESPONSE % (status, offer.encode(), len(body), body))
            finally:
                self._transport.close()

        self._is_answering, task = True, asyncio.create_task(answer())
        self._server.tasks.add(task)
        task.add_done_callback(self._server.tasks.discard)

    def _hand_to_uvicorn(self, data: bytes) -> None:
        self._server.connections.discard(self)
        # With httptools, which uvicorn would take if it is there, even HTTP/1.0 gets chunked replies.
        protocol = H11Protocol(**self._for_uvicorn)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(data)
