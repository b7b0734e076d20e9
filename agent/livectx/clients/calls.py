"""The tool calls in a payload, whichever client sent it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from livectx.clients.base import Json


class ToolCall(NamedTuple):
    name: str
    given: Json


def tool_calls(payload: Json) -> Iterator[ToolCall]:
    listed = payload.get("tool_calls") or payload.get("tools")
    for call in listed if isinstance(listed, list) else [payload]:
        if not isinstance(call, dict):
            continue
        given = call.get("tool_input") or call.get("toolArgs") or call.get("input")
        if isinstance(given, str):
            with suppress(ValueError, RecursionError):
                given = json.loads(given)
        if isinstance(given, dict):
            yield ToolCall(str(call.get("tool_name") or call.get("toolName") or call.get("name")), given)
