"""What callers get back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from livectx.chat.extraction import CodeBlock
from livectx.chat.references import FileReference

TokenCounter = Callable[[str], int]
Message = dict[str, str]
"""Its `role` and its `content`."""


@dataclass(frozen=True, kw_only=True)
class ChatState:
    """These fields are in every answer, and say whether the chat had expired or the store is away."""

    expired: bool = False
    """Whether the chat had expired, and has started afresh with this call."""
    notice: str | None = None
    """That, or that the store is away, in words fit to show to a person."""
    degraded: bool = False
    """Whether the store is away, so that nothing was loaded or saved."""


@dataclass(frozen=True)
class Action(ChatState):
    """An action is something that an assistant proposed, and that waits to be confirmed or cancelled."""

    id: str
    name: str
    arguments: dict[str, Any]
    status: Literal["pending", "confirmed", "cancelled", "unknown"] = "pending"


@dataclass(frozen=True)
class Chat(ChatState):
    """A chat is the working state of one conversation at one moment."""

    state: dict[str, Any] = field(default_factory=dict)
    pending_actions: list[Action] = field(default_factory=list)
    referenced_files: list[FileReference] = field(default_factory=list)
    symbols: list[str] = field(default_factory=list)
    code_blocks: list[CodeBlock] = field(default_factory=list)
    summary: str | None = None
    message_count: int = 0
    """With those that were folded into the summary."""


@dataclass(frozen=True)
class TokenBudget:
    """A budget divides a token limit among the four parts of a context."""

    system: int
    """For the system prompt, the state and the rules."""
    summary: int
    code: int
    messages: int


@dataclass(frozen=True)
class Context(ChatState):
    """A context holds the messages to send to a model, and what they cost."""

    messages: list[Message]
    tokens: int
    budget: TokenBudget


@dataclass(frozen=True)
class AuditEntry:
    """An audit entry records one call on a chat, without any of its content."""

    time: float
    role: str
    user: str
    operation: str
    found: bool
    """Whether the chat was there before."""
