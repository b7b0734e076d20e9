"""The payloads and replies of the plugins that livectx writes for clients without hooks."""

import os
from collections.abc import Mapping
from typing import ClassVar

from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Reset, Response
from livectx.core.clients.payloads import tool_calls
from livectx.core.clients.values import Environment, Json, count_at, text_at

COMMON_MOMENTS: Mapping[str, tuple[Moment, Reset | None]] = {
    "start": (Moment.START, Reset.DISK),
    "request": (Moment.STEP, None),
    "before_tool": (Moment.BEFORE_TOOL, None),
    "after_tool": (Moment.STEP, None),
    "turn_end": (Moment.TURN_END, None),
    "end": (Moment.END, None),
}


class PluginConversation(Conversation):
    """Such a plugin puts the whole view into each request to the model, where it does not stay."""

    cap = 100_000
    persists = False
    marks_batches = True
    moments: ClassVar[Mapping[str, tuple[Moment, Reset | None]]]
    giving_context: ClassVar[tuple[str, ...]]
    """The events whose answer goes into the requests to the model."""

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        name, session, cwd = (text_at(payload, key) for key in ("event", "session_id", "cwd"))
        if name not in self.moments or not session or not os.path.isabs(cwd):
            return None
        return HookEvent(
            self.moments[name][0],
            name,
            session,
            cwd,
            folder=cwd,
            reset=self.moments[name][1],
            prompt=text_at(payload, "prompt"),
            calls=tool_calls(payload),
            takes_text=name in self.giving_context,
            is_continued=payload.get("is_continued") is True,
            reported_tokens=count_at(payload, "context_tokens") or None,
        )

    def takes_reminders(self, event: HookEvent) -> bool:
        # The plugin adds them to the result of the call, which stays in the conversation.
        return event.name in ("before_tool", "after_tool")

    def reply(self, event: HookEvent, response: Response) -> Json:
        receipt = {"systemMessage": response.receipt} if response.receipt else {}
        if event.name in self.giving_context:
            return {"context": response.text} | receipt
        parts = {"reminder": response.text, "refusal": response.refusal}
        return {key: text for key, text in parts.items() if text} | receipt
