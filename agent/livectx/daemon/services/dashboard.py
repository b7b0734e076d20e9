"""Opening and closing the dashboard's port."""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from loguru import logger
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from livectx.core.services import Service
from livectx.core.settings.config import Config
from livectx.daemon.http_server import HttpServer
from livectx.plumbing.atomic import write_atomically
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.plumbing.retries import Backoff, Outage

_MOST_CONNECTIONS = 100


class _LimitedProtocol(H11Protocol):
    """This protocol drops the oldest connection when there are too many.

    Any user of the machine can connect, and must not use up the file descriptors that hooks need.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._since = self.loop.time()
        if len(self.connections) > _MOST_CONNECTIONS:
            limited = (one for one in self.connections if isinstance(one, _LimitedProtocol))
            oldest = min(limited, key=lambda one: one._since)
            self.connections.discard(oldest)
            oldest.transport.abort()


class _Server(HttpServer):
    """This is the server of one opening of the port. It tells when it accepts connections."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, http=_LimitedProtocol, backlog=_MOST_CONNECTIONS)
        self.servers = []
        self.accepting: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def main_loop(self) -> None:
        self.accepting.set_result(None)
        await super().main_loop()

    def disconnect_all(self) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class _Opening(NamedTuple):
    """An opening is one period in which the port is open, with its own token and server."""

    port: int
    token: str
    server: _Server
    task: asyncio.Task[None]


class Dashboard(Service):
    """This service serves the app that `build` makes for a port and a token, while the port is asked for.

    Each opening has its own token, so one that a stale page sends to the port's next owner is worth nothing.
    """

    name = "dashboard"

    def __init__(self, home: Home, build: Callable[[int, str], ASGIApp], on_problems: Callable[[], None]) -> None:
        self._home, self._build, self._on_problems = home, build, on_problems
        self._opening: _Opening | None = None
        self._configured_port: int | None = None
        self._lock = asyncio.Lock()
        self._outage, self._failed = Outage(), asyncio.Event()
        self._backoff = Backoff(first=0.5, longest=30)

    def problems(self) -> list[Problem]:
        return [Problem("dashboard", self._outage.reason)] if self._outage.reason else []

    async def configure(self, config: Config) -> None:
        port = config.dashboard.port
        if port == self._configured_port and not self._outage.reason:
            return
        async with self._lock:
            self._configured_port = port
            self._outage.end()
            self._backoff.reset()
            await (self._open_configured_port() if port else self._close())

    async def run(self) -> None:
        """Try the configured port again after each failure."""
        while True:
            await self._failed.wait()
            await asyncio.sleep(self._backoff.next_pause())
            async with self._lock:
                self._failed.clear()
                if self._outage.reason and self._configured_port:
                    await self._open_configured_port()

    async def open(self, port: int | None) -> str:
        """Return the URL once the server accepts connections.

        Without a port, it is the one that is open, or else the configured one, or else any.
        """
        async with self._lock:
            opening = await self._open(port)
            # A browser sends no fragment to any server.
            return f"http://127.0.0.1:{opening.port}/#token={opening.token}"

    async def stop(self) -> None:
        async with self._lock:
            await self._close()
            self._end_outage()

    async def _open_configured_port(self) -> None:
        try:
            await self._open(self._configured_port)
        except LivectxError as error:
            self._note_failure(str(error))

    async def _open(self, port: int | None) -> _Opening:
        opening = before = self._opening
        if opening is None or (port and port != opening.port):
            opening = await self._start(_listen(port or self._configured_port or 0))
        await asyncio.wait([opening.server.accepting, opening.task], return_when=asyncio.FIRST_COMPLETED)
        if opening.task.done():
            raise LivectxError(_server_failed(opening.port))
        if opening is not before:
            self._end_outage()
        return opening

    async def _start(self, listener: socket.socket) -> _Opening:
        port, token = listener.getsockname()[1], os.urandom(24).hex()
        with ExitStack() as on_failure:
            on_failure.enter_context(listener)
            await self._close()
            try:
                server = _Server(self._build(port, token))
            except Exception:
                logger.exception("The dashboard could not be built")
                self._note_failure(_server_failed(port))
                raise LivectxError(_server_failed(port)) from None
            await self._write_token(token)
            on_failure.pop_all()
        task = asyncio.create_task(self._serve(server, listener, port), name="dashboard")
        self._opening = _Opening(port, token, server, task)
        return self._opening

    async def _write_token(self, token: str) -> None:
        try:
            await asyncio.to_thread(write_atomically, self._home.dashboard_token, token.encode(), mode=0o600)
        except OSError as error:
            # Only a scraper needs the file, and on a full disk the page matters most.
            logger.warning("{} cannot be written ({})", self._home.dashboard_token, error.strerror)

    async def _serve(self, server: _Server, listener: socket.socket, port: int) -> None:
        try:
            with logger.catch(message="The dashboard's server failed"):
                await server.serve([listener])
        finally:
            # The event loop must stop watching the listener before that is closed.
            server.disconnect_all()
            listener.close()
            self._opening = None
            with suppress(OSError):
                self._home.dashboard_token.unlink()
            if not server.stopping.is_set():
                self._note_failure(_server_failed(port))

    async def _close(self) -> None:
        if opening := self._opening:
            opening.server.stopping.set()
            opening.server.disconnect_all()
            await asyncio.wait([opening.task])

    def _note_failure(self, reason: str) -> None:
        self._outage.note_failure(reason, time.monotonic())
        self._failed.set()
        self._on_problems()

    def _end_outage(self) -> None:
        self._outage.end()
        self._on_problems()


def _server_failed(port: int) -> str:
    return f"The server on port {port} failed; the log says why."


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise LivectxError(f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); name another.") from None
    # asyncio sets this only on sockets of its own making, and without it each reply's body waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
