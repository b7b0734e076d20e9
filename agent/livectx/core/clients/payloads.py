"""The payload and entry shapes that Claude Code began, and that Codex and Gemini CLI share."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import HookEvent, Moment, Response
from livectx.core.clients.values import Json, text_at

_MOST_CALLS = 1000


def common_event(payload: Json, moments: Mapping[str, Moment], started_in: str = "") -> HookEvent | None:
    name, session, cwd = (text_at(payload, key) for key in ("hook_event_name", "session_id", "cwd"))
    if name not in moments or not session or not os.path.isabs(cwd):
        return None
    return HookEvent(
        moments[name],
        name,
        session,
        cwd,
        folder=started_in if os.path.isabs(started_in) else cwd,
        agent=text_at(payload, "agent_id"),
        agent_type=text_at(payload, "agent_type"),
        transcript=text_at(payload, "transcript_path"),
        prompt=text_at(payload, "prompt"),
        calls=tool_calls(payload),
        is_clear=payload.get("source") == "clear",
        is_continued=payload.get("stop_hook_active") is True,
    )


def refusal_fields(event: HookEvent, response: Response) -> Json:
    if not response.refusal:
        return {}
    if event.moment is Moment.TURN_END:
        return {"decision": "block", "reason": response.refusal}
    return {"permissionDecision": "ask" if response.asks else "deny", "permissionDecisionReason": response.refusal}


def common_entries(matchers: Mapping[str, str | None], command: str, timeout: int) -> dict[str, Json]:
    hooks = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
    return {event: ({"matcher": only} if only else {}) | hooks for event, only in matchers.items()}


def tool_calls(payload: Json) -> tuple[ToolCall, ...]:
    return tuple(_calls_in(payload))


def _calls_in(payload: Json) -> Iterator[ToolCall]:
    listed = payload.get("tool_calls") or payload.get("tools")
    for call in listed[:_MOST_CALLS] if isinstance(listed, list) else [payload]:
        if not isinstance(call, dict):
            continue
        given = call.get("tool_input") or call.get("toolArgs") or call.get("input") or {}
        if isinstance(given, str):
            with suppress(ValueError, RecursionError):
                given = json.loads(given)
        if isinstance(given, dict) and (name := call.get("tool_name") or call.get("toolName") or call.get("name")):
            yield ToolCall(str(name), given, text_at(call, "tool_use_id"), call.get("tool_response", call.get("error")))
