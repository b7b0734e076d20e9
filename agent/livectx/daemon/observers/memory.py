"""Telling the memory of each session's start and end, and of the notes that the session writes."""

from collections.abc import Iterable, Iterator, Mapping

from livectx.core.clients.actions import ToolCall
from livectx.core.clients.events import Moment
from livectx.core.delivery.hook import Hook
from livectx.daemon.services.memory import MemoryService
from livectx.memory import notes

_WRITING_TOOLS = ("memory_log_thought", "memory_set_context", "memory_write")
_MOST_PARAMETERS = 100


class MemoryObserver:
    """Notes a session's own writes before it is answered, so that they are not echoed to it."""

    name = "memory"
    sees_skipped_subagents = False

    def __init__(self, memory: MemoryService) -> None:
        self._memory = memory

    def observe(self, hook: Hook) -> None:
        event = hook.event
        self._memory.authors.add(hook.session.key, map(notes.fingerprint, _notes_written(event.calls)))
        if event.moment in (Moment.START, Moment.RESUME, Moment.END) and not event.agent:
            self._memory.record_session(hook.session)


def _notes_written(calls: Iterable[ToolCall]) -> Iterator[Mapping[str, object]]:
    """Each client names an MCP tool in its own way, but all end with the tool's own name."""
    for call in calls:
        if call.name.endswith("memory_note"):
            yield {"content": str(call.given.get("text")).strip()}
        elif call.name.endswith("memory_handoff"):
            yield {"content": notes.handoff_text(call.given)}
        elif call.name.endswith(_WRITING_TOOLS):
            yield call.given
            if isinstance(values := call.given.get("params"), list):
                yield from ({"content": value} for value in values[:_MOST_PARAMETERS])
