"""What a tool call does, in terms that are the same for every client. `tools.py` makes these values."""

from enum import Enum, auto
from typing import Any, NamedTuple

from livectx.core.clients.values import Json
from livectx.text.shell.invocations import Invocation
from livectx.text.shell.script import Command


class ToolCall(NamedTuple):
    """One call as its client reports it: the client's name for the tool, and its arguments."""

    name: str
    given: Json
    id: str = ""
    response: Any = None
    """What came of it, in the client's own shape, once it has run."""

    @property
    def response_fields(self) -> Json:
        return self.response if isinstance(self.response, dict) else {}


class Result(Enum):
    """What has come of a tool call."""

    NOT_RUN_YET = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    UNKNOWN = auto()
    """It has ended, and the client does not say how."""
    RUNNING = auto()
    """It goes on in the background."""


class Edit(NamedTuple):
    """One replacement of text in a file. Deleting the file, or moving it away, makes its whole text empty."""

    path: str
    old: str | None
    """The text that it replaces, or None for the whole file."""
    new: str


class Run(NamedTuple):
    """One command of a call's script."""

    position: int
    command: Command
    invocations: tuple[Invocation, ...]
    folder: str | None
    """The real path of the shell's folder. None if only running the script could tell."""
    works_in: str | None
    """That folder, or the one which a flag such as git's `-C` names."""


class FileUse(NamedTuple):
    """All that a call, or one of its commands, does to one file or folder."""

    path: str
    real_path: str
    """A change to a link is a change to its target."""
    known_part: str
    """The start of the path that may be stored and repeated. The target of a redirection may be any word."""
    edits: tuple[Edit, ...] = ()
    """There are none if the new text is not known."""
    position: int | None = None
    """That of the command, if it is one's."""
    is_excluded: bool = False


class Action(NamedTuple):
    """What one tool call runs, reads and changes."""

    tool: str
    result: Result
    script: str = ""
    runs: tuple[Run, ...] = ()
    """A script that does not parse runs nothing."""
    reads: tuple[FileUse, ...] = ()
    changes: tuple[FileUse, ...] = ()
    may_change: tuple[FileUse, ...] = ()
    """The paths that an inline script names. Only the disk can tell afterwards whether it changed them."""
    mcp_names: tuple[str, ...] = ()
    """For an MCP tool, `SERVER/NAME`. There are several if it is unclear where the server's name ends."""
    output: str = ""
    """The end of what a command has printed."""
    call_id: str = ""
    job: str = ""
    """The client's id for a command in the background, at its start and at its end."""

    @property
    def edits(self) -> list[Edit]:
        return [edit for change in self.changes for edit in change.edits]
