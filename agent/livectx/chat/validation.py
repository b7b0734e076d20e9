"""What may go into a chat, and its limits. Pure."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from livectx.chat.errors import ChatError, TooLargeError
from livectx.chat.records import Message
from livectx.text.redaction import redact, redact_value

KB = 1024
MOST_MESSAGE_BYTES = 1024 * KB
MOST_STATE_BYTES = 5 * KB
MOST_ARGUMENT_BYTES = 64 * KB
_MOST_NAME_BYTES = KB
_DEEPEST = 32
_MESSAGE_ROLES = ("user", "assistant", "system", "tool")


def chat_key(role: str, user: str) -> str:
    """No two pairs share a key, since the colon is the only one that is not escaped."""
    return f"{quote(checked_name(role, 'role'), safe='')}:{quote(checked_name(user, 'user'), safe='')}"


def names_in(key: str) -> tuple[str, str]:
    role, user = key.split(":")
    return unquote(role), unquote(user)


def checked_name(name: str, what: str) -> str:
    if not checked_text(name, f"The {what}'s name", _MOST_NAME_BYTES):
        raise ChatError(f"The {what}'s name is empty; give one.")
    return name


def checked_text(text: str, what: str, limit: int) -> str:
    if not isinstance(text, str):
        raise ChatError(f"{what} must be text; convert it.")
    try:
        length = len(text) if len(text) > limit else len(text.encode())
    except UnicodeEncodeError:
        raise ChatError(f"{what} is not valid Unicode; mend it and try again.") from None
    if length > limit:
        named = f"{limit // KB} KB" if limit < KB * KB else f"{limit // KB // KB} MB"
        raise TooLargeError(f"{what} is past the limit of {named}; shorten it.")
    return text


def clean_message(role: str, content: str) -> Message:
    if role not in _MESSAGE_ROLES:
        raise ChatError(f"A message's role must be one of {', '.join(_MESSAGE_ROLES)}.")
    return {"role": role, "content": redact(checked_text(content, "The message", MOST_MESSAGE_BYTES))}


def clean_state(given: Mapping[str, Any]) -> dict[str, Any]:
    """A key that is only being removed takes no room."""
    removed = {key: None for key, value in given.items() if value is None} if isinstance(given, Mapping) else {}
    kept = {key: value for key, value in given.items() if key not in removed} if removed else given
    return removed | clean_object(kept, "The state", MOST_STATE_BYTES)


def clean_object(given: Mapping[str, Any], what: str, limit: int) -> dict[str, Any]:
    """A copy as JSON would give it back, without secrets."""
    if not isinstance(given, Mapping):
        raise ChatError(f"{what} must be a JSON object.")
    try:
        text = checked_text(compact(dict(given)), what, limit)
        if _depth(copy := json.loads(text)) > _DEEPEST:
            raise TooLargeError(f"{what} is nested past the limit of {_DEEPEST} deep; flatten it.")
        cleaned: dict[str, Any] = redact_value(copy)
    except (TypeError, ValueError, RecursionError) as error:
        raise ChatError(f"{what} must be plain JSON ({error}).") from None
    return cleaned


def _depth(value: object) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
