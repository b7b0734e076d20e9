"""Talking to the daemon. It speaks HTTP/1.0 itself, since importing `http.client` is a third of a command's time."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO
from urllib.parse import urlencode

from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.plumbing.home import Home


def get(home: Home, route: str, **query: str | None) -> Any:
    given = urlencode({name: value for name, value in query.items() if value is not None}, errors="surrogateescape")
    with _request(home, "GET", f"{route}?{given}", "", 15) as response:
        return json.load(response)


def post(home: Home, route: str, body: object = None) -> Any:
    with _request(home, "POST", route, json.dumps(body), 60) as response:
        return json.loads(response.read() or "null")


def follow_events(home: Home) -> Iterator[dict[str, Any]]:
    with _request(home, "GET", "/v1/events", "", None) as response:
        for line in response:
            if line.startswith(b"data: ") and line.endswith(b"\n"):
                yield json.loads(line.removeprefix(b"data: "))


@contextmanager
def _request(home: Home, method: str, route: str, body: str, timeout: float | None) -> Iterator[BinaryIO]:
    """The reply's body, which ends with the connection."""
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as response:
        connection.settimeout(timeout)
        try:
            with home.socket_address() as address:
                connection.connect(address)
            connection.sendall(f"{method} {route} HTTP/1.0\r\n{headers}\r\n\r\n{body}".encode())
            if not (status := response.readline()[9:12]):
                raise NotRunningError
            while response.readline().strip():
                pass
            if status >= b"500" and status != b"503":
                raise LivectxError(f"The daemon failed; {home.log} says why.")
            if status >= b"400":
                raise LivectxError(json.load(response)["detail"])
            yield response
        except (FileNotFoundError, ConnectionError, json.JSONDecodeError):
            raise NotRunningError from None
        except TimeoutError:
            raise LivectxError("The daemon is not answering; run `livectx stop` and `livectx start`.") from None
