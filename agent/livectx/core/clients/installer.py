"""The part of a client that `install`, `uninstall` and `doctor` use."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files as package_files
from pathlib import Path
from typing import ClassVar

from livectx.core.clients.values import Environment, Json


@dataclass(frozen=True)
class McpPlace:
    """Where a client registers an MCP server, and what livectx's entry there is."""

    path: Path
    entry: Json
    section: str = "mcpServers"
    comments: bool = False


@dataclass(frozen=True)
class InstalledEntry:
    """One of livectx's hooks in a client's settings."""

    event: str
    position: tuple[int, ...]
    """Its number in the event's list, and then its number in its group, if the client has groups."""
    content: Json
    """In the form of `hook_entries`, and so without any other hook of its group."""


class Installer(ABC):
    """Says where a client keeps its settings, its hooks and its MCP servers, and what livectx's entries there are."""

    program: ClassVar[str]
    """The command by which it is found on `PATH`."""
    hook_file_name: ClassVar[str]
    """The file in its settings folder that holds its hooks, or its plugin."""
    plugin_name: ClassVar[str] = ""
    """For a client without hooks: the JavaScript file in this package that is its plugin."""
    allows_comments: ClassVar[bool] = False
    """Whether it reads a settings file that has comments."""
    preamble: ClassVar[tuple[tuple[str, int], ...]] = ()
    """The keys that its hook file must have."""
    advice: ClassVar[str] = ""
    """What is left for the user to do after installing."""
    command_suffix: ClassVar[str] = ""
    """Words after its name in the hook's command. Nothing reads them, but a released command cannot change."""

    @abstractmethod
    def settings_folder(self, environment: Environment) -> str: ...

    @abstractmethod
    def mcp_place(self, environment: Environment, program: str) -> McpPlace: ...

    def hook_file(self, environment: Environment) -> Path:
        return Path(self.settings_folder(environment), self.hook_file_name)

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        """The entry to add for each event."""
        return {}

    def plugin(self, command: str) -> str:
        """The whole of the hook file, for a client that takes no entries."""
        if not self.plugin_name:
            return ""
        template = package_files(__package__).joinpath(self.plugin_name).read_text(encoding="utf-8")
        return template.replace('"@COMMAND@"', json.dumps(command))

    def permission_to_grant(self, settings: Json) -> str | None:
        """What the user can do so that it stops asking before each MCP call, unless its hook file has that."""
        return None

    def disabling_setting(self, settings: Json) -> str | None:
        """The setting in its hook file that turns every hook off, if one does."""
        return "disableAllHooks" if settings.get("disableAllHooks") is True else None

    def other_blocking_settings(self, projects: Iterable[str]) -> Mapping[Path, Sequence[str]]:
        """The keys in other files, of those projects or of an organisation, that stop the user's hooks if true."""
        return {}

    def awaits_user(self, environment: Environment, entries: Sequence[InstalledEntry]) -> bool:
        """Whether it skips any of those entries until the user has followed the `advice`."""
        return False
