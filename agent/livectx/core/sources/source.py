"""What a source of managed rules looks like."""

from collections.abc import Iterable
from typing import Protocol

from livectx.core.rules.model import Rule
from livectx.core.services import Listeners, Service
from livectx.core.sources.scan import Scan


class Source(Service, Protocol):
    """Supplies managed rules, says when they have changed, and as a service says what is wrong.

    A new one is a module with such a class, a line in `registry.py`, and its settings.
    """

    prefix: str
    """What the origins of its rules begin with. It is empty for rules that are files on this machine."""
    listeners: Listeners
    """The source tells them, on the event loop, when its revision or its problems have changed."""

    def revision(self) -> object:
        """Return a value that differs whenever its rules may. Every hook asks for it, so it must be at hand.

        Files that `rules` looks at through the scan need no part in it, since they are checked anyway.
        """
        return None

    def rules(self, scan: Scan) -> Iterable[Rule]:
        """Return its rules for the project that is being scanned. This is called on that project's worker."""

    async def catch_up(self, patience: float) -> None:
        """Ask for changes now, if that is cheap, and wait no longer than `patience` seconds."""
        return

    async def fetch_now(self) -> None:
        """Ask for changes even if that is costly, as for a forced refresh."""
        return
