"""The process that runs every session's tools. The daemon starts it for the first call, and hands it the socket."""

import json
import os
import select
import signal
import socket
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from livectx.core.git import work_tree
from livectx.mcp.relay import GREETING, failure, view_of
from livectx.mcp.tools import TOOLS, Caller
from livectx.memory.workspace import Stores, Workspace
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.text.json_text import Json

_IDLE_SECONDS = 30 * 60
_REQUEST_SECONDS = 30
_MOST_CALLS_AT_ONCE = 256
_MOST_SESSIONS = 1000


class Host:
    """Sessions share the memory's connections and the model. Each has a workspace of its own."""

    def __init__(self, home: str) -> None:
        self._stores = Stores(Home(Path(home)))
        self._workspaces: dict[tuple[str, str], Workspace] = {}
        self._lock = threading.Lock()

    def answer(self, request: Json) -> Json:
        """Make a call, and return its result as MCP has it."""
        try:
            if not (tool := TOOLS.get(request["tool"])):
                return failure("livectx has been upgraded, and no longer has this tool.")
            arguments = tool.arguments.checked(request["arguments"])
            workspace = self._workspace(request["session"])
            workspace.refuse_if_excluded()
            result = tool.function(Caller(workspace, request["client"]), **arguments)
            workspace.embed_in_background(at_once=not tool.reads)
            # SQL can put bytes and infinities anywhere, and JSON has neither.
            result = json.loads(json.dumps(result, default=repr), parse_constant=str)
        except LivectxError as error:
            return failure(str(error))
        except OSError as error:
            return failure(f"A file could not be used ({error}); tell the user.")
        except MemoryError:
            return failure("livectx is short of memory just now; try again.")
        except Exception as error:
            traceback.print_exc()
            return failure(f"The tool failed ({type(error).__name__}); tell the user.")
        text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
        return {"content": [{"type": "text", "text": text}], "structuredContent": result, "isError": False}

    def serve(self, connection: socket.socket) -> None:
        """Answer one call of a relay. `null` tells it to make the call itself."""
        with suppress(OSError, ValueError), connection, connection.makefile("rb") as requests:
            connection.settimeout(_REQUEST_SECONDS)
            connection.sendall(GREETING)
            request = json.loads(requests.readline())
            result = self.answer(request) if request["view"] == view_of(request["session"]["folder"]) else None
            connection.sendall(json.dumps(result).encode() + b"\n")

    def _workspace(self, session: Json) -> Workspace:
        if workspace := self._workspaces.get(key := (session["id"], session["folder"])):
            workspace.read_config_again()
            return workspace
        folder = _project_folder(session["project"], session["folder"])
        workspace = Workspace(self._stores, folder, session["environment"])
        with self._lock:
            self._workspaces[key] = workspace
            if len(self._workspaces) > _MOST_SESSIONS:
                del self._workspaces[next(iter(self._workspaces))]
        return workspace


def _project_folder(given: str | None, started_in: str) -> str:
    """`given` is the value of `--project`, which a client may have left empty or with its variable unexpanded.

    A client that needs that option may start the server anywhere, so where it started counts only in a repository.
    """
    if given is None:
        return started_in
    if os.path.isabs(folder := os.path.expanduser(given)) and os.path.isdir(folder):
        return os.path.realpath(folder)
    if work_tree(started_in) not in (None, os.path.realpath(os.path.expanduser("~"))):
        return started_in
    raise LivectxError(
        f"livectx cannot tell which project this is, since `--project` is {given!r} and not a folder's absolute path. "
        "The user can open a folder in the editor, and restart the MCP server."
    )


def _run(home: str, listener: socket.socket) -> None:
    """Serve until it is idle, terminated, or the daemon's end closes standard input. Calls under way are finished."""
    host = Host(home)
    listener.setblocking(False)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ThreadPoolExecutor(_MOST_CALLS_AT_ONCE) as pool, listener:
        while select.select([listener, sys.stdin], [], [], _IDLE_SECONDS)[0] == [listener]:
            with suppress(BlockingIOError, ConnectionError):
                pool.submit(host.serve, listener.accept()[0])


if __name__ == "__main__":
    _run(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
