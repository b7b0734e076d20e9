"""The sets of MCP tools that a client can be given, and what each costs."""

from contextlib import suppress
from typing import NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.values import Environment
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.setup import mcp_entries
from livectx.setup.edits import read_if_present
from livectx.setup.hook_entries import SettingsError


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
