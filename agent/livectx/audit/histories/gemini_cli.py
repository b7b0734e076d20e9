"""Gemini CLI's past sessions. It writes a message again, whole, each time that the message changes."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from livectx.audit.histories.reading import UNKNOWN_FORMAT, converted, files, in_order, opening, step, text_of, time_of
from livectx.audit.history import PastEvent, PastSession, Skip, entries
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.clients.gemini_cli import CLIENT
from livectx.core.clients.values import Json, text_at

_HEAD_BYTES = 200
# The user's message that repeats a tool's result is of no interest.
_WANTED = re.compile(rb'"type": ?"(?:gemini"|user"(?!, ?"content": ?\[\{"functionResponse"))')
_NOT_PROMPTS = ("<session_context>", "<state_snapshot>")
_AFTER_COMPACTION = "Got it. Thanks for the additional context!"


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for path in files(settings_folder, "tmp/*/chats/session-*.json", since):
        skip(path, UNKNOWN_FORMAT)
    for path in files(settings_folder, "tmp/*/chats/session-*.jsonl", since):
        if found := opening(path, skip, partial(_describe, path)):
            subagents = files(os.path.join(os.path.dirname(path), os.path.basename(found[0])), "*.jsonl")
            yield PastSession(CLIENT.name, *found, (path, *subagents))


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    def read(path: str, skip: Skip) -> Iterator[PastEvent]:
        chat = _Chat(session.folder, is_subagent=path != session.paths[0])
        found = entries(path, skip, lambda line: _WANTED.search(line, 0, _HEAD_BYTES))
        yield from converted(path, skip, found, chat.events_of)
        yield from chat.end_turn()

    return in_order(session.paths, read, skip)


def _describe(path: str, entry: Json) -> tuple[str, str]:
    try:
        folder = os.fsdecode((Path(path).parents[1] / ".project_root").read_bytes()).strip()
    except OSError:
        folder = ""
    return text_at(entry, "sessionId"), folder


class _Chat:
    """Follows one file. A reply gets its calls later, so only what follows it shows that it has ended a turn."""

    def __init__(self, folder: str, *, is_subagent: bool) -> None:
        self._cwd = folder
        self._is_subagent = is_subagent
        self._turn_end: PastEvent | None = None
        self._seen = set[str]()

    def events_of(self, entry: Json) -> Iterator[PastEvent]:
        key, text = text_at(entry, "id"), text_of(entry, "displayContent") or text_of(entry, "content")
        if calls := entry.get("toolCalls"):
            self._turn_end = None
            for call in calls:
                if call["status"] in ("success", "error", "cancelled") and self._is_new(own := f"{key}/{call['id']}"):
                    yield self._step(call, own)
        elif self._is_subagent or not text.strip() or text.startswith(_NOT_PROMPTS) or not self._is_new(key):
            return
        elif entry["type"] == "user":
            yield from self.end_turn()
            yield PastEvent(Moment.PROMPT, time_of(entry), self._cwd, key, prompt=text)
        elif text == _AFTER_COMPACTION:
            yield from self.end_turn()
            yield PastEvent(Moment.COMPACTED, time_of(entry), self._cwd, key)
        elif entry["type"] == "gemini":
            self._turn_end = PastEvent(Moment.TURN_END, time_of(entry), self._cwd, key)

    def end_turn(self) -> Iterator[PastEvent]:
        if self._turn_end:
            yield self._turn_end
        self._turn_end = None

    def _is_new(self, key: str) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _step(self, call: Json, key: str) -> PastEvent:
        responses = (
            part["functionResponse"]["response"] for part in call.get("result") or () if "functionResponse" in part
        )
        output = text_at(next(responses, {}), "output")
        # What a hook has added comes after the lines that say how a command has ended.
        before, added, rest = output.rpartition("\n\n<hook_context>")
        output = before + rest.partition("</hook_context>")[2] if added and "</hook_context>" in rest else output
        made = ToolCall(text_at(call, "name"), call["args"], text_at(call, "id"), {"llmContent": output})
        # A command that fails is a success too.
        return step(CLIENT.conversation, made, time_of(call), self._cwd, key, has_run=call["status"] == "success")
