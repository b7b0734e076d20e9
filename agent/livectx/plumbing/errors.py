"""Errors, which end a command with one sentence and the next step, and problems, which `status` shows."""

from typing import NamedTuple


class LivectxError(Exception):
    """Something could not be done."""

    exit_status = 1


class ConfigError(LivectxError):
    """The configuration or an argument is wrong."""

    exit_status = 2


class NotRunningError(LivectxError):
    """The daemon is needed and is not running."""

    exit_status = 3

    def __init__(self) -> None:
        super().__init__("The daemon is not running; start it with `livectx start`.")


class ExcludedError(LivectxError):
    """The project is one that livectx keeps out of."""

    def __init__(self, project: str) -> None:
        super().__init__(f"{project} is excluded; let it back in with `livectx on`.")


class NewerFormatError(LivectxError):
    """Stored data comes from a later release, and must be left alone."""

    def __init__(self, path: object, found: int, known: int) -> None:
        super().__init__(f"{path} has format {found}, and this livectx reads up to {known}; upgrade livectx.")


class Problem(NamedTuple):
    """Something is wrong with one source or one part of livectx, and the others go on working."""

    source: str
    message: str

    def __str__(self) -> str:
        return f"{self.source}: {self.message}"
