"""What Copilot CLI's transcript, `events.jsonl`, tells of a conversation and its subagents."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from livectx.core.clients.events import Past, Sent
from livectx.core.clients.transcripts import Transcript, seconds
from livectx.core.clients.values import count_at, text_at

COMPACTION = b'"type":"session.compaction_start"'
"""Its hook runs as a compaction starts, which may be long before that is complete."""


def sessions_in_same_process(transcript: str) -> list[str]:
    """The others that have had a prompt. Each session's folder has a lock that is named for its process."""
    own = Path(transcript).parent
    with suppress(OSError):
        for lock in own.glob("inuse.*.lock"):
            folders = (found.parent for found in own.parent.glob(f"*/{lock.name}") if found.parent != own)
            return sorted(folder.name for folder in folders if (folder / "events.jsonl").exists())
    return []


def read_past(transcript: Transcript) -> Past:
    # A resume makes it read its files again, and a compaction does not.
    opened = max(transcript.rfind(mark) for mark in (b'"type":"session.start"', b'"type":"session.resume"'))
    compactions = transcript.recent_entries(COMPACTION)
    own = next((entry for entry in compactions if "agentId" not in entry), {})
    return Past(transcript.time_at(opened), seconds(text_at(own, "timestamp")))


def context_tokens(transcript: Transcript, agent: str) -> int | None:
    """The size of the last request since any compaction. `agent` is a subagent's id, or empty for the conversation."""
    for entry in transcript.recent_entries(b'"type":"session.usage_record"', b'"type":"session.compaction_complete"'):
        if text_at(entry, "agentId") == agent:
            return count_at(entry["data"].get("usage") or {}, "inputTokens") or None
    return None


def given_to_summariser(transcript: Transcript, sent: Sequence[Sent], offset: int) -> tuple[list[Sent], int]:
    """Those that may have been, of the deliveries since a compaction began; and the next offset.

    The conversation's own calls have another type of entry.
    """
    start = transcript.resumed_at(max(offset, sent[0].size))
    calls = transcript.offsets_of(b'"type":"model.tool_execution"', start, transcript.end)
    last = transcript.time_at(max((at for at in calls if b"livectx: " in transcript.line_at(at)), default=-1))
    return [one for one in sent if last and one.time <= last], transcript.end


def invoked_skills(transcript: Transcript, offset: int, agent: str) -> tuple[dict[str, str], int]:
    marks = transcript.offsets_of(b'"type":"skill.invoked"', transcript.resumed_at(offset), transcript.end)
    own = (entry["data"] for entry in map(transcript.entry_at, marks) if text_at(entry, "agentId") == agent)
    skills = ((text_at(skill, "path"), text_at(skill, "content")) for skill in own)
    return {path: text for path, text in skills if path.startswith("/")}, transcript.end
