"""The livectx home folder: where each thing in it lives."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import socket as Socket
from typing import Any, Self

from livectx.plumbing import system
from livectx.plumbing.errors import LivectxError, NewerFormatError

_LONGEST_SOCKET_PATH = 100
_OFF_FORMAT = 1
_NODE_FORMAT = 1


class _InHome:
    """An attribute of `Home` whose value is this relative path in that home."""

    def __init__(self, relative: str) -> None:
        self._relative = relative

    def __get__(self, home: "Home", owner: object) -> Path:
        return home.path / self._relative


@dataclass(frozen=True)
class Home:
    """The home is the folder named by `LIVECTX_HOME`. `hook.py` cannot import this, and repeats the names it needs."""

    path: Path

    config = _InHome("config.yaml")
    rules = _InHome("rules")
    repositories = _InHome("repositories")
    """The user's own rules for single repositories, in a folder for each."""
    repository_links = _InHome("data/repository-links")
    """A link to each of those folders, by which a repository that has been moved still finds its own."""
    socket = _InHome("livectx.sock")
    tools_socket = _InHome("mcp.sock")
    """Where each session's `livectx mcp` sends its calls. `mcp/relay.py` repeats the name."""
    launcher = _InHome("bin/hook")
    program = _InHome("bin/livectx")
    """The launcher of the MCP server."""
    bytecode = _InHome("bin/bytecode")
    """The hook program, compiled."""
    data = _InHome("data")
    lock = _InHome("data/daemon.lock")
    log = _InHome("data/logs/livectx.log")
    start_errors = _InHome("data/start-errors.log")
    """What a daemon in the background printed before its log was open."""
    state = _InHome("data/state.db")
    memory = _InHome("data/memory.db")
    backup = _InHome("data/backup")
    """For each backup, the database of public rows."""
    followed = _InHome("data/followed")
    chats = _InHome("data/chats.db")
    snapshot = _InHome("data/qdrant-rules.json")
    """The rules last read from Qdrant."""
    off = _InHome("data/off.json")
    """The folders that `livectx off` excluded."""
    node = _InHome("data/node.json")
    """The default node name, where the host name changes with the network."""
    proposals = _InHome("data/proposals.json")
    """The rules that assistants have proposed."""
    passing = _InHome("data/passing.json")
    """The passing instructions of `livectx tell`."""
    remember_lock = _InHome("data/remember.lock")
    """Held while a correction is added to any rule file."""
    settings_lock = _InHome("data/settings.lock")
    """Held while a command changes `config.yaml` or the folders that are off."""
    installed = _InHome("data/installed.json")
    """What `livectx uninstall` needs to leave each settings file as it was."""
    dashboard_token = _InHome("data/dashboard-token")
    told = _InHome("data/told")
    """Where the hook notes the sessions whose user has been told that the daemon is down or late."""
    printed = _InHome("data/printed")
    """Where the hook confirms a delivery when the daemon cannot hear it."""
    prompted = _InHome("data/prompted")
    """Where the hook notes the sessions that have had their first prompt while no daemon ran."""
    unguarded = _InHome("data/unguarded")
    """Where the sessions are noted that had no guard to enforce while no daemon ran."""

    @classmethod
    def default(cls) -> Self:
        return cls(Path.home() / ".livectx")

    @classmethod
    def from_environment(cls) -> Self:
        named = os.environ.get("LIVECTX_HOME")
        return cls(Path(os.path.abspath(os.path.expanduser(named)))) if named else cls.default()

    def create(self) -> None:
        for folder in (self.path, self.data):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def socket_address(self, path: Path | None = None) -> Iterator[str]:
        """A socket's address, by default the daemon's. One that is too long is made relative, by entering the home."""
        path = path or self.socket
        if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
            yield str(path)
        else:
            with chdir(self.path):
                yield path.name

    def listen(self, path: Path) -> Socket:
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        with self.socket_address(path) as address:
            listener.bind(address)
        # Nobody can connect before `listen`.
        path.chmod(0o600)
        listener.listen(socket.SOMAXCONN)
        return listener

    def folders_off(self) -> frozenset[str]:
        try:
            return frozenset(read_versioned(self.off, _OFF_FORMAT)["folders"])
        except FileNotFoundError:
            return frozenset()
        except (ValueError, KeyError, TypeError) as error:
            raise LivectxError(f"{self.off} is damaged; delete it and run `livectx off` again.") from error

    def set_folders_off(self, folders: frozenset[str]) -> None:
        self.create()
        write_versioned(self.off, _OFF_FORMAT, {"folders": sorted(folders)})

    def kept_node_name(self) -> str | None:
        """A home that was copied from another machine has none, since two nodes must not share a name."""
        if not system.host_name_follows_network():
            return None
        try:
            kept = read_versioned(self.node, _NODE_FORMAT)
            return str(kept["node"]) if kept["machine"] == system.machine_id() else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def keep_node_name(self) -> None:
        """Make today's host name the default node name for good, unless there is one already."""
        if system.host_name_follows_network() and not self.kept_node_name():
            write_versioned(self.node, _NODE_FORMAT, {"node": socket.gethostname(), "machine": system.machine_id()})


def read_versioned(path: Path, known: int) -> dict[str, Any]:
    """A JSON file of livectx's own, unless its format is newer than `known`."""
    content: dict[str, Any] = json.loads(path.read_bytes())
    if content["format"] > known:
        raise NewerFormatError(path, content["format"], known)
    return content


def write_versioned(path: Path, version: int, content: dict[str, Any]) -> None:
    # Most commands write nothing, and start sooner without this module.
    from livectx.plumbing.atomic import write_atomically

    write_atomically(path, json.dumps({"format": version, **content}).encode(), mode=0o600)
