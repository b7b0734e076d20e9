"""What a tool call does, in terms that are the same for every client."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from livectx.clients.events import Edit


class Result(Enum):
    """What has come of a tool call."""

    NOT_RUN_YET = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    UNKNOWN = auto()
    """It was started, and its status is not known, as for a command in the background."""


class Action(NamedTuple):
    """An action is a tool call that runs a shell script, or one that changes files."""

    result: Result
    script: str = ""
    folder: str = ""
    """The absolute, real path of the folder in which the script starts."""
    edits: tuple[Edit, ...] = ()
    """A file that is deleted, or moved away, has an edit that makes its whole text empty."""


def running(script: str, folder: str, result: Result) -> tuple[Action, ...]:
    """Return the action of a shell tool, or none if it was given no script."""
    return (Action(result, script, folder),) if script else ()


def editing(edits: Iterable[Edit], result: Result) -> tuple[Action, ...]:
    """Return the action of a file tool, or none if it failed or changes nothing."""
    made = () if result is Result.FAILED else tuple(edits)
    return (Action(result, edits=made),) if made else ()
