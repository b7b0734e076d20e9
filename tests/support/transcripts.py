"""Entries in the form of a transcript of Claude Code."""

import json
import time

from livectx.text.measure import timestamp


def write_entries(session, *entries):
    """Append (id, parent, kind) to the transcript. The kind is `user`, `assistant`, or injected text."""
    with session.transcript.open("a") as file:
        for own, parent, kind in entries:
            entry = {"parentUuid": parent, "type": kind, "uuid": own, "timestamp": timestamp(time.time() + 1)}
            if kind not in ("user", "assistant"):
                attachment = {"type": "hook_additional_context", "content": [kind], "hookEvent": "UserPromptSubmit"}
                entry |= {"type": "attachment", "attachment": attachment}
            file.write(json.dumps(entry, separators=(",", ":")) + "\n")
