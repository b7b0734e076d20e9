"""What livectx knows about a session."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from livectx.clients.events import Sent
from livectx.rules.answer import Answer
from livectx.rules.items import Items
from livectx.rules.model import Launch
from livectx.rules.trail import Trail


class SessionKey(NamedTuple):
    client: str
    id: str
    agent: str = ""

    @property
    def parent(self) -> "SessionKey":
        return SessionKey(self.client, self.id)


@dataclass(frozen=True)
class Offer:
    """An answer that a hook was given, and has not yet confirmed printing."""

    id: str
    version: str
    answer: Answer
    uncertain: bool = False
    sent: Sent | None = None
    """How to find it in the conversation later, unless nothing can drop it."""


class Checkpoint(NamedTuple):
    """What a session had before a delivery, in case the client drops that."""

    sent: Sent
    ledger: Items
    """Only the items that the delivery changed. One without blocks stands for one that the session lacked."""
    outdated: Items


@dataclass(frozen=True, eq=False)
class Session:
    key: SessionKey
    project: str
    launch: Launch
    agent_type: str = ""
    folder_id: str = ""
    """The device and inode of the project's folder, by which it is found after a rename."""
    repository: str = ""
    without_native: bool = False
    """Whether its client left out the native files that always load."""
    began_at: float = 0.0
    last_seen: float = 0.0
    ended: bool = False
    version: str = ""
    """The version of the rules that it last had all of."""

    ledger: Items = field(default_factory=dict)
    baseline: Items = field(default_factory=dict)
    offer: Offer | None = None
    checkpoints: tuple[Checkpoint, ...] = ()
    reread: Literal["", "replace", "add", "if-compacted"] = ""
    """Whether the client reads its native files again at the next prompt, and what becomes of the old text."""
    compacted_at: float = 0.0
    transcript_offset: int | None = 0
    unsure: Items = field(default_factory=dict)
    """What it surely holds of each item whose news may have gone to another session instead."""
    shown: Items = field(default_factory=dict)
    """For a client that keeps no text: what its last request had."""
    told_of_hold: str = ""
    """The version on disk when the user was last told that edits are held back."""
    told_unreadable: frozenset[str] = frozenset()
    """The files that the user has been told cannot be read."""

    touched: Trail = field(default_factory=Trail)
    reached: Trail = field(default_factory=Trail)
    """The paths opened since the client last dropped its scoped native files."""
    loaded: frozenset[str] = frozenset()
    """The scoped native files that the client has loaded since then, and will not load again."""
    missed_loads: bool = False
    """Whether it may have loaded others unseen."""

    withdrawn: Items = field(default_factory=dict)
    """Recently withdrawn or reworded text, of which it is told once more after a compaction."""
    outdated: Items = field(default_factory=dict)
    """Text that it may still go by, and cannot be counted on to have. The next delta deals with it."""

    tokens_used: int = 0
    lifetime_tokens: int = 0
    named: frozenset[str] = frozenset()
    """The keys that it was told are held back."""
