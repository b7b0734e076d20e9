"""What Gemini CLI's transcript tells of the size of a conversation, and of messages that have left it."""

import re
from collections.abc import Iterator, Sequence

from livectx.core.clients.events import Sent
from livectx.core.clients.transcripts import Transcript
from livectx.core.clients.values import count_at, text_at

_MESSAGE = re.compile(
    rb'^\{"id":"([^"]+)","timestamp":"[^"]*","type":"(\w+)"(,"content":\[\{"text":"<session_context>)?', re.MULTILINE
)
_REMOVAL = b'"removeIds"'


def context_tokens(transcript: Transcript) -> int | None:
    """The size of the last request since any messages were removed, as by a compaction."""
    for entry in transcript.recent_entries(b'"tokens":{', _REMOVAL):
        if "removeIds" in entry.get("$patch", {}):
            return None
        if tokens := count_at(entry.get("tokens") or {}, "input"):
            return tokens
    return None


def has_compaction(transcript: Transcript, start: int, end: int) -> bool:
    """Esc and a rewind remove messages too, but only the last ones, and the client's own notices."""
    return any(_start_of_removed_end(transcript, at) is None for at in transcript.offsets_of(_REMOVAL, start, end))


def dropped(transcript: Transcript, sent: Sequence[Sent], start: int) -> tuple[list[Sent], int]:
    found = list[Sent]()
    end = transcript.end
    start = transcript.resumed_at(start)
    for first, at in _cuts(transcript, start, end):
        # The text for a prompt is given before the prompt is written down, so all since the reply before it counts.
        last_kept = transcript.rfind(b'"type":"gemini"', 0, first)
        found += [one for one in sent if last_kept < one.size <= at]
    for at in transcript.offsets_of(b'"content":"Agent execution blocked', start, end):
        refused = (one for one in sent if one.moment == "prompt" and one.size <= at)
        found += [one for one in refused if transcript.find(b"<hook_context>", one.size, at) < 0]
    return found, end


def _cuts(transcript: Transcript, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Each time that the last messages were taken back: where the first of them stands, and where that is noted."""
    for at in transcript.offsets_of(b'{"$rewindTo"', start, end):
        message = text_at(transcript.entry_at(at), "$rewindTo")
        yield max(0, transcript.find(b'"id":"%b"' % message.encode())), at
    for at in transcript.offsets_of(_REMOVAL, start, end):
        if (first := _start_of_removed_end(transcript, at)) is not None and first < at:
            yield first, at


def _start_of_removed_end(transcript: Transcript, at: int) -> int | None:
    """Where the prompts and replies begin that a removal takes, if they are the last ones. With none, it is `at`."""
    removed = {str(one).encode() for one in transcript.entry_at(at)["$patch"]["removeIds"]}
    first, seen = at, set[bytes]()
    for offset, message in transcript.matches(_MESSAGE, at):
        seen.add(message[1])
        if message[2] not in (b"user", b"gemini") or message[3]:
            continue
        if message[1] in removed:
            first = min(first, offset)
        elif first < at:
            return None
    return first if removed and removed <= seen else None
