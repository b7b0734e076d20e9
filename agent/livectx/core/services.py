"""What every long-lived part of the daemon looks like from outside."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from livectx.core.settings.config import Config
from livectx.plumbing.errors import Problem


class Health(NamedTuple):
    """One row of the dashboard's table of sources and stores."""

    name: str
    up: bool | None
    """None if it is not in use."""
    state: str
    detail: str
    checked: str | None = None
    """When it was last asked, if it is asked only now and then."""


class Listeners(list[Callable[[], None]]):
    """Those who want to know when something has changed. One may take itself off the list when it is told."""

    def tell(self) -> None:
        for listener in list(self):
            listener()


@runtime_checkable
class Service(Protocol):
    """A part of the daemon that is configured, runs, stops and has problems.

    It is handed what it needs, and never the daemon. Every method is called on the event loop, and has a default
    that does nothing.
    """

    name: str

    async def configure(self, config: Config) -> None:
        """Take up the settings. This is called before `run`, and again whenever they are read anew."""
        return

    async def run(self) -> None:
        """Do the work in the background until cancelled. After a failure it is called again."""
        return

    async def stop(self) -> None:
        """Let go of what is held. `run` has been cancelled by then."""
        return

    def look_again(self) -> None:
        """The machine has slept or its clock has jumped, so anything may have changed."""
        return

    def problems(self) -> Sequence[Problem]:
        return ()

    def health(self) -> Sequence[Health]:
        return ()

    def status(self) -> Mapping[str, Any]:
        """Return its own keys of the report that `status` gives."""
        return {}


def health_of(name: str, fault: object, detail: str, *, well: str = "ok", unwell: str = "failing") -> Health:
    return Health(name, not fault, unwell if fault else well, detail)
