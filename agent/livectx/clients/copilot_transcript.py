"""What Copilot CLI's transcript, `events.jsonl`, tells of a conversation and its subagents."""

from livectx.clients.events import Past
from livectx.clients.transcripts import Transcript, seconds
from livectx.clients.values import count_at, text_at


def read_past(transcript: Transcript) -> Past:
    # A resume makes it read its files again, and a compaction does not.
    opened = max(transcript.data.rfind(mark) for mark in (b'"type":"session.start"', b'"type":"session.resume"'))
    # Its hook runs as a compaction starts, which may be long before that is complete.
    compactions = transcript.recent_entries(b'"type":"session.compaction_start"')
    own = next((entry for entry in compactions if "agentId" not in entry), {})
    return Past(transcript.time_at(opened), seconds(text_at(own, "timestamp")))


def context_tokens(transcript: Transcript, agent: str) -> int | None:
    """The size of the last request since any compaction. `agent` is a subagent's id, or empty for the conversation."""
    for entry in transcript.recent_entries(b'"type":"session.usage_record"', b'"type":"session.compaction_complete"'):
        if text_at(entry, "agentId") == agent:
            return count_at(entry["data"].get("usage") or {}, "inputTokens") or None
    return None
