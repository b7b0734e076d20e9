"""Where chats are kept. A chat is a set of named texts, so that a call moves only those that it needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

FORMAT = 1
MARKER_SECONDS = 24 * 3600
"""How long it is remembered, without any content, that a chat has expired."""
AUDIT_ENTRIES = 10_000
HEAD = "head"
"""The field that every chat has."""

Read = Callable[[Sequence[str]], Mapping[str, str]]
"""Those of the named fields that exist."""


class ChatUpdate(NamedTuple):
    """A change is all that one call writes to a store, in one transaction."""

    audit: str
    fields: Mapping[str, str | None] = {}
    """None removes one."""
    lifetime: float | None = None
    """Seconds from now. None leaves the chat as it is, and 0 removes it without a marker."""


Decide = Callable[[Read, bool], ChatUpdate]
"""Also told whether the chat has a marker. It may be called again if another writer came first."""


class Store(Protocol):
    """A store keeps chats. It is thread-safe, and any failure is a `StoreUnavailableError`."""

    def change(self, key: str, decide: Decide) -> None:
        """Read and change one chat as a single step, also among processes."""

    def heads(self) -> Mapping[str, str]:
        """The head of each live chat, by its key."""

    def audit(self, limit: int) -> list[str]:
        """Newest first."""

    def sweep(self) -> None:
        """Delete what has expired. It also shows that the store answers."""

    def close(self) -> None: ...
