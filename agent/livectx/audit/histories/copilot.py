"""Copilot CLI's past sessions. Each has one file, into which its subagents write too."""

import re
from collections.abc import Iterator

from livectx.audit.histories.reading import converted, files, opening, step, time_of
from livectx.audit.history import PastEvent, PastSession, Skip, entries
from livectx.core.clients.actions import ToolCall
from livectx.core.clients.copilot import CLIENT
from livectx.core.clients.events import Moment
from livectx.core.clients.values import Json, text_at

_VERSION = 1
_WANTED = re.compile(
    rb'\{"type": ?"(?:tool\.execution_(?:start|complete)|user\.message|assistant\.(?:message|turn_end)'
    rb'|session\.(?:resume|context_changed|compaction_complete))"'
)
# It comes after the line that says how a command has ended.
_ADDED_BY_HOOKS = re.compile(r'\n\nTool "[^"\n]*" succeeded\. Additional guidance from postToolUse hooks:\n')


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    for path in files(settings_folder, "session-state/*/events.jsonl", since):
        if found := opening(path, skip, _describe):
            yield PastSession(CLIENT.name, *found, (path,))


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    path = session.paths[0]
    return converted(path, skip, entries(path, skip, _WANTED.match), _Transcript(session.folder).events_of)


def _describe(entry: Json) -> tuple[str, str]:
    data = entry["data"]
    if data["version"] > _VERSION:
        raise ValueError("a newer version")
    return text_at(data, "sessionId"), text_at(data["context"], "cwd")


class _Transcript:
    """Follows one file, in which a call's start and its end are separate entries."""

    def __init__(self, folder: str) -> None:
        self._cwd = folder
        self._has_answered = False
        self._waiting: dict[tuple[str, str], ToolCall] = {}

    def events_of(self, entry: Json) -> Iterator[PastEvent]:
        kind, data, key = entry["type"], entry["data"], text_at(entry, "id")
        agent = text_at(entry, "agentId") or text_at(data, "parentToolCallId")
        if kind == "tool.execution_start":
            # The arguments of `apply_patch` are the patch itself.
            given = data.get("arguments") or {}
            given = {"command": given} if isinstance(given, str) else given
            self._waiting[agent, data["toolCallId"]] = ToolCall(text_at(data, "toolName"), given, data["toolCallId"])
        elif kind == "tool.execution_complete":
            if call := self._waiting.pop((agent, data["toolCallId"]), None):
                output = _ADDED_BY_HOOKS.split(text_at(data.get("result") or {}, "content"), 1)[0]
                call = call._replace(response={"resultType": "success", "textResultForLlm": output})
                # A command that fails is a success too.
                yield step(CLIENT.conversation, call, time_of(entry), self._cwd, key, has_run=data["success"] is True)
        elif agent:
            return
        elif kind in ("session.resume", "session.context_changed"):
            self._cwd = text_at(data.get("context") or data, "cwd") or self._cwd
        elif kind == "user.message":
            yield PastEvent(Moment.PROMPT, time_of(entry), self._cwd, key, prompt=text_at(data, "content"))
        elif kind == "assistant.message":
            self._has_answered = not data.get("toolRequests")
        elif kind == "assistant.turn_end" and self._has_answered:
            # What it calls a turn is one reply of the model's.
            self._has_answered = False
            yield PastEvent(Moment.TURN_END, time_of(entry), self._cwd, key)
        elif kind == "session.compaction_complete" and data.get("success"):
            yield PastEvent(Moment.COMPACTED, time_of(entry), self._cwd, key)
