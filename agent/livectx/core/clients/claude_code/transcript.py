"""What Claude Code's transcript and prompt history tell of a conversation."""

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from livectx.core.clients.events import HookEvent, Moment, Past, Sent
from livectx.core.clients.transcripts import Transcript
from livectx.core.clients.values import count_at, text_at
from livectx.text.measure import digest

COMPACTION = b'"compact_boundary"'
_USER, _REPLY = b'"type":"user"', b'"type":"assistant"'
_INJECTED, _BLOCKED = b'"type":"hook_additional_context"', b"UserPromptSubmit operation blocked by hook"
_INSTRUCTIONS = b'"type":"instructions"'
_RULE_TYPES = ("Project", "Local")
_PARENT = re.compile(rb'"parentUuid":(?:null|"([^"]*)")')
_REWIND = re.compile(rb'^\{"display":"/(?:rewind|checkpoint|undo)\b.*$', re.MULTILINE)
_HISTORY_BYTES = 64 * 1024
# The client writes its transcript about a tenth of a second late, and a script can send a prompt sooner than that.
_WRITE_DELAY_SECONDS = 0.35
_LONGEST_HOOK_SECONDS = 60
_WITHIN_A_TURN = (Moment.BEFORE_TOOL, Moment.STEP, Moment.TURN_END)
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_POLL_SECONDS = 0.02
# The payload of a fork gives the age of the last reply in whole seconds.
_FORK_PRECISION_SECONDS = 1.5


def read_past(path: str) -> Past:
    with Transcript(path) as transcript:
        boundary = transcript.rfind(COMPACTION)
        start, compacted_at = max(0, boundary), transcript.time_at(boundary)
        instructions = transcript.entry_at(transcript.find(_INSTRUCTIONS, start))
        files = tuple(str(file["path"]) for file in instructions["attachment"]["files"]) if instructions else None
        nested = transcript.offsets_of(b'"type":"nested_memory"', start, transcript.size)
        opened = {str(transcript.entry_at(at)["attachment"]["path"]): transcript.time_at(at) for at in nested}
        began_at = compacted_at or transcript.time_at(transcript.find(b'"timestamp"', 0))
        return Past(began_at, compacted_at, files, opened, _last_reply_time(transcript))
    return Past()


def context_tokens(path: str) -> int | None:
    """The size of the last request since any compaction. A reply that the client made up itself has no usage."""
    with Transcript(path) as transcript:
        for entry in transcript.recent_entries(_REPLY, COMPACTION):
            if entry.get("subtype") == "compact_boundary":
                break
            usage = entry.get("message", {}).get("usage") or {}
            if tokens := sum(count_at(usage, key) for key in _INPUT_TOKENS):
                return tokens
    return None


def loaded_files(path: str, offset: int) -> tuple[dict[str, str], int]:
    with Transcript(path) as transcript:
        found, start, end = dict[str, str](), transcript.resumed_at(offset), transcript.end
        for at in transcript.offsets_of(_INSTRUCTIONS, max(start, transcript.rfind(COMPACTION, start, end)), end):
            listed = transcript.entry_at(at).get("attachment", {}).get("files", ())
            # The list also has the client's own memory, which holds no rules.
            found |= {text_at(one, "path"): text_at(one, "content") for one in listed if one.get("type") in _RULE_TYPES}
        return found, end
    return {}, offset


def forked_from(transcript: str, replied_at: float) -> str | None:
    """The one conversation beside this transcript whose last reply came at that time.

    Neither the payload nor the fork's own transcript, which is not written yet, names it.
    """
    found = []
    with suppress(OSError), os.scandir(os.path.dirname(transcript)) as entries:
        for entry in entries:
            is_other = entry.name.endswith(".jsonl") and entry.path != transcript
            if is_other and entry.stat().st_mtime >= replied_at - _FORK_PRECISION_SECONDS:
                with Transcript(entry.path) as other:
                    if (moment := _last_reply_time(other)) and abs(moment - replied_at) <= _FORK_PRECISION_SECONDS:
                        found.append(entry.name.removesuffix(".jsonl"))
    return found[0] if len(found) == 1 else None


def dropped(event: HookEvent, sent: Sequence[Sent], start: int, settings: str) -> tuple[list[Sent], int]:
    own = [one if one.transcript == event.transcript else one._replace(size=0) for one in sent]
    if event.moment is Moment.PROMPT:
        _wait_until_written(event.transcript, own[-1])
    found, end = list[Sent](), 0
    with Transcript(event.transcript) as transcript:
        found, end = list(_left_out(transcript, event.moment, own, start)), transcript.end
    if event.moment not in _WITHIN_A_TURN:
        # A rewind shows in the transcript only once the next prompt has gone out, so the command itself must do.
        rewound_at = _last_rewind(os.path.join(settings, "history.jsonl"), event.session)
        found += [one for one in own if one.time < rewound_at and one.moment in ("prompt", "step")]
    return [original for original, one in zip(sent, own, strict=True) if one in found], end


def _left_out(transcript: Transcript, moment: Moment, sent: Sequence[Sent], offset: int) -> Iterator[Sent]:
    start = max(transcript.resumed_at(offset), min(one.size for one in sent))
    yield from _bypassed(transcript, sent, start, transcript.end)
    yield from _blocked(transcript, sent, start, transcript.end)
    if moment not in _WITHIN_A_TURN and _was_blocked_early(transcript, sent[-1]):
        yield sent[-1]
    if moment is Moment.PROMPT and (unanswered := _unanswered(transcript)) >= 0:
        yield from _carried_by(transcript, unanswered, sent)


def _last_reply_time(transcript: Transcript) -> float | None:
    return transcript.time_at(transcript.rfind(_REPLY))


def _wait_until_written(path: str, last: Sent) -> None:
    """Wait while it is too early to tell whether the last prompt's delivery got a reply."""
    asked_at = time.time()
    while last.moment == "prompt":
        # Nothing is waited for if the transcript cannot be read.
        latest = 0.0
        with Transcript(path) as transcript:
            offsets = transcript.offsets_of(_INJECTED, last.size, transcript.end)
            injected = next((at for at in offsets if _carried_by(transcript, at, [last])), -1)
            if transcript.find(_BLOCKED, last.size) >= 0 or (injected >= 0 and transcript.find(_REPLY, injected) >= 0):
                return
            has_no_trace = all(transcript.find(mark, last.size) < 0 for mark in (_INJECTED, _REPLY))
            # A slow hook of another tool may have refused that prompt only just now.
            may_be_refused = has_no_trace and asked_at - last.time < _LONGEST_HOOK_SECONDS
            latest = asked_at if may_be_refused else max(last.time, os.path.getmtime(path))
        if not 0 <= time.time() - latest < _WRITE_DELAY_SECONDS:
            return
        time.sleep(_POLL_SECONDS)


def _unanswered(transcript: Transcript) -> int:
    """Where the injected text of a prompt stands that was taken back before any reply, or -1."""
    prompt = transcript.rfind(_USER)
    if prompt < 0 or transcript.find(_REPLY, prompt) >= 0 or _is_tool_result(transcript, prompt):
        return -1
    for at in transcript.offsets_of(_INJECTED, prompt, transcript.size):
        if b'"UserPromptSubmit"' in (line := transcript.line_at(at)) and b"livectx: " in line:
            return at
    return -1


def _bypassed(transcript: Transcript, sent: Sequence[Sent], start: int, end: int) -> Iterator[Sent]:
    """The deliveries that stand between a prompt and the earlier entry that it continues."""
    for at in transcript.offsets_of(_USER, start, end):
        line_start = transcript.line_start(at)
        if _is_tool_result(transcript, at) or not (found := _PARENT.search(transcript.line_at(at))):
            continue
        parent = transcript.rfind(b'"uuid":"%b"' % found[1], 0, line_start) if found[1] else 0
        if parent < 0:
            continue
        gap = transcript.find(b"\n", parent) + 1 if found[1] else 0
        for injected in transcript.offsets_of(_INJECTED, gap, line_start):
            yield from _carried_by(transcript, injected, sent)
        if transcript.find(_USER, gap, line_start) >= 0:
            yield from (one for one in sent if not one.text_hash and gap <= one.size < line_start)


def _blocked(transcript: Transcript, sent: Sequence[Sent], start: int, end: int) -> Iterator[Sent]:
    """The deliveries to prompts that another hook refused, which the transcript never took in."""
    for at in transcript.offsets_of(_BLOCKED, start, end):
        if transcript.entry_at(at).get("type") == "system":
            yield from (one for one in sent if one.moment == "prompt" and one.size <= at and _lacks(transcript, one))


def _was_blocked_early(transcript: Transcript, last: Sent) -> bool:
    """The client does not wait for other hooks once one has refused, so the refusal may stand before the delivery.

    Within a turn this cannot be asked: a refusal there may be that of the prompt before, and the text not yet written.
    """
    if last.moment != "prompt" or not _lacks(transcript, last):
        return False
    refusal = transcript.rfind(_BLOCKED, max(0, transcript.rfind(_REPLY, 0, last.size)), last.size + len(_BLOCKED))
    return transcript.entry_at(refusal).get("type") == "system"


def _lacks(transcript: Transcript, sent: Sent) -> bool:
    injected = transcript.offsets_of(_INJECTED, sent.size, transcript.end)
    return not any(_carried_by(transcript, at, [sent]) for at in injected)


def _carried_by(transcript: Transcript, at: int, sent: Sequence[Sent]) -> list[Sent]:
    """The same text may have been sent again since, and that delivery began after this entry."""
    content = transcript.entry_at(at).get("attachment", {}).get("content", [])
    hashes = {digest(str(text).strip()) for text in content}
    return [one for one in sent if one.text_hash in hashes and one.size <= at]


def _is_tool_result(transcript: Transcript, at: int) -> bool:
    line_start = transcript.line_start(at)
    opening = transcript.read(line_start, at + 300).partition(b"\n")[0]
    return b'"tool_use_id"' in opening or b'"tool_result"' in opening or b'"isSidechain":true' in opening


def _last_rewind(path: str, session: str) -> float:
    with Transcript(path) as history:
        tail = history.tail(_HISTORY_BYTES)
        commands = map(json.loads, _REWIND.findall(tail)) if session.encode() in tail else ()
        return max((float(one["timestamp"]) / 1000 for one in commands if one["sessionId"] == session), default=0)
    return 0
