"""One connection to an MQTT broker, which leaves nothing behind in the event loop when it ends."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import aiomqtt
from paho.mqtt.client import Client as PahoClient

from livectx.core.settings.config import MqttConfig

_TIMEOUT_SECONDS = 4
# "Bad user name or password" and "Not authorized". paho gives the codes of MQTT 5 for every version.
_LOGIN_REFUSED_CODES = (0x86, 0x87)


@asynccontextmanager
async def connect(settings: MqttConfig, will: aiomqtt.Will | None) -> AsyncIterator[aiomqtt.Client]:
    url = urlsplit(settings.url or "")
    secure = url.scheme == "mqtts"
    client = aiomqtt.Client(
        url.hostname or "",
        url.port or (8883 if secure else 1883),
        # A broker may refuse an empty id, and must take one of up to 23 letters and digits.
        identifier=f"livectx{os.urandom(8).hex()}",
        username=url.username and unquote(url.username),
        password=url.password and unquote(url.password),
        will=will,
        timeout=_TIMEOUT_SECONDS,
        keepalive=30,
        tls_context=settings.tls_context() if secure else None,
    )
    # aiomqtt has no public way to choose its loop, or to close a connection that was never established.
    loop = _SocketCheckingLoop(client._client)
    client._loop = cast(asyncio.AbstractEventLoop, loop)
    try:
        async with client:
            yield client
    finally:
        loop.close_socket()


def is_refused_login(error: Exception) -> bool:
    return isinstance(error, aiomqtt.MqttCodeError) and error.rc in _LOGIN_REFUSED_CODES


class _SocketCheckingLoop:
    """This is the running event loop, except that it watches a descriptor only while that is the client's socket.

    aiomqtt calls `add_reader` and `add_writer` one turn of the loop after it has read the descriptor's number. By
    then the socket may be closed, and the number may belong to something else. The loop would keep that entry for
    good, and a later socket with the same number could not be served.
    """

    def __init__(self, client: PahoClient) -> None:
        self._loop, self._client = asyncio.get_running_loop(), client
        self._is_closed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)

    def add_reader(self, descriptor: int, callback: Callable[[], None]) -> None:
        if self._is_closed:
            # The thread that connects cannot be cancelled, so it may open a socket that is no longer wanted.
            self.close_socket()
        elif self._is_clients_socket(descriptor):
            self._loop.add_reader(descriptor, callback)

    def add_writer(self, descriptor: int, callback: Callable[[], None]) -> None:
        if self._is_clients_socket(descriptor):
            self._loop.add_writer(descriptor, callback)

    def close_socket(self) -> None:
        self._is_closed = True
        self._client._sock_close()

    def _is_clients_socket(self, descriptor: int) -> bool:
        socket = self._client.socket()
        return socket is not None and socket.fileno() == descriptor
