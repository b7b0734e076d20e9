"""The readers of transcripts on bad input. The tests of real clients prove them on what those really write."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from livectx.audit import history
from livectx.audit.histories import HISTORIES

FOLDER = "/shop"
COMMANDS = ["make a", "make b", "make c"]
STAMP = {"timestamp": "2026-03-01T10:00:00.000Z"}


def codex_entry(kind, **payload):
    return {**STAMP, "type": kind, "payload": payload}


def codex_call(name, given, output):
    return [
        codex_entry("response_item", type="function_call", name=name, arguments=json.dumps(given), call_id="1"),
        codex_entry("response_item", type="function_call_output", call_id="1", output=output),
    ]


def codex(command):
    return codex_call("exec_command", {"cmd": command}, "Process exited with code 0\nOutput:\n")


def copilot(command):
    start = {"toolCallId": "1", "toolName": "bash", "arguments": {"command": command}}
    end = {"toolCallId": "1", "success": True, "result": {"content": "<shellId: 0 completed with exit code 0>"}}
    return [
        {"type": "tool.execution_start", "data": start, **STAMP},
        {"type": "tool.execution_complete", "data": end, "id": command, **STAMP},
    ]


def gemini_cli(command):
    output = "Output: \nProcess Group PGID: 7\n\n<hook_context>Be brief.</hook_context>"
    call = {"id": "1", "name": "run_shell_command", "args": {"command": command}, "status": "success", **STAMP}
    call["result"] = [{"functionResponse": {"response": {"output": output}}}]
    return [{"id": command, **STAMP, "type": "gemini", "content": "", "toolCalls": [call]}]


def qwen_code(command):
    call = {"functionCall": {"id": "1", "name": "run_shell_command", "args": {"command": command}}}
    output = "Exit Code: 0\nSignal: (none)\nProcess Group PGID: 7"
    answer = {"functionResponse": {"id": "1", "response": {"output": output}}}
    return [
        {**STAMP, "type": "assistant", "message": {"parts": [call]}},
        {"uuid": command, **STAMP, "type": "tool_result", "message": {"parts": [answer]}},
    ]


def pi(command):
    call = {"type": "toolCall", "id": "1", "name": "bash", "arguments": {"command": command}}
    answer = {"role": "toolResult", "toolCallId": "1", "content": [{"text": ""}], "isError": False}
    return [
        {"type": "message", **STAMP, "message": {"role": "assistant", "content": [call]}},
        {"type": "message", "id": command, **STAMP, "message": answer},
    ]


FORMATS = {
    "codex": ("sessions/2026/03/01/rollout-{}.jsonl", codex_entry("session_meta", id="s", cwd=FOLDER), codex),
    "copilot": (
        "session-state/{}/events.jsonl",
        {"type": "session.start", "data": {"sessionId": "s", "version": 1, "context": {"cwd": FOLDER}}},
        copilot,
    ),
    "gemini-cli": ("tmp/shop/chats/session-{}.jsonl", {"sessionId": "s"}, gemini_cli),
    "qwen-code": ("projects/shop/chats/{}.jsonl", {"sessionId": "s", "cwd": FOLDER}, qwen_code),
    "pi": ("sessions/shop/{}.jsonl", {"type": "session", "version": 3, "id": "s", "cwd": FOLDER}, pi),
}
each_client = pytest.mark.parametrize("name", FORMATS)


def whole(name):
    _, opening, call = FORMATS[name]
    return [opening, *(entry for command in COMMANDS for entry in call(command))]


def write(folder, name, entries, file="a"):
    path = folder / FORMATS[name][0].format(file)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(one if isinstance(one, bytes) else json.dumps(one).encode() + b"\n" for one in entries))
    if name == "gemini-cli":
        (folder / "tmp/shop/.project_root").write_text(FOLDER)
    return path


def read(folder, name, since=0):
    """The events of all sessions, and the reasons for what was skipped."""
    reasons, reader = [], HISTORIES[name]

    def skip(path, reason):
        reasons.append(reason)

    found = list(reader.sessions(str(folder), since, skip))
    return [event.with_result() for session in found for event in reader.events(session, skip)], reasons


def passed(events):
    return [event.call.given.get("command") for event in events if event.result.name == "SUCCEEDED"]


@each_client
def test_calls_with_one_id_have_their_own_keys_and_a_copy_has_the_same(tmp_path, name):
    write(tmp_path, name, whole(name))
    write(tmp_path, name, whole(name), "copy")
    events, reasons = read(tmp_path, name)
    assert sorted(passed(events)) == sorted(COMMANDS * 2)
    assert len({event.key for event in events}) == len(COMMANDS)
    assert reasons == []


@each_client
def test_an_old_or_empty_file_is_left_alone(tmp_path, name):
    write(tmp_path, name, [], "empty")
    assert read(tmp_path, name) == ([], [])
    written = write(tmp_path, name, whole(name)).stat().st_mtime
    assert read(tmp_path, name, written + 1) == ([], [])


@each_client
@pytest.mark.parametrize(
    "line", [b'{"type": "us\n', b"\xff\x00\n", b"[1]\n", b"[" * 5000 + b"\n", b"x" * 20_000 + b"\n"], ids=len
)
def test_a_bad_line_costs_only_itself(tmp_path, monkeypatch, name, line):
    monkeypatch.setattr(history, "MOST_LINE_BYTES", 10_000)
    entries = whole(name)
    write(tmp_path, name, [*entries[:2], line, *entries[2:]])
    events, reasons = read(tmp_path, name)
    assert passed(events) == COMMANDS
    assert len(reasons) == 1


@each_client
def test_a_file_that_is_cut_off_loses_only_its_last_call(tmp_path, name):
    path = write(tmp_path, name, whole(name))
    path.write_bytes(path.read_bytes()[:-20])
    events, reasons = read(tmp_path, name)
    assert passed(events) == COMMANDS[:2]
    assert reasons == ["has a line that is cut off or is not JSON"]


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        *((name, {"kind": "new"}) for name in FORMATS),
        ("pi", FORMATS["pi"][1] | {"version": 4}),
        ("copilot", {"data": FORMATS["copilot"][1]["data"] | {"version": 2}}),
    ],
)
def test_a_file_of_an_unknown_format_costs_only_itself(tmp_path, name, opening):
    write(tmp_path, name, [opening, *whole(name)[1:]], "new")
    write(tmp_path, name, whole(name))
    events, reasons = read(tmp_path, name)
    assert passed(events) == COMMANDS
    assert reasons == ["is in a format that this livectx does not know"]


def spoiled(value, chance):
    if chance.random() < 0.1:
        return chance.choice([None, 7, 1e400, True, "", "\ud800", [], [7], {}, {"a": []}])
    if isinstance(value, dict):
        return {key: spoiled(inner, chance) for key, inner in value.items()}
    return [spoiled(inner, chance) for inner in value] if isinstance(value, list) else value


@each_client
def test_values_of_wrong_types_cost_only_their_entries(tmp_path, name):
    chance, (_, opening, call), told = random.Random(1), FORMATS[name], 0
    for _ in range(150):
        write(tmp_path, name, [spoiled(opening, chance)], "other")
        write(tmp_path, name, [opening, *(spoiled(entry, chance) for entry in call("make a")), *call("make b")])
        events, reasons = read(tmp_path, name)
        assert passed(events)[-1] == "make b"
        for event in events:
            assert isinstance(event.call.given, dict)
            assert isinstance(event.call.id, str)
        told += "has an entry of an unknown shape" in reasons
    assert told


@pytest.mark.parametrize(
    ("tool", "given", "output", "script", "result"),
    [
        ("shell", {"command": ["bash", "-lc", "a | b"]}, '{"output":"","metadata":{"exit_code":2}}', "a | b", "FAILED"),
        ("shell", {"command": ["ls", "a b"]}, "exec command rejected by user", "ls 'a b'", "NOT_RUN_YET"),
        ("shell_command", {"command": "ls"}, "Exit code: 0\nWall time: 1\nOutput:\nExit code: 1", "ls", "SUCCEEDED"),
    ],
)
def test_the_shell_tools_of_an_older_codex(tmp_path, tool, given, output, script, result):
    write(tmp_path, "codex", [FORMATS["codex"][1], *codex_call(tool, given | {"workdir": "/shop/api"}, output)])
    ((event,), _) = read(tmp_path, "codex")
    assert event.call[:2] == ("Bash", {"command": script})
    assert event.cwd == "/shop/api"
    assert event.result.name == result


def test_codex_subagents_at_any_depth_are_merged_by_time_and_a_circle_ends(tmp_path):
    def thread(name, parent, *seconds):
        calls = [
            entry | {"timestamp": f"2026-03-01T10:00:0{second}Z"} for second in seconds for entry in codex(str(second))
        ]
        meta = codex_entry("session_meta", id=name, cwd=FOLDER, parent_thread_id=parent)
        write(tmp_path, "codex", [meta, *calls], name)

    thread("a", "b", 2, 5)
    thread("b", "c", 3)
    thread("c", None, 1, 4)
    thread("d", "d", 0)
    assert passed(read(tmp_path, "codex")[0]) == ["1", "2", "3", "4", "5", "0"]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "opencode").mkdir()
    return tmp_path / "opencode/opencode.db"


def test_opencodes_bad_rows_cost_only_themselves_and_its_store_is_left_as_it_was(tmp_path, store):
    state = {"status": "completed", "input": {"command": "make"}, "metadata": {"exit": 0}, "time": {"end": 1}}
    good = json.dumps({"type": "tool", "tool": "bash", "state": state})
    with closing(sqlite3.connect(store, isolation_level=None)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TABLE session AS SELECT 's' id, NULL parent_id, '{FOLDER}' directory, 1 time_created, 1 time_updated;
            CREATE TABLE message AS SELECT 'm' id, 's' session_id, 1 time_created, '{{"time": {{"created": 1}}}}' data;
            CREATE TABLE part (id, message_id, data);
        """)
        database.executemany("INSERT INTO part VALUES (?, 'm', ?)", enumerate([good[:-9], "[]", b"\xff", good]))
        assert passed(read(tmp_path, "opencode")[0]) == ["make"]
    before = store.read_bytes()
    events, reasons = read(tmp_path, "opencode")
    assert passed(events) == ["make"]
    assert reasons == ["has an entry of an unknown shape"] * 3
    assert list(store.parent.iterdir()) == [store]
    assert store.read_bytes() == before


def test_an_opencode_store_that_is_damaged_is_skipped(tmp_path, store):
    store.write_text("not a database" * 100)
    assert read(tmp_path, "opencode") == ([], ["cannot be read (SQLITE_NOTADB)"])
