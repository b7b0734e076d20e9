"""The tool calls in a payload, whichever client sent it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from livectx.clients.values import Json

_MOST_CALLS = 1000


class ToolCall(NamedTuple):
    """One call of a tool: the client's name for the tool, and its arguments."""

    name: str
    given: Json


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
            yield ToolCall(str(call.get("tool_name") or call.get("toolName") or call.get("name")), given)
