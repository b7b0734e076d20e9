"""What callers get back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from livectx.chat.extraction import CodeBlock, FileReference

TokenCounter = Callable[[str], int]
Message = dict[str, str]
"""Its `role` and its `content`."""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """What every answer says about the chat behind it."""

    expired: bool = False
    """Whether the chat had expired, and has started afresh with this call."""
    notice: str | None = None
    """That, or that the store is away, in words fit to show to a person."""
    degraded: bool = False
    """Whether the store is away, so that nothing was loaded or saved."""


@dataclass(frozen=True)
class Action(Standing):
    id: str
    name: str
    arguments: dict[str, Any]
    status: Literal["pending", "confirmed", "cancelled", "unknown"] = "pending"


@dataclass(frozen=True)
class Chat(Standing):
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
    system: int
    """For the system prompt, the state and the rules."""
    summary: int
    code: int
    messages: int


@dataclass(frozen=True)
class Context(Standing):
    messages: list[Message]
    tokens: int
    budget: TokenBudget


@dataclass(frozen=True)
class AuditEntry:
    time: float
    role: str
    user: str
    operation: str
    found: bool
    """Whether the chat was there before."""
