"""The protocol, as JSON-RPC lines on standard input and output.

Each session has this process, so it imports little. The official library alone takes over 30 MB.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable

from livectx.mcp import prompts
from livectx.mcp.relay import Relay, failure

# Importing `typing` would cost each session half a megabyte.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from livectx.text.json_text import Json

CATALOG = os.path.join(os.path.dirname(__file__), "catalog.json")
"""The descriptions of the tools, which `make docs` writes from `tools.py`."""

_CORE_TOOLS = ("memory_note", "memory_handoff", "memory_search", "memory_whereami", "propose_rule")
# The instructions and the core tools' descriptions go into every request of some clients, so they are short.
_INSTRUCTIONS = (
    "Memory shared by the user's assistants. Search it first, note decisions, hand off at the end. No secrets."
)
_ABOUT = {"capabilities": {"prompts": {}, "tools": {}}, "instructions": _INSTRUCTIONS}

# These begin with `initialize`. In the later version, each request names the version and the client in its `_meta`.
_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_VERSION = "2026-07-28"
_META = "io.modelcontextprotocol/"

_NOT_JSON, _INVALID_REQUEST, _NO_SUCH_METHOD, _INVALID_PARAMS, _WRONG_VERSION = -32700, -32600, -32601, -32602, -32022


class _RequestError(Exception):
    def __init__(self, code: int, message: str, **more: object) -> None:
        self.error = {"code": code, "message": message, **more}


def serve(project: str | None, *, core_only: bool) -> None:
    """Serve until standard input ends. `project` is the value of `--project`."""
    server = _Server(Relay(project, _load_host), core_only=core_only)
    for line in filter(bytes.strip, sys.stdin.buffer):
        server.receive(line)


def _load_host(home: str) -> Callable[[Json], Json]:
    from livectx.mcp.host import Host

    return Host(home).answer


def _installed_version() -> str:
    """It is in the name of the package's record. `importlib.metadata` would cost each session megabytes."""
    folders = (folder for folder in sys.path if os.path.isdir(folder) and os.access(folder, os.R_OK))
    names = (name for folder in folders for name in os.listdir(folder))
    records = (name for name in names if name.startswith("livectx-") and name.endswith(".dist-info"))
    return next(records, "unknown").removeprefix("livectx-").removesuffix(".dist-info")


class _Server:
    def __init__(self, relay: Relay, *, core_only: bool) -> None:
        with open(CATALOG, "rb") as file:
            catalog = json.load(file)
        self._relay, self._is_core_only = relay, core_only
        self._identity = {"name": "livectx", "version": _installed_version()}
        self._tools = {tool["name"]: tool for tool in catalog["tools"] if tool["name"] in _CORE_TOOLS or not core_only}
        self._client: Json = {}
        self._awaited: set[int | str] = set()
        self._writing = threading.Lock()

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            self._send(None, _RequestError(_NOT_JSON, "The line is not JSON, or is nested too deeply."))
            return
        fields = _object(message)
        number, method, params = fields.get("id"), fields.get("method"), _object(fields.get("params"))
        if method == "notifications/cancelled" and isinstance(params.get("requestId"), int | str):
            self._awaited.discard(params["requestId"])
        elif isinstance(method, str) and isinstance(number, int | str):
            self._awaited.add(number)
            if method == "tools/call":
                threading.Thread(target=self._respond, args=(number, method, params)).start()
            else:
                self._respond(number, method, params)
        elif "id" in fields or not method:
            self._send(number, _RequestError(_INVALID_REQUEST, "A request is an object with an id and a method."))

    def _respond(self, number: int | str, method: str, params: Json) -> None:
        outcome: Json | _RequestError
        try:
            version = None if method == "initialize" else _object(params.get("_meta")).get(f"{_META}protocolVersion")
            outcome = self._stateless_result(version, method, params) if version else self._result(method, params)
        except _RequestError as error:
            outcome = error
        if number in self._awaited:
            self._awaited.discard(number)
            self._send(number, outcome)

    def _stateless_result(self, version: object, method: str, params: Json) -> Json:
        if version != _STATELESS_VERSION:
            versions = {"supported": [_STATELESS_VERSION], "requested": version}
            raise _RequestError(_WRONG_VERSION, "Unsupported protocol version", data=versions)
        self._client = _object(params["_meta"].get(f"{_META}clientInfo"))
        if method == "server/discover":
            result = _ABOUT | {"supportedVersions": [_STATELESS_VERSION]}
        else:
            result = self._result(method, params)
        caching = {"cacheScope": "private", "ttlMs": 0} if method.endswith(("/list", "/discover")) else {}
        return result | caching | {"resultType": "complete", "_meta": {f"{_META}serverInfo": self._identity}}

    def _result(self, method: str, params: Json) -> Json:
        name, arguments = str(params.get("name")), params.get("arguments") or {}
        if not isinstance(arguments, dict):
            raise _RequestError(_INVALID_PARAMS, "`arguments` must be an object.")
        match method:
            case "initialize":
                self._client, asked = _object(params.get("clientInfo")), params.get("protocolVersion")
                version = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
                return _ABOUT | {"protocolVersion": version, "serverInfo": self._identity}
            case "ping":
                return {}
            case "tools/list":
                return {"tools": list(self._tools.values())}
            case "tools/call":
                return self._call(name, arguments)
            case "prompts/list":
                return {"prompts": prompts.listed()}
            case "prompts/get":
                if name not in prompts.DESCRIPTIONS:
                    raise _RequestError(_INVALID_PARAMS, f"Unknown prompt: {name}")
                return prompts.filled_in(name, arguments.get("question"), core_only=self._is_core_only)
            # Codex lets its model ask every server for these.
            case "resources/list":
                return {"resources": []}
            case "resources/templates/list":
                return {"resourceTemplates": []}
        raise _RequestError(_NO_SUCH_METHOD, "Method not found", data=method)

    def _call(self, name: str, arguments: Json) -> Json:
        if name not in self._tools:
            return failure(f"There is no such tool here; use one of {', '.join(self._tools)}.")
        client = str(self._client.get("name", "")).removesuffix("-mcp-client") or None
        return self._relay.call(name, arguments, client, reads=self._tools[name]["annotations"]["readOnlyHint"])

    def _send(self, number: object, outcome: Json | _RequestError) -> None:
        body = {"error": outcome.error} if isinstance(outcome, _RequestError) else {"result": outcome}
        line = json.dumps({"jsonrpc": "2.0", "id": number, **body}, ensure_ascii=False, separators=(",", ":"))
        with self._writing:
            sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
            sys.stdout.buffer.flush()


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}
