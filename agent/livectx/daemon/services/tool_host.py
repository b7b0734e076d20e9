"""Starting the process that runs every session's MCP tools.

It is a child, so that a model's SQL cannot hold up a hook, and so that its memory is given back when it is idle.
"""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import suppress

from loguru import logger

from livectx.core.services import Service
from livectx.core.settings.config import Config
from livectx.plumbing.home import Home

_FINISHING_SECONDS = 2
_PAUSE_AFTER_FAILURE_SECONDS = 1


class ToolHost(Service):
    """Listens on the tools' socket, and starts a host when a call waits there. The daemon never reads a call."""

    name = "tools"

    def __init__(self, home: Home) -> None:
        self._home = home
        self._listener: socket.socket | None = None
        self._host: subprocess.Popen[bytes] | None = None

    async def configure(self, config: Config) -> None:
        self._listener = self._listener or self._home.listen(self._home.tools_socket)

    async def run(self) -> None:
        while listener := self._listener:
            await _readable(listener)
            # Each side learns of the other's end, even by SIGKILL, when this closes.
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    self._host = self._start(listener.fileno(), theirs.fileno())
                await _readable(ours)
            if status := await asyncio.to_thread(self._host.wait):
                logger.warning("The process for the MCP tools ended with status {}", status)
                await asyncio.sleep(_PAUSE_AFTER_FAILURE_SECONDS)

    async def stop(self) -> None:
        if self._listener:
            self._listener.close()
            self._home.tools_socket.unlink(missing_ok=True)
        # One with a longer call under way ends by itself after that.
        if self._host:
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self._host.wait, _FINISHING_SECONDS)

    def _start(self, listener: int, lifeline: int) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", "livectx.mcp.host", str(self._home.path), str(listener)]
        # Or glibc would keep the large blocks that loading the model, or a heavy statement, has freed.
        environment = {"MALLOC_MMAP_THRESHOLD_": str(1024 * 1024), **os.environ}
        # In a session of its own, Ctrl-C for the daemon does not break off a write.
        return subprocess.Popen(
            command, stdin=lifeline, pass_fds=[listener], cwd=self._home.path, env=environment, start_new_session=True
        )


async def _readable(source: socket.socket) -> None:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(source, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(source)
