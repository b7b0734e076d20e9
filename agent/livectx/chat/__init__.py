"""The working state of a conversation, for people who build their own assistant. It needs no daemon.

The names in `__all__` are public. Every submodule is private.
"""

from livectx.chat.chats import Chats
from livectx.chat.context import calculate_token_budget, prioritize_context_items
from livectx.chat.errors import (
    ChatError,
    StoreUnavailableError,
    TooLargeError,
    UnknownActionError,
    UnknownRoleError,
)
from livectx.chat.extraction import CodeBlock, extract_code_blocks, extract_symbols
from livectx.chat.records import Action, AuditEntry, Chat, Context, TokenBudget
from livectx.chat.references import FileReference, extract_file_references
from livectx.text.measure import estimate_tokens

__all__ = [
    "Action",
    "AuditEntry",
    "Chat",
    "ChatError",
    "Chats",
    "CodeBlock",
    "Context",
    "FileReference",
    "StoreUnavailableError",
    "TokenBudget",
    "TooLargeError",
    "UnknownActionError",
    "UnknownRoleError",
    "calculate_token_budget",
    "estimate_tokens",
    "extract_code_blocks",
    "extract_file_references",
    "extract_symbols",
    "prioritize_context_items",
]
