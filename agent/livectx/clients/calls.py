"""The tool calls in a payload, whichever client sent it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from livectx.clients.values import Json, text_at

_MOST_CALLS = 1000


class ToolCall(NamedTuple):
    """One call of a tool: the client's name for the tool, and its arguments."""

    name: str
    given: Json
    id: str = ""
    response: Any = None
    """What came of it, in the client's own shape, once it has run."""


def tool_calls(payload: Json) -> tuple[ToolCall, ...]:
    return tuple(_calls_in(payload))


def _calls_in(payload: Json) -> Iterator[ToolCall]:
    listed = payload.get("tool_calls") or payload.get("tools")
    for call in listed[:_MOST_CALLS] if isinstance(listed, list) else [payload]:
        if not isinstance(call, dict):
            continue
        given = call.get("tool_input") or call.get("toolArgs") or call.get("input")
        if isinstance(given, str):
            with suppress(ValueError, RecursionError):
                given = json.loads(given)
        if isinstance(given, dict):
            name = str(call.get("tool_name") or call.get("toolName") or call.get("name"))
            yield ToolCall(name, given, text_at(call, "tool_use_id"), call.get("tool_response"))
