"""Opening and closing the dashboard's port."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from loguru import logger
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from livectx.atomic import write_atomically
from livectx.config import Config
from livectx.daemon.http_server import HttpServer
from livectx.errors import LivectxError
from livectx.home import Home
from livectx.problems import Problem
from livectx.services import Service

_MOST_CONNECTIONS = 100


class _Open(NamedTuple):
    port: int
    token: str
    server: HttpServer
    task: asyncio.Task[None]


class _Bounded(H11Protocol):
    """Any user of the machine can connect, and must not use up the file descriptors that hooks need."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._since = self.loop.time()
        if len(self.connections) > _MOST_CONNECTIONS:
            oldest = min((one for one in self.connections if isinstance(one, _Bounded)), key=lambda one: one._since)
            self.connections.discard(oldest)
            oldest.transport.abort()


class Dashboard(Service):
    """Serves the app that `build` makes for a port and a token, while the port is asked for.

    Each opening has its own token, so one that a stale page sends to the port's next owner is worth nothing.
    """

    name = "dashboard"

    def __init__(self, home: Home, build: Callable[[int, str], ASGIApp]) -> None:
        self._problem: Problem | None = None
        self._home, self._build = home, build
        self._open: _Open | None = None
        self._configured: int | None = None
        self._lock = asyncio.Lock()

    def problems(self) -> list[Problem]:
        return [self._problem] if self._problem else []

    async def configure(self, config: Config) -> None:
        port = config.dashboard.port
        if port == self._configured and not self._problem:
            return
        self._configured, self._problem = port, None
        try:
            await (self.open(port) if port else self.stop())
        except LivectxError as error:
            self._problem = Problem("dashboard", str(error))

    async def open(self, port: int | None) -> str:
        """Return the URL. Without a port: the one that is open, or else the configured one, or else any."""
        async with self._lock:
            if self._open is None or (port and port != self._open.port):
                listener = _bound(port or self._configured or 0)
                await self._close()
                self._open, self._problem = await self._serve(listener), None
            # A browser sends no fragment to any server.
            return f"http://127.0.0.1:{self._open.port}/#token={self._open.token}"

    async def stop(self) -> None:
        async with self._lock:
            await self._close()

    async def _serve(self, listener: socket.socket) -> _Open:
        port, token = listener.getsockname()[1], os.urandom(24).hex()
        try:
            await asyncio.to_thread(write_atomically, self._home.dashboard_token, token.encode(), mode=0o600)
        except OSError as error:
            # Only a scraper needs the file, and on a full disk the page matters most.
            logger.warning("{} cannot be written ({})", self._home.dashboard_token, error.strerror)
        server = HttpServer(self._build(port, token), http=_Bounded, backlog=_MOST_CONNECTIONS)
        return _Open(port, token, server, asyncio.create_task(server.serve([listener]), name="dashboard"))

    async def _close(self) -> None:
        if opened := self._open:
            self._open = None
            opened.server.stopping.set()
            for connection in list(opened.server.server_state.connections):
                connection.transport.abort()
            await opened.task
            with suppress(OSError):
                self._home.dashboard_token.unlink()


def _bound(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise LivectxError(f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); name another.") from None
    # asyncio sets this only on sockets of its own making, and without it each reply's body waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
