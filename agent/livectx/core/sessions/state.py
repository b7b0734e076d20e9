"""The state of a session. Every value here is immutable, so any thread may read one."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from livectx.core.clients.events import Sent
from livectx.core.delta.answer import Answer
from livectx.core.rules.items import Items
from livectx.core.rules.model import Launch
from livectx.core.rules.trail import Trail


class SessionKey(NamedTuple):
    """Names a session. A subagent has its parent's `id`, and its own under `agent`."""

    client: str
    id: str
    agent: str = ""

    @property
    def parent(self) -> "SessionKey":
        return SessionKey(self.client, self.id)


class Phase(Enum):
    """What a session's client is expected to do next. `transitions.py` has the table that leads between them."""

    RUNNING = auto()
    WILL_LOAD = auto()
    """It reads its native files at the next prompt, in place of those that livectx saw at the start."""
    WILL_LOAD_MORE = auto()
    """It reads them at the next prompt, and the text that it already has stays in the conversation."""
    WILL_COMPACT = auto()
    """The user has asked for a compaction, after which it reads them at the next prompt."""
    ENDED = auto()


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


class Anchor(NamedTuple):
    """What it takes to find a session's project again after its folder was renamed or removed."""

    folder_id: str = ""
    """The device and inode of the folder."""
    repository: str = ""


class Told(NamedTuple):
    """The notices that a session's user has had, since each is given once."""

    pause: str = ""
    """The version on disk when the user was last told that edits are held back."""
    faults: frozenset[str] = frozenset()
    """The rules that cannot be read, and a hash of each alert."""
    waiting: frozenset[str] = frozenset()
    """For each change that waits for review, a hash of its origin and its reason."""


@dataclass(frozen=True, eq=False)
class Context:
    """What the model of a session has in its context. A start or a compaction replaces this as a whole."""

    ledger: Items = field(default_factory=dict)
    baseline: Items = field(default_factory=dict)
    """The native files as its client last loaded them."""
    without_native: bool = False
    """Whether its client left out the native files that always load."""

    reached: Trail = field(default_factory=Trail)
    """The paths that were opened, for which the client loads scoped native files."""
    loaded: frozenset[str] = frozenset()
    """The scoped native files that the client has loaded, and will not load again."""
    missed_loads: bool = False
    """Whether it may have loaded others that livectx did not see."""

    outdated: Items = field(default_factory=dict)
    """Text that it may still go by, and cannot be counted on to have. The next delta deals with it."""
    withdrawn: Items = field(default_factory=dict)
    """Recently withdrawn or reworded text, of which it is told once more after a compaction."""
    unsure: Items = field(default_factory=dict)
    """What it surely holds of each item whose news may have gone to another session instead."""
    checkpoints: tuple[Checkpoint, ...] = ()

    tokens_used: int = 0
    named: frozenset[str] = frozenset()
    """The keys that it was told are held back."""

    skills: frozenset[str] = frozenset()
    """The origins of the skills that it has loaded."""
    invoked: Items = field(default_factory=dict)
    """Those that its client knows it has put into the conversation, as it last did."""
    repeated: Items = field(default_factory=dict)
    """Those that it repeated after the last compaction."""


@dataclass(frozen=True, eq=False)
class Session:
    """One conversation of a client, or one subagent."""

    key: SessionKey
    project: str
    launch: Launch
    anchor: Anchor = field(default_factory=Anchor)
    agent_type: str = ""

    phase: Phase = Phase.RUNNING
    context: Context = field(default_factory=Context)
    touched: Trail = field(default_factory=Trail)
    """The paths that it has opened or named, which decide the managed rules that it gets."""

    offer: Offer | None = None
    shown: Items = field(default_factory=dict)
    """For a client that keeps no text: what its last request had."""
    version: str = ""
    """The version of the rules that it last had all of."""
    told: Told = field(default_factory=Told)
    lifetime_tokens: int = 0

    began_at: float = 0.0
    last_seen: float = 0.0
    compacted_at: float = 0.0
    transcript_offset: int | None = 0
    """How far its transcript has been searched for compactions. None stands for its end."""

    @property
    def has_ended(self) -> bool:
        return self.phase is Phase.ENDED
