"""What guards learn from each client's payloads and transcripts, and the replies that they give it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients import CLIENTS
from livectx.core.clients.actions import Edit, Result, ToolCall
from livectx.core.clients.events import Response
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.patches import patch_edits
from support.sandbox import PAYLOADS

ROOT = "/home/user/project"
BUMP = (Edit(f"{ROOT}/a.py", "x = 1", "x = 2"),)


def event_of(sample, **fields):
    """`sample` names a recorded payload. OpenCode's are livectx's own, so for it there is only the event's name."""
    client, _, name = sample.partition("/")
    if client == "opencode":
        payload = {"event": name, "session_id": "s", "cwd": ROOT}
    else:
        payload = json.loads((PAYLOADS / f"{sample}.json").read_text())
    conversation = CLIENTS[client].conversation
    return conversation, conversation.event(payload | fields, {})


def actions(sample, **fields):
    conversation, event = event_of(sample, **fields)
    return conversation.with_actions(event, PathFinder(event.cwd, event.cwd)).actions


def results(sample, **fields):
    return [action.result.name for action in actions(sample, **fields)]


def transcript(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries))
    return str(path)


def edits_of(patch):
    return list(patch_edits(patch, PathFinder(ROOT, ROOT).absolute))


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("claude-code/PreToolUse.shell", {"script": "echo ok", "folder": ROOT}),
        ("claude-code/PreToolUse.monitor", {"script": "echo ok", "folder": ROOT}),
        ("claude-code/PreToolUse.edit", {"edits": BUMP}),
        ("claude-code/PreToolUse.write", {"edits": (Edit(f"{ROOT}/a.py", None, "x = 1\n"),)}),
        ("claude-code/PreToolUse.notebook", {"edits": (Edit(f"{ROOT}/n.ipynb", "", "x = 2"),)}),
        ("codex/PreToolUse.code-mode", {"script": "echo ok; exit 3", "folder": f"{ROOT}/sub"}),
        ("codex/PreToolUse.edit", {"edits": BUMP}),
        ("gemini-cli/BeforeTool.shell", {"script": "echo ok", "folder": ROOT}),
        ("gemini-cli/BeforeTool.edit", {"edits": BUMP}),
    ],
)
def test_a_call_that_is_about_to_run(sample, expected):
    (action,) = actions(sample)
    assert action.result is Result.NOT_RUN_YET
    assert action.script == expected.get("script", "")
    assert {run.folder for run in action.runs} == {expected.get("folder")} - {None}
    assert tuple(action.edits) == expected.get("edits", ())


def test_the_other_tools_that_edit():
    changes = {"file_path": "a.py", "edits": [{"old_string": "x = 1", "new_string": "x = 2"}] * 2}
    assert actions("claude-code/PreToolUse.edit", tool_name="MultiEdit", tool_input=changes)[0].edits == [*BUMP, *BUMP]
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch"
    tools = [
        {"name": "edit", "input": {"filePath": "a.py", "oldString": "x = 1", "newString": "x = 2"}},
        {"name": "apply_patch", "input": {"patchText": patch}},
        {"name": "read", "input": {"filePath": "a.py"}},
    ]
    edit, patched, read = actions("opencode/before_tool", tools=tools)
    assert edit.edits == patched.edits == list(BUMP)
    assert [use.path for use in read.reads] == [f"{ROOT}/a.py"]
    assert read.changes == ()


def test_the_folder_in_which_a_command_starts():
    assert (
        actions("gemini-cli/BeforeTool.shell", tool_input={"command": "ls", "dir_path": "a"})[0].runs[0].folder
        == f"{ROOT}/a"
    )
    call = {"name": "bash", "input": {"command": "ls", "workdir": "a"}}
    assert actions("opencode/before_tool", tools=[call])[0].runs[0].folder == f"{ROOT}/a"
    after_cd = {"tool_input": {"command": "cd a/b && ls"}, "cwd": f"{ROOT}/a/b"}
    assert actions("claude-code/PostToolUse", **after_cd)[0].runs[0].folder == ROOT
    assert actions("claude-code/PreToolUse.shell", **after_cd)[0].runs[0].folder == f"{ROOT}/a/b"


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"stdout": "Exit code 3"}, "SUCCEEDED"),
        ({"stdout": "", "interrupted": True}, "FAILED"),
        ({"stdout": "", "exitMeaning": "no_match"}, "FAILED"),
        ({"stdout": "", "backgroundTaskId": "b1"}, "RUNNING"),
        ({"taskId": "b1"}, "RUNNING"),
        (None, "UNKNOWN"),
    ],
)
def test_the_result_of_a_command_in_claude_code(response, expected):
    assert results("claude-code/PostToolUse", tool_response=response) == [expected]


def test_claude_code_reports_each_result_once_and_a_refused_call_touches_nothing():
    assert results("claude-code/PostToolUseFailure.exit") == ["FAILED"]
    assert event_of("claude-code/PostToolBatch")[1].ends_batch
    _, event = event_of("claude-code/PostToolBatch.denied")
    assert event.calls == ()
    assert event.ends_batch is True


def test_claude_code_is_given_no_text_before_a_call_that_the_user_may_yet_decline():
    conversation, event = event_of("claude-code/PreToolUse.shell")
    assert event.can_be_answered is False
    assert not conversation.takes_reminders(event)


@pytest.mark.parametrize(("code", "expected"), [(0, "SUCCEEDED"), (3, "FAILED"), (None, "UNKNOWN")])
def test_codex_has_the_exit_code_only_in_its_transcript(tmp_path, code, expected):
    items = ({"id": "call_1", "exit_code": code}, {"id": "call_2", "exit_code": 0})
    path = transcript(tmp_path / "t.jsonl", *({"type": "event_msg", "payload": {"item": item}} for item in items))
    assert results("codex/PostToolUse.failed", transcript_path=path, tool_use_id="call_1") == [expected]


def test_a_patch_in_a_codex_script_counts_unless_codex_reports_it_again():
    (alone,) = actions("codex/PreToolUse.shell-patch")
    assert alone.edits == []
    (patch,) = actions("codex/PreToolUse.shell-patch", tool_input={"command": f"cd a\n{alone.script}\necho done"})
    assert patch.edits == [Edit(f"{ROOT}/a/h.py", None, "x = 1")]
    mention = alone.script.replace("apply_patch", "cat")
    assert actions("codex/PreToolUse.shell-patch", tool_input={"command": mention})[0].changes == ()
    assert actions("codex/PostToolUse.edit")[0].edits == list(BUMP)
    assert actions("codex/PostToolUse.edit", tool_response="Exit code: 1\n")[0].changes == ()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Output: Exit Code: 3\nProcess Group PGID: 7", "SUCCEEDED"),
        ("Output: a\nExit Code: 3\nb\nProcess Group PGID: 7", "SUCCEEDED"),
        ("Output: a\nSignal: 9\nProcess Group PGID: 7", "FAILED"),
        ("Output: a\nExit Code: 3\nBackground PIDs: 8, 9\nProcess Group PGID: 7", "FAILED"),
        ("Command moved to background (PID: 7).", "RUNNING"),
        ("Command was cancelled by user before it could complete.", "RUNNING"),
    ],
)
def test_the_result_of_a_command_in_gemini_cli(content, expected):
    assert results("gemini-cli/AfterTool.failed", tool_response={"llmContent": content}) == [expected]


def test_an_edit_that_failed_in_gemini_cli_changes_nothing():
    after = {"hook_event_name": "AfterTool"}
    assert results("gemini-cli/BeforeTool.edit", **after, tool_response={"llmContent": "Done."}) == ["SUCCEEDED"]
    assert (
        actions("gemini-cli/BeforeTool.edit", **after, tool_response={"error": {"type": "file_not_found"}})[0].changes
        == ()
    )


@pytest.mark.parametrize(("code", "expected"), [(0, "SUCCEEDED"), (3, "FAILED"), (None, "FAILED")])
def test_opencode_reports_each_result_once(code, expected):
    tools = [{"name": "bash", "input": {"command": "ls"}, "tool_response": {"exit": code}}]
    assert results("opencode/after_tool", tools=tools) == [expected]
    assert event_of("opencode/request", tools=tools)[1].ends_batch


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_patch_adds_deletes_and_moves(line_end):
    patch = (
        "*** Begin Patch\n*** Add File: a\n+1\n+2\n*** Delete File: b\n"
        "*** Update File: c\n*** Move to: d\n@@ def f\n 1\n-2\n+3\n*** Update File: e\n*** Move to: f\n*** End Patch\n"
    )
    expected = [("a", None, "1\n2"), ("b", None, ""), ("c", None, ""), ("d", "1\n2", "1\n3"), ("e", None, "")]
    expected.append(("f", "", ""))
    assert edits_of(patch.replace("\n", line_end)) == [Edit(f"{ROOT}/{name}", *texts) for name, *texts in expected]


def test_a_patch_that_is_cut_short_or_past_a_limit_has_no_edits():
    added = "*** Add File: a\n+1\n"
    assert edits_of(f"*** Begin Patch\n{added}") == []
    assert edits_of(f"*** Begin Patch\n{added * 1001}*** End Patch") == []
    assert edits_of(f"*** Begin Patch\n{added}+{'x' * 2_100_000}\n*** End Patch") == []


PATCH_LINES = [
    "*** Add File: a",
    "*** Update File: b",
    "*** Delete File: c",
    "*** Move to: d",
    "@@",
    "+x",
    "-y",
    "",
    "\r",
]


@given(st.lists(st.sampled_from(PATCH_LINES), max_size=12))
def test_any_patch_has_an_edit_for_each_file_that_it_heads_and_for_no_unnamed_one(lines):
    edited = {edit.path[-1] for edit in edits_of("\n".join(["*** Begin Patch", *lines, "*** End Patch"]))}
    assert {line[-1] for line in lines if "File" in line} <= edited <= {line[-1] for line in lines if "*" in line}


def claude_reply(**usage):
    return {"type": "assistant", "message": {"usage": usage}}


def codex_count(info):
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


@pytest.mark.parametrize(
    ("sample", "measured", "unmeasured", "compacted"),
    [
        (
            "claude-code/PostToolUse",
            claude_reply(input_tokens=100, cache_creation_input_tokens=20, cache_read_input_tokens=3),
            claude_reply(input_tokens=0),
            {"type": "system", "subtype": "compact_boundary"},
        ),
        (
            "codex/PostToolUse",
            codex_count({"last_token_usage": {"input_tokens": 123}}),
            codex_count(None),
            {"type": "compacted", "payload": {}},
        ),
        (
            "gemini-cli/AfterTool",
            {"type": "gemini", "tokens": {"input": 123}},
            {"type": "gemini", "tokens": None},
            {"$patch": {"removeIds": ["1"]}},
        ),
    ],
)
def test_the_size_of_the_context_is_the_last_one_measured(tmp_path, sample, measured, unmeasured, compacted):
    def tokens(*entries):
        conversation, event = event_of(sample, transcript_path=transcript(tmp_path / "t.jsonl", *entries))
        return conversation.context_tokens(event)

    assert tokens(compacted, measured, unmeasured) == 123
    assert tokens(measured, compacted) is tokens(unmeasured) is tokens() is None


def test_a_claude_code_subagent_has_a_context_of_its_own(tmp_path):
    parent = transcript(tmp_path / "s.jsonl", claude_reply(input_tokens=900))
    transcript(tmp_path / "s/subagents/agent-a1.jsonl", claude_reply(input_tokens=50))
    conversation, event = event_of("claude-code/PostToolUse.subagent", transcript_path=parent, agent_id="a1")
    assert conversation.context_tokens(event) == 50


@pytest.mark.parametrize("sample", ["claude-code/Stop", "codex/Stop", "gemini-cli/AfterAgent"])
def test_the_end_of_a_turn_is_no_prompt_and_says_whether_it_was_continued(sample):
    first, continued = (event_of(name)[1] for name in (sample, f"{sample}.continued"))
    assert not first.is_continued
    assert continued.is_continued
    assert first.prompt == continued.prompt == ""


@pytest.mark.parametrize(
    "sample",
    [
        *("claude-code/PreToolUse.shell", "codex/PreToolUse.shell", "gemini-cli/BeforeTool.shell"),
        *("claude-code/Stop", "codex/Stop", "gemini-cli/AfterAgent", "opencode/before_tool", "opencode/turn_end"),
    ],
)
def test_with_nothing_to_say_nothing_is_printed(sample):
    conversation, event = event_of(sample)
    assert conversation.reply(event, Response()) == {}


@pytest.mark.parametrize(("sample", "more"), [("shell", {}), ("code-mode", {"additionalContext": "No."})])
def test_a_refusal_that_a_codex_script_could_catch_is_also_given_as_text(sample, more):
    conversation, event = event_of(f"codex/PreToolUse.{sample}")
    denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "No."}
    assert conversation.reply(event, Response(refusal="No.")) == {"hookSpecificOutput": denial | more}


@pytest.mark.parametrize(
    ("sample", "fields"),
    [
        ("claude-code/PreToolUse.shell", {"tool_name": "mcp__jira__create_issue"}),
        ("codex/PreToolUse.shell", {"tool_name": "mcp__jira__create_issue", "tool_input": {}}),
        ("gemini-cli/BeforeTool.shell", {"tool_name": "mcp_jira_create_issue"}),
        ("qwen-code/PreToolUse.shell", {"tool_name": "mcp__jira__create_issue"}),
        ("copilot/preToolUse.shell", {"toolName": "jira-create_issue"}),
        ("opencode/before_tool", {"tools": [{"name": "jira_create_issue", "input": {}}]}),
    ],
)
def test_an_mcp_tool_has_the_same_name_in_every_client(sample, fields):
    assert "jira/create_issue" in actions(sample, **fields)[0].mcp_names


@pytest.mark.parametrize(
    ("name", "given", "changed"),
    [
        ("fs__write_file", {"path": "a.py", "content": "x"}, ["a.py"]),
        ("fs__move_file", {"source": "a.py", "destination": "b.py"}, ["a.py", "b.py"]),
        ("fs__read_text_file", {"path": "a.py"}, []),
        ("github__create_or_update_file", {"repo": "r", "path": "a.py", "content": "x"}, []),
    ],
)
def test_an_mcp_tool_that_plainly_writes_a_path_changes_it(name, given, changed):
    (action,) = actions("claude-code/PreToolUse.shell", tool_name=f"mcp__{name}", tool_input=given)
    assert [change.path for change in action.changes] == [f"{ROOT}/{one}" for one in changed]


@pytest.mark.parametrize(
    ("client", "word", "expected"),
    [
        ("gemini-cli", "generated/api.ts", ["src/generated/api.ts"]),
        ("gemini-cli", "@src/generated/api.ts", ["src/generated/api.ts"]),
        ("pi", "file://ROOT/src/my%20file.ts", ["src/my file.ts"]),
        ("pi", "@types/a.ts", ["types/a.ts", "@types/a.ts"]),
    ],
)
def test_a_path_counts_as_its_client_resolves_it(box, client, word, expected):
    box.write("src/generated/api.ts", "x")
    conversation, root = CLIENTS[client].conversation, str(box.project)
    call = ToolCall("replace", {"file_path": word, "old_string": "x"})
    call = ToolCall("edit", {"path": word.replace("ROOT", root)}) if client == "pi" else call
    assert conversation.paths_of(call, PathFinder(root, root)) == [f"{root}/{one}" for one in expected]


def test_a_patch_may_indent_its_headers():
    assert edits_of("*** Begin Patch\n  *** Update File: a.py\n@@\n-x = 1\n+x = 2\n  *** End Patch") == list(BUMP)


def test_the_plain_commands_of_powershell_are_read():
    given = {"command": r"cd web; & npm.cmd install; rm src\a.ts"}
    (action,) = actions("claude-code/PreToolUse.shell", tool_name="PowerShell", tool_input=given)
    assert [run.invocations[0].program for run in action.runs] == ["cd", "npm", "rm"]
    assert [change.path for change in action.changes] == [f"{ROOT}/web/src/a.ts"]
