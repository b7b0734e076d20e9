"""Why a call on a chat was refused."""

from livectx.plumbing.errors import LivectxError


class ChatError(LivectxError):
    """An argument is wrong. Nothing was changed."""


class UnknownRoleError(ChatError):
    """The role has no lifetime in the settings."""


class UnknownActionError(ChatError):
    """No such action is pending: it was confirmed or cancelled, or its chat has ended."""


class TooLargeError(ChatError):
    """Something is past its limit."""


class StoreUnavailableError(ChatError):
    """The store failed, and going on without it is not allowed."""
