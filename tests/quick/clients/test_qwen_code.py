"""What Qwen Code's recorded payloads mean."""

import json
from pathlib import Path

import pytest

from livectx.core.clients import CLIENTS
from livectx.core.clients.actions import Result
from livectx.core.clients.events import Moment
from livectx.core.clients.mentions import PathFinder

PAYLOADS = Path(__file__).parents[2] / "payloads/qwen-code"
CONVERSATION = CLIENTS["qwen-code"].conversation
ENDING = "\nSignal: (none)\nProcess Group PGID: 7"


def event(sample, **fields):
    return CONVERSATION.event(json.loads((PAYLOADS / f"{sample}.json").read_text()) | fields, {})


def test_the_prompt_event_after_tools_is_not_the_user_speaking():
    assert event("UserPromptSubmit").moment is Moment.PROMPT
    assert event("UserPromptSubmit.after-tool").moment is Moment.STEP


def test_a_subagents_type_is_taken_from_its_id():
    assert event("PreToolUse.subagent-shell").agent_type == "general-purpose"


def test_a_refused_call_is_not_part_of_its_batch():
    assert [len(event(f"PostToolBatch.{kind}").calls) for kind in ("denied", "failed")] == [0, 1]


@pytest.mark.parametrize(
    ("output", "result"),
    [
        (f"Output: ok\nExit Code: 0{ENDING}", Result.SUCCEEDED),
        (f"Output: \nExit Code: 0{ENDING}\nExit Code: 1{ENDING}", Result.FAILED),
        ("The command goes on in the background.", Result.RUNNING),
    ],
)
def test_a_commands_status_is_in_the_last_lines_of_its_result(output, result):
    ran = event("PostToolUse", tool_response={"llmContent": output})
    assert [action.result for action in CONVERSATION.with_actions(ran, PathFinder("/", "/")).actions] == [result]
