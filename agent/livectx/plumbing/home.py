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


@dataclass(frozen=True)
class Home:
    """The home is the folder named by `LIVECTX_HOME`. `hook.py` cannot import this, and repeats the names it needs."""

    path: Path

    @classmethod
    def default(cls) -> Self:
        return cls(Path.home() / ".livectx")

    @classmethod
    def from_environment(cls) -> Self:
        named = os.environ.get("LIVECTX_HOME")
        return cls(Path(os.path.abspath(os.path.expanduser(named)))) if named else cls.default()

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def rules(self) -> Path:
        return self.path / "rules"

    @property
    def repositories(self) -> Path:
        """The user's own rules for single repositories, in a folder for each."""
        return self.path / "repositories"

    @property
    def socket(self) -> Path:
        return self.path / "livectx.sock"

    @property
    def tools_socket(self) -> Path:
        """Where each session's `livectx mcp` sends its calls. `mcp/relay.py` repeats the name."""
        return self.path / "mcp.sock"

    @property
    def launcher(self) -> Path:
        return self.path / "bin" / "hook"

    @property
    def program(self) -> Path:
        """The launcher of the MCP server."""
        return self.path / "bin" / "livectx"

    @property
    def bytecode(self) -> Path:
        """The hook program, compiled."""
        return self.path / "bin" / "bytecode"

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def lock(self) -> Path:
        return self.data / "daemon.lock"

    @property
    def log(self) -> Path:
        return self.data / "logs" / "livectx.log"

    @property
    def start_errors(self) -> Path:
        """What a daemon in the background printed before its log was open."""
        return self.data / "start-errors.log"

    @property
    def state(self) -> Path:
        return self.data / "state.db"

    @property
    def memory(self) -> Path:
        return self.data / "memory.db"

    @property
    def backup(self) -> Path:
        """For each backup, the database of public rows."""
        return self.data / "backup"

    @property
    def followed(self) -> Path:
        return self.data / "followed"

    @property
    def chats(self) -> Path:
        return self.data / "chats.db"

    @property
    def snapshot(self) -> Path:
        """The rules last read from Qdrant."""
        return self.data / "qdrant-rules.json"

    @property
    def off(self) -> Path:
        """The folders that `livectx off` excluded."""
        return self.data / "off.json"

    @property
    def node(self) -> Path:
        """The default node name, where the host name changes with the network."""
        return self.data / "node.json"

    @property
    def proposals(self) -> Path:
        """The rules that assistants have proposed."""
        return self.data / "proposals.json"

    @property
    def passing(self) -> Path:
        """The passing instructions of `livectx tell`."""
        return self.data / "passing.json"

    @property
    def remember_lock(self) -> Path:
        """Held while a correction is added to any rule file."""
        return self.data / "remember.lock"

    @property
    def installed(self) -> Path:
        """What `livectx uninstall` needs to leave each settings file as it was."""
        return self.data / "installed.json"

    @property
    def dashboard_token(self) -> Path:
        return self.data / "dashboard-token"

    @property
    def told(self) -> Path:
        """Where the hook notes the sessions whose user has been told that the daemon is down or late."""
        return self.data / "told"

    @property
    def printed(self) -> Path:
        """Where the hook confirms a delivery when the daemon cannot hear it."""
        return self.data / "printed"

    @property
    def prompted(self) -> Path:
        """Where the hook notes the sessions that have had their first prompt while no daemon ran."""
        return self.data / "prompted"

    @property
    def unguarded(self) -> Path:
        """Where the sessions are noted that had no guard to enforce while no daemon ran."""
        return self.data / "unguarded"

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
