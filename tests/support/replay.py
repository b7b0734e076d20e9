"""Real sessions of Claude Code, put to the guards' step as the payloads that their hooks would have been given."""

import json
from typing import NamedTuple

from livectx.core.clients import CLIENTS
from livectx.core.clients.mentions import PathFinder
from livectx.core.delivery.surroundings import DiskSurroundings
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.step import GuardState, Situation, Verdict, step
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import Rule
from livectx.text.blocks import split_blocks

CONVERSATION = CLIENTS["claude-code"].conversation


class Call(NamedTuple):
    id: str
    root: str
    tool: str
    given: dict
    has_failed: bool
    output: str
    verdict: Verdict

    @property
    def command(self):
        return self.given.get("command", "")


def replay(transcript, rules):
    """Yield each call with what the guards make of it. A call that they refuse is taken to run, as it did."""
    entries = [json.loads(line) for line in transcript.read_text().splitlines()]
    root, state = entries[0]["cwd"], GuardState()
    guards = GuardSet([Rule("CLAUDE.md", "rules", rules, split_blocks(without_marks(rules)), f"{root}/CLAUDE.md")])

    def happen(entry, name, **fields):
        nonlocal state
        payload = {"hook_event_name": name, "session_id": entry["sessionId"], "cwd": entry["cwd"], **fields}
        finder = PathFinder(entry["cwd"], root)
        event = CONVERSATION.with_actions(CONVERSATION.event(payload, {}), finder)
        state, verdict = step(state, event, Situation(guards, DiskSurroundings(root, finder)))
        return verdict

    uses = {}
    for entry in entries:
        content = entry.get("message", {}).get("content", [])
        if isinstance(content, str):
            happen(entry, "UserPromptSubmit", prompt=content)
            continue
        for block in content:
            if block["type"] == "tool_use":
                uses[block["id"]] = (
                    entry,
                    {"tool_name": block["name"], "tool_input": block["input"], "tool_use_id": block["id"]},
                )
            elif block["tool_use_id"] in uses:
                # The calls of one reply are written down together, but each is asked about only when it is its turn.
                asked, call = uses.pop(block["tool_use_id"])
                verdict, output, has_failed = (
                    happen(asked, "PreToolUse", **call),
                    block["content"],
                    bool(block.get("is_error")),
                )
                if has_failed:
                    happen(entry, "PostToolUseFailure", **call, error=output)
                else:
                    happen(entry, "PostToolUse", **call, tool_response={"stdout": output})
                yield Call(
                    call["tool_use_id"], root, call["tool_name"], call["tool_input"], has_failed, output, verdict
                )
