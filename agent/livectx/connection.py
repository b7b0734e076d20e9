"""Talking to the daemon. `http.client` starts several times faster than any HTTP library."""

import http.client
import json
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlencode

from livectx.errors import LivectxError, NotRunningError
from livectx.home import Home


class NotFoundError(LivectxError):
    """The daemon has no such thing."""


def get(home: Home, route: str, **query: str | None) -> Any:
    given = urlencode({name: value for name, value in query.items() if value is not None}, errors="surrogateescape")
    with _request(home, "GET", f"{route}?{given}", None, 15) as response:
        return json.load(response)


def post(home: Home, route: str, body: object = None) -> Any:
    with _request(home, "POST", route, json.dumps(body), 60) as response:
        return json.loads(response.read() or "null")


def follow_events(home: Home) -> Iterator[dict[str, Any]]:
    with _request(home, "GET", "/v1/events", None, None) as response:
        for line in response:
            if line.startswith(b"data: "):
                yield json.loads(line.removeprefix(b"data: "))


@contextmanager
def _request(
    home: Home, method: str, route: str, body: str | None, timeout: float | None
) -> Iterator[http.client.HTTPResponse]:
    with closing(http.client.HTTPConnection("livectx")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(timeout)
        try:
            with home.socket_address() as address:
                connection.sock.connect(address)
            connection.request(method, route, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            if response.status >= 500:
                raise LivectxError(f"The daemon failed; {home.log} says why.")
            if response.status >= 400:
                raise (NotFoundError if response.status == 404 else LivectxError)(json.load(response)["detail"])
            yield response
        except (FileNotFoundError, ConnectionError, http.client.HTTPException):
            raise NotRunningError from None
        except TimeoutError:
            raise LivectxError("The daemon is not answering; run `livectx stop` and `livectx start`.") from None
