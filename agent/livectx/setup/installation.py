"""What is installed, as `status`, `doctor` and each session's user are told of it.

An `environment` is that of a user's shell or client, and decides where the clients keep their settings.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.client import Client
from livectx.core.clients.values import Environment, Json
from livectx.core.sources.disk import look
from livectx.plumbing.errors import LivectxError, Problem
from livectx.plumbing.home import Home
from livectx.setup import hooks, mcp_entries
from livectx.setup.edits import read_if_present
from livectx.setup.hook_entries import SettingsError

OUTDATED = Problem("installation", "is outdated, so some guards may not hold; run `livectx install`")

_Variables = tuple[tuple[str, str], ...]


def is_outdated(home: Home, environment: Environment) -> bool:
    """Whether a client has livectx's hooks, and `install` would change them or a launcher."""
    if not (installed := _those(hooks.is_installed, CLIENTS.values(), environment)):
        return False
    try:
        differs = any(read_if_present(path) != text for path, text in hooks.launchers(home).items())
    except (LivectxError, OSError):
        differs = True
    return differs or bool(_those(hooks.is_outdated, installed, environment))


def session_alerts(home: Home, environment: Environment, asked: float) -> list[str]:
    is_old = _installation(home, tuple(environment.items())).is_outdated(asked)
    return [f"the installation {OUTDATED.message}"] if is_old else []


def with_client_settings(report: Json, home: Home, environment: Environment) -> Json:
    """Add to the daemon's `status` what comes from the clients' settings."""
    problems = [str(one) for one in client_problems(home, environment)]
    sets = installed_sets(home, environment)
    tools = [
        {"tools": name, "clients": clients, "tokens": cost.tokens} | cost._asdict()
        for name, cost in COSTS.items()
        if (clients := [client for client in sets if sets[client] == name])
    ]
    return report | {"problems": [*report["problems"], *problems], "client_problems": problems, "mcp_tools": tools}


def client_problems(home: Home, environment: Environment) -> list[Problem]:
    outdated = [OUTDATED] if is_outdated(home, environment) else []
    return [*outdated, *(untrusted(CLIENTS[name]) for name in hooked_clients(environment)[1])]


def hooked_clients(environment: Environment) -> tuple[list[str], list[str]]:
    """Return the names of the clients that have livectx's hooks, and of those among them that do not trust them yet."""
    installed = _those(hooks.is_installed, CLIENTS.values(), environment)
    return [one.name for one in installed], [one.name for one in _those(hooks.awaits_trust, installed, environment)]


def untrusted(client: Client) -> Problem:
    return Problem(client.name, f"has not been told to trust the hooks; {client.installer.advice}")


def _those(
    test: Callable[[Client, Environment], bool], clients: Iterable[Client], environment: Environment
) -> list[Client]:
    """`doctor` is the one to report a file that is broken."""
    found = []
    for client in clients:
        with suppress(SettingsError, LivectxError, OSError):
            found += [client] if test(client, environment) else []
    return found


class _Installation:
    """Every hook asks, so hooks that come together share one look, and the files are read only when one has changed."""

    def __init__(self, home: Home, variables: _Variables) -> None:
        self._home, self._environment = home, dict(variables)
        paths = (client.installer.hook_file(self._environment) for client in CLIENTS.values())
        self._paths = list(map(str, (home.launcher, home.program, *paths)))
        self._last: tuple[float, object, bool] = (0.0, None, False)

    def is_outdated(self, asked: float) -> bool:
        looked_at, known, is_old = self._last
        if looked_at < asked:
            now, signatures = time.monotonic(), list(map(look, self._paths))
            is_old = is_old if signatures == known else is_outdated(self._home, self._environment)
            self._last = now, signatures, is_old
        return is_old


_installation = lru_cache(64)(_Installation)


class Cost(NamedTuple):
    """This is the size of the names, descriptions and arguments of a set of tools."""

    tool_count: int
    bytes: int

    @property
    def tokens(self) -> int:
        """A rough figure, at four bytes for each token."""
        return round(self.bytes // 4, -1)


# Starting the server to measure these would take a second, so they are written down, and a test measures them.
COSTS = {"core": Cost(5, 2350), "all": Cost(17, 6560)}


def installed_sets(home: Home, environment: Environment) -> dict[str, str]:
    """The set of each client that has livectx's own entry. `doctor` is the one to report a file that is broken."""
    found = {}
    for client in CLIENTS.values():
        place = client.installer.mcp_place(environment, str(home.program))
        with suppress(SettingsError, LivectxError, OSError):
            if entry := mcp_entries.own_entry(read_if_present(place.path) or "", place):
                found[client.name] = mcp_entries.tools_of(entry)
    return found
