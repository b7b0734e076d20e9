"""The events that Claude Code sends around a tool call."""

import uuid


def call(session, tool="Bash", *, ends_batch=True, effect=lambda: None, **given):
    """Send the events of one call. Return the reason if it is refused, and keep any text in `session.text`."""
    fields = session.fields | {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}
    replies = [session.box.hook(fields | {"hook_event_name": "PreToolUse"})]
    session.receipt, output = replies[0].get("systemMessage"), replies[0].get("hookSpecificOutput", {})
    assert output.get("permissionDecision", "deny") == "deny"
    if not (reason := output.get("permissionDecisionReason", "")):
        effect()
        replies.append(session.box.hook(fields | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": ""}}))
    if ends_batch:
        replies.append(session.box.hook(session.fields | {"hook_event_name": "PostToolBatch", "tool_calls": []}))
    session.text = "".join(reply.get("hookSpecificOutput", {}).get("additionalContext", "") for reply in replies)
    return reason
