"""Claude Code's transcripts: one for each conversation in `projects/FOLDER/`, and one for each of its subagents."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from livectx.audit.histories.reading import in_order
from livectx.audit.history import PastEvent, PastSession, Skip, entries
from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.claude_code.client import CLIENT, NOTIFICATION
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.tools import POWERSHELL, SHELL
from livectx.core.clients.transcripts import seconds
from livectx.core.clients.values import text_at
from livectx.text.json_text import Json
from livectx.text.shell.results import OUTPUT_CHARACTERS

_MOST_OPENING_LINES = 200
# An entry's long text comes after its role, so the start of a line tells whether it is worth parsing.
_HEAD_BYTES = 600
_OF_NO_INTEREST = re.compile(rb'"type": ?"(?:api-request|call-started|progress|file-history|text"|thinking")')
_OF_USER = re.compile(rb'"role": ?"user"|"queued_command"')
_HAS_RUN = re.compile(r"(?:Error: )?Exit code|Command (?:timed out|was aborted|failed)")
_WAS_STOPPED = re.compile(
    r"(?s).{0,200}(?:doesn't want to|was rejected|requested permissions|[Pp]ermission.{0,200}denied|requires approval"
    r"|hook error|[Hh]ook.{0,80}(?:denied|blocked)|was blocked|livectx: this call|<tool_use_error>|Cancelled)"
)
_JOB = re.compile(r"Command running in background with ID: ([\w-]+)")
_AFTER_A_CALL = HookEvent(Moment.STEP, "PostToolUse", "", "", "")


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for folder in sorted(glob.glob(f"{glob.escape(settings_folder)}/projects/*/")):
        openings = {path: _opening(path) for path in _transcripts(folder) if _was_written(path, since)}
        usual_cwd = next(filter(None, (text_at(one, "cwd") for one in openings.values())), "")
        # Older versions keep a subagent's transcript beside its parent's.
        beside = {
            path: text_at(one, "sessionId") for path, one in openings.items() if "/agent-" in path[len(folder) - 1 :]
        }
        for path in (path for path in openings if path not in beside):
            name = os.path.basename(path).removesuffix(".jsonl")
            subagents = (*_transcripts(f"{folder}{name}/subagents/"), *(one for one in beside if beside[one] == name))
            if cwd := text_at(openings[path], "cwd") or usual_cwd:
                yield PastSession(CLIENT.name, name, cwd, (path, *subagents))
            elif any(
                entry.get("type") not in ("summary", "file-history-snapshot") for entry in _first_entries(path, skip)
            ):
                skip(path, "does not say in which folder it ran")


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    return in_order(session.paths, _events, skip)


def _transcripts(folder: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(f"{glob.escape(folder)}*.jsonl")))


def _was_written(path: str, since: float) -> bool:
    with suppress(OSError):
        return os.path.getmtime(path) >= since
    return False


def _first_entries(path: str, skip: Skip) -> Iterator[Json]:
    return islice(entries(path, skip), _MOST_OPENING_LINES)


def _opening(path: str) -> Json:
    return next((entry for entry in _first_entries(path, lambda *_: None) if text_at(entry, "cwd")), {})


def _is_wanted(line: bytes) -> bool:
    if _OF_USER.search(line, 0, _HEAD_BYTES):
        return not line.startswith(b'{"type":"api-request')
    # Older versions put a reply's text and its calls into one entry.
    return b'"tool_use"' in line or not _OF_NO_INTEREST.search(line, 0, _HEAD_BYTES)


def _events(path: str, skip: Skip) -> Iterator[PastEvent]:
    """The end of a turn is not written down, so it is taken to come before the next prompt, or at the end."""
    calls: dict[str, PastEvent] = {}
    turn_end: PastEvent | None = None
    is_known = has_entries = False
    for entry in entries(path, skip, _is_wanted):
        kind = entry.get("type")
        has_entries |= kind not in ("summary", "file-history-snapshot")
        if kind not in ("user", "assistant", "attachment"):
            continue
        try:
            found, is_known = list(_events_in(entry, calls)), True
        except (KeyError, TypeError, ValueError, AttributeError):
            skip(path, "has an entry of an unknown form")
            continue
        for event in found:
            if event.moment is Moment.PROMPT and turn_end and not event.prompt.startswith("[Request interrupted"):
                yield turn_end
            is_in_turn = event.moment is Moment.STEP and not entry.get("isSidechain")
            turn_end = (
                PastEvent(Moment.TURN_END, event.time, event.cwd, f"{event.key} end", event.branch)
                if is_in_turn
                else None
            )
            yield event
    if turn_end and not calls:
        yield turn_end
    if has_entries and not is_known:
        skip(path, "has no entry of a known form")


def _events_in(entry: Json, calls: dict[str, PastEvent]) -> Iterator[PastEvent]:
    """`calls` has those whose result is still to come."""
    is_attached = entry["type"] == "attachment"
    content = text_at(entry["attachment"], "prompt") if is_attached else entry["message"]["content"]
    time, cwd, branch = seconds(entry["timestamp"]) or 0.0, text_at(entry, "cwd"), text_at(entry, "gitBranch")
    blocks: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        if block["type"] == "tool_use":
            call = ToolCall(str(block["name"]), dict(block["input"]), block["id"])
            calls[call.id] = PastEvent(Moment.STEP, time, cwd, f"{call.id} {time}", branch, call=call)
        elif block["type"] == "tool_result" and (asked := calls.pop(block["tool_use_id"], None)):
            yield _finished(asked._replace(time=time), block, entry)
        elif block["type"] == "text" and entry["type"] != "assistant":
            if (text := block["text"]).startswith("<task-notification>"):
                for ended in NOTIFICATION.finditer(text):
                    result = Result.SUCCEEDED if ended["status"] == "completed" else Result.FAILED
                    yield PastEvent(Moment.STEP, time, cwd, ended["job"], branch, result=result, job=ended["job"])
            elif not (is_attached or entry.get("isMeta") or entry.get("isSidechain") or entry.get("isCompactSummary")):
                yield PastEvent(Moment.PROMPT, time, cwd, branch=branch, prompt=text[:100])


def _finished(asked: PastEvent, block: Json, entry: Json) -> PastEvent:
    assert asked.call
    content = block.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(text_at(part, "text") for part in content)
    conversation, output = CLIENT.conversation, text[-OUTPUT_CHARACTERS:]
    if block.get("is_error"):
        was_stopped = entry.get("toolDenialKind") or (not _HAS_RUN.match(text) and _WAS_STOPPED.match(text))
        return asked._replace(result=Result.NOT_RUN_YET if was_stopped else Result.FAILED, output=output)
    if (tool := conversation.tools.get(asked.call.name)) not in (SHELL, POWERSHELL):
        return asked._replace(result=Result.SUCCEEDED, creates=text.startswith("File created"))
    # A subagent's transcript has only the text.
    job, response = _JOB.match(text), entry.get("toolUseResult")
    call = asked.call._replace(
        response=response if isinstance(response, dict) else {"stdout": "", "taskId": job and job[1]}
    )
    return asked._replace(
        result=conversation.result(call, tool, _AFTER_A_CALL), output=output, job=conversation.job(call)
    )
