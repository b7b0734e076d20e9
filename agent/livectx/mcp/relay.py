"""Passing a session's calls to the host, or making them in this process if no host can.

Each call has a connection of its own, so a restart of the daemon leaves nothing to restore. The host greets, the relay
sends a line of JSON, and the host answers with one and hangs up. Until the greeting, no call has been made.
"""

from __future__ import annotations

import _socket
import json
import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress

# Importing `typing` would cost each session half a megabyte, and `socket` nearly as much.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from livectx.text.json_text import Json

# A relay outlives an upgrade, so a release that changes the form of a request must change this too.
GREETING = b"livectx tools 1\n"
_GREETING_SECONDS = 5
# Longer than any tool waits for a lock or a source.
_ANSWER_SECONDS = 180
_LONGEST_SOCKET_PATH = 100


def failure(sentence: str) -> Json:
    return {"content": [{"type": "text", "text": sentence}], "isError": True}


def view_of(folder: str) -> list[object]:
    """What a process means by `~` and by a folder's path. In a container, or with another HOME, that differs."""
    with suppress(OSError):
        return [os.path.expanduser("~"), os.stat(folder).st_ino, os.access(folder, os.R_OK)]
    return [os.path.expanduser("~")]


class Relay:
    """It may be called on several threads at once."""

    def __init__(self, project: str | None, load_host: Callable[[str], Callable[[Json], Json]]) -> None:
        # `Home` finds the same folder, but importing it would make this process half as large again.
        self._home = os.path.abspath(os.path.expanduser(os.environ.get("LIVECTX_HOME") or "~/.livectx"))
        self._folder = os.getcwd()
        self._session = {"id": os.urandom(16).hex(), "project": project, "environment": dict(os.environ)}
        self._load_host = load_host
        self._answer_here: Callable[[Json], Json] | None = None
        self._loading = threading.Lock()

    def call(self, tool: str, arguments: Json, client: str | None, *, reads: bool) -> Json:
        # The folder may have been renamed. This process leaves it only for the home, to reach the socket.
        with suppress(OSError):
            if not os.path.samefile(folder := os.getcwd(), self._home):
                self._folder = folder
        session = self._session | {"folder": self._folder}
        request = {"session": session, "client": client, "tool": tool, "arguments": arguments}
        try:
            result = self._ask_host(request | {"view": view_of(self._folder)})
        except (OSError, ValueError):
            if not reads:
                return failure("livectx did not answer. Check whether this was stored before you repeat it.")
            result = None
        if result:
            return result
        with self._loading:
            self._answer_here = self._answer_here or self._load_host(self._home)
        return self._answer_here(request)

    def _ask_host(self, request: Json) -> Json | None:
        """None if the call was not made. After an exception, it may have been."""
        with closing(_socket.socket(_socket.AF_UNIX)) as connection:
            connection.settimeout(_GREETING_SECONDS)
            try:
                connection.connect(self._address())
                if connection.recv(len(GREETING)) != GREETING:
                    return None
                connection.settimeout(_ANSWER_SECONDS)
                connection.sendall(json.dumps(request).encode() + b"\n")
            except OSError:
                return None
            result: Json | None = json.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
            return result

    def _address(self) -> str:
        path = os.path.join(self._home, "mcp.sock")
        if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
            return path
        os.chdir(self._home)
        return os.path.basename(path)
