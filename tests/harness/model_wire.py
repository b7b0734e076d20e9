"""Encode one scripted model reply in each vendor's wire format."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A tool the model asks for. Only the Responses API has namespaces, and only OpenAI's take plain text as input."""

    name: str
    input: Json | str
    namespace: str | None = None


Reply = str | Sequence[ToolCall]
# Arguments: the reply, the request, and the prompt size to report, in tokens.
Encoder = Callable[[Reply, Json, int], list[Json]]


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def anthropic(reply: Reply, request: Json, tokens: int) -> list[Json]:
    """Stream events of the Anthropic Messages API."""
    blocks: list[tuple[Json, Json]]
    if isinstance(reply, str):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply})]
    else:
        blocks = [
            (
                {"type": "tool_use", "id": _new_id("toolu"), "name": c.name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(c.input)},
            )
            for c in reply
        ]
    usage = {"input_tokens": tokens, "output_tokens": 10}
    message: Json = {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": [],
        "usage": usage,
    }
    events: list[Json] = [{"type": "message_start", "message": message}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
    return [
        *events,
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(reply: Reply, request: Json, tokens: int) -> list[Json]:
    """Stream events of the OpenAI Responses API."""
    items: list[Json]
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        items = [{"type": "message", "role": "assistant", "content": content}]
    else:
        items = [_responses_call(call) for call in reply]
    response = {"id": _new_id("resp"), "model": request.get("model")}
    usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    return [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def _responses_call(call: ToolCall) -> Json:
    named = {"call_id": _new_id("call"), "name": call.name}
    if isinstance(call.input, str):
        return {"type": "custom_tool_call", **named, "input": call.input}
    return {"type": "function_call", **named, "namespace": call.namespace, "arguments": json.dumps(call.input)}


def openai_chat(reply: Reply, request: Json, tokens: int) -> list[Json]:
    """Stream chunks of the OpenAI Chat Completions API."""
    delta: Json = {"role": "assistant"}
    if isinstance(reply, str):
        delta["content"] = reply
    else:
        delta["tool_calls"] = [
            {
                "index": index,
                "id": _new_id("call"),
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": call.input if isinstance(call.input, str) else json.dumps(call.input),
                },
            }
            for index, call in enumerate(reply)
        ]
    head = {"id": _new_id("chat"), "model": request.get("model")}
    finish = "stop" if isinstance(reply, str) else "tool_calls"
    return [
        {**head, "choices": [{"index": 0, "delta": delta}]},
        {
            **head,
            "choices": [{"index": 0, "delta": {}, "finish_reason": finish}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 10},
        },
    ]


def gemini(reply: Reply, request: Json, tokens: int) -> list[Json]:
    """The single chunk of a Gemini generateContent reply, streamed or not."""
    parts: list[Json]
    if isinstance(reply, str):
        parts = [{"text": reply}]
    else:
        parts = [{"functionCall": {"name": c.name, "args": c.input}} for c in reply]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 10, "totalTokenCount": tokens + 10}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def server_sent_events(events: list[Json]) -> bytes:
    """Frame events as an SSE body, naming those that carry a type."""
    frames = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    )
    return "".join(frames).encode()


STREAMING_ROUTES: dict[str, Encoder] = {
    "/messages": anthropic,
    "/responses": openai_responses,
    "/chat/completions": openai_chat,
    ":streamGenerateContent": gemini,
}
