"""What Codex's transcript tells of a conversation."""

import json
import re
from collections.abc import Sequence

from livectx.core.clients.events import Past, Sent
from livectx.core.clients.transcripts import Transcript, seconds
from livectx.core.clients.values import Json, count_at, text_at
from livectx.core.rules.front_matter import read_front_matter

_SKILL = re.compile(r"<skill>\n<name>.*</name>\n<path>(?P<path>/.*)</path>\n(?P<text>(?s:.*))</skill>")
COMPACTION = b'"type":"compacted"'


def opening(transcript: Transcript) -> Json:
    return dict(transcript.entry_at(0)["payload"])


def reverted(transcript: Transcript, path: str, sent: Sequence[Sent]) -> list[Sent]:
    """A revert or a fork begins a new file, which says up to which byte it goes on from an earlier one."""
    base = opening(transcript).get("history_base") or {}
    ending, kept_bytes = f"{base.get('thread_id')}.jsonl", base.get("end_byte_offset", 0)
    from_base_on = next((sent[at:] for at, one in enumerate(sent) if one.transcript.endswith(ending)), sent)
    elsewhere = (one for one in from_base_on if one.transcript != path)
    return [one for one in elsewhere if not one.transcript.endswith(ending) or one.size >= kept_bytes]


def is_missing(transcript: Transcript, sent: Sent) -> bool:
    """Whether the turn of a delivery has ended without its text, as when another hook refused the prompt."""
    ends = (transcript.find(mark, sent.size) for mark in (b'"type":"task_complete"', b'"type":"turn_aborted"'))
    end = max(ends)
    return end >= 0 and transcript.find(b'"text":"livectx: ', sent.size) < 0


def last_instructions(transcript: Transcript) -> str:
    entry = transcript.entry_at(transcript.rfind(b'"agents_md":{'))
    return text_at(entry["payload"]["state"]["agents_md"], "text")


def read_past(transcript: Transcript) -> Past:
    # A compaction does not make it read its files again.
    opened_at = seconds(text_at(transcript.entry_at(0)["payload"], "timestamp"))
    return Past(opened_at, transcript.time_at(transcript.rfind(COMPACTION)))


def exit_code(transcript: Transcript, call_id: str) -> int | None:
    """That of a shell command, which no payload has."""
    for entry in transcript.recent_entries(b'"id":%b' % json.dumps(call_id).encode()):
        item = entry["payload"].get("item") or {}
        if item.get("id") == call_id and isinstance(code := item.get("exit_code"), int):
            return code
    return None


def context_tokens(transcript: Transcript) -> int | None:
    """The size of the last request since any compaction."""
    for entry in transcript.recent_entries(b'"type":"token_count"', COMPACTION):
        if entry.get("type") == "compacted":
            return None
        usage = (entry["payload"].get("info") or {}).get("last_token_usage") or {}
        if tokens := count_at(usage, "input_tokens"):
            return tokens
    return None


def invoked_skills(transcript: Transcript, offset: int) -> tuple[dict[str, str], int]:
    """A compaction drops the skills before it."""
    found, start = {}, transcript.resumed_at(offset)
    for at in transcript.offsets_of(b'"text":"<skill>', start, transcript.end):
        message = transcript.entry_at(at).get("payload", {})
        if message.get("role") == "user" and transcript.find(COMPACTION, at) < 0:
            for skill in filter(None, (_SKILL.fullmatch(part.get("text", "")) for part in message["content"])):
                found[skill["path"]] = read_front_matter(skill["text"])[1]
    return found, transcript.end
