"""Codex's past sessions. Each thread has a rollout file, and a subagent is a thread that names its parent."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from urllib.parse import unquote

from livectx.audit.histories.reading import converted, files, in_order, opening, text_of, time_of
from livectx.audit.history import PastEvent, PastSession, Skip, entries
from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.codex import CLIENT, SCRIPTED_CALL_PREFIX
from livectx.core.clients.events import Moment
from livectx.core.clients.values import Json, text_at
from livectx.text.shell.results import OUTPUT_CHARACTERS

# An entry's type and that of its payload come before anything long.
_HEAD_BYTES = 400
_WANTED = re.compile(
    rb'"type": ?"(?:session_meta|turn_context|compacted|task_complete|user_message|UserMessage'
    rb'|(?:function|custom_tool)_call(?:_output)?|\w+", ?"id": ?"%b[\w-]*)"' % SCRIPTED_CALL_PREFIX.encode()
)
_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "container.exec")
_STATUS = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) (-?\d+)|Process running with session ID (\d+))$", re.M
)
_REFUSAL = re.compile(r"(?:Command|Tool call) blocked by|user (?:rejected|cancelled)|aborted|unsupported call")
# Codex applies such a patch itself, and gives it to its hook as a call of `apply_patch`.
_SHELL_PATCH = re.compile(r"""\s*(?:cd\s+["']?([^\n&]+?)["']?\s*&&\s*)?apply_patch\s*<<""")


def sessions(settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
    threads, parents = dict[str, list[tuple[str, str]]](), dict[str, str]()

    def describe(entry: Json) -> tuple[str, str]:
        meta = entry["payload"]
        if parent := _parent(meta):
            parents[text_at(meta, "id")] = parent
        return text_at(meta, "id"), text_at(meta, "cwd")

    for pattern in ("sessions/*/*/*/rollout-*", "archived_sessions/rollout-*"):
        for path in files(settings_folder, pattern, since):
            if path.endswith(".zst"):
                skip(path, "is compressed")
            elif path.endswith(".jsonl") and (found := opening(path, skip, describe)):
                threads.setdefault(found[0], []).append((path, found[1]))
    families = dict[str, list[tuple[str, str]]]()
    for thread in sorted(threads, key=parents.__contains__):
        families.setdefault(_top(thread, parents), []).extend(threads[thread])
    for top, members in families.items():
        yield PastSession(CLIENT.name, top, members[0][1], tuple(path for path, _ in members))


def events(session: PastSession, skip: Skip) -> Iterator[PastEvent]:
    def read(path: str, skip: Skip) -> Iterator[PastEvent]:
        found = entries(path, skip, lambda line: _WANTED.search(line, 0, _HEAD_BYTES))
        return converted(path, skip, found, _Rollout(session.folder).events_of)

    return in_order(session.paths, read, skip)


def _parent(meta: Json) -> str:
    source = meta.get("source")
    spawn = source.get("subagent") if isinstance(source, dict) else None
    named = spawn.get("thread_spawn", {}) if isinstance(spawn, dict) else {}
    return text_at(meta, "parent_thread_id") or text_at(named, "parent_thread_id")


def _top(thread: str, parents: dict[str, str]) -> str:
    seen = set[str]()
    while thread in parents and thread not in seen:
        seen.add(thread)
        thread = parents[thread]
    return thread


class _Rollout:
    """Follows one file, in which a call and its output are separate entries."""

    def __init__(self, folder: str) -> None:
        self._cwd = folder
        self._is_subagent = False
        self._turn = ""
        self._calls_in_turn = 0
        self._waiting: dict[str, tuple[ToolCall, str]] = {}

    def events_of(self, entry: Json) -> Iterator[PastEvent]:
        payload = entry["payload"]
        kind = payload["type"] if entry["type"] in ("response_item", "event_msg") else entry["type"]
        if kind == "item_completed":
            payload = payload["item"]
            kind = payload["type"]
        if kind == "session_meta":
            self._is_subagent |= bool(_parent(payload))
        elif kind == "turn_context":
            self._cwd = text_at(payload, "cwd") or self._cwd
            if (turn := text_at(payload, "turn_id")) != self._turn:
                self._turn, self._calls_in_turn = turn, 0
        elif kind in ("function_call", "custom_tool_call"):
            # A script is not given to the hook, but each call that it makes is.
            if payload["name"] != "exec":
                self._waiting[payload["call_id"]] = _as_hook_gets_it(payload, self._cwd)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            if waiting := self._waiting.pop(payload["call_id"], None):
                call, cwd = waiting
                yield self._step(entry, call, cwd, *_outcome(call, text_of(payload, "output")))
        elif text_at(payload, "id").startswith(SCRIPTED_CALL_PREFIX):
            if scripted := _scripted_call(payload, self._cwd):
                yield self._step(entry, *scripted, _scripted_result(payload), text_at(payload, "aggregated_output"), "")
        elif not self._is_subagent and (moment := _moment(kind, payload)):
            prompt = text_of(payload, "content") or text_at(payload, "message") if moment is Moment.PROMPT else ""
            key = f"{self._turn or entry['timestamp']}/{self._calls_in_turn}/{moment.name}"
            yield PastEvent(moment, time_of(entry), self._cwd, key, prompt=prompt)

    def _step(self, entry: Json, call: ToolCall, cwd: str, result: Result, output: str, job: str) -> PastEvent:
        # A fork that copies entries gives them new times, and some models repeat the ids of their calls.
        self._calls_in_turn += 1
        key = f"{self._turn}/{self._calls_in_turn}/{call.id}"
        output = output[-OUTPUT_CHARACTERS:]
        return PastEvent(Moment.STEP, time_of(entry), cwd, key, call=call, result=result, output=output, job=job)


def _moment(kind: str, payload: Json) -> Moment | None:
    if kind == "task_complete":
        # A compaction, and a turn that failed, end without a message.
        return Moment.TURN_END if payload.get("last_agent_message") else None
    return {"user_message": Moment.PROMPT, "UserMessage": Moment.PROMPT, "compacted": Moment.COMPACTED}.get(kind)


def _as_hook_gets_it(payload: Json, cwd: str) -> tuple[ToolCall, str]:
    """Return the call, and the folder in which it begins."""
    name, call_id = text_at(payload, "name"), text_at(payload, "call_id")
    given = {"input": payload["input"]} if "input" in payload else dict(json.loads(payload["arguments"] or "{}"))
    if name == "apply_patch":
        return ToolCall(name, {"command": text_at(given, "input")}, call_id), cwd
    if (namespace := text_at(payload, "namespace")).startswith("mcp__"):
        return ToolCall(f"{namespace.removesuffix('__')}__{name.removeprefix('__')}", given, call_id), cwd
    if name not in _SHELL_TOOLS:
        return ToolCall(name, given, call_id), cwd
    script = _script(given["cmd"] if "cmd" in given else given["command"])
    cwd = os.path.join(cwd, text_at(given, "workdir"))
    if patch := _SHELL_PATCH.match(script):
        return ToolCall("apply_patch", {"command": script}, call_id), os.path.normpath(
            os.path.join(cwd, patch[1] or "")
        )
    return ToolCall("Bash", {"command": script}, call_id), os.path.normpath(cwd)


def _script(command: str | list[str]) -> str:
    if isinstance(command, str):
        return command
    is_wrapped = len(command) == 3 and command[0].endswith("sh") and command[1] in ("-c", "-lc")
    return str(command[2]) if is_wrapped else shlex.join(command)


def _outcome(call: ToolCall, text: str) -> tuple[Result, str, str]:
    """Return the result, the output and the job, from the text that the model was given."""
    if call.name not in ("Bash", "apply_patch", "write_stdin"):
        return Result.NOT_RUN_YET if _REFUSAL.match(text) else Result.SUCCEEDED, "", ""
    if text.startswith('{"output":'):
        older = json.loads(text)
        text = f"Exit code: {older['metadata']['exit_code']}\nOutput:\n{older['output']}"
    header, _, output = text.partition("\nOutput:\n")
    if call.name == "apply_patch":
        return Result.SUCCEEDED if "Success. Updated the following files" in output else Result.NOT_RUN_YET, "", ""
    if (status := _STATUS.search(header)) is None:
        return Result.NOT_RUN_YET, "", ""
    result = Result.RUNNING if status[2] else Result.SUCCEEDED if status[1] == "0" else Result.FAILED
    # The model learns how a long command has ended by asking with `write_stdin`.
    return result, output, status[2] or str(call.given.get("session_id", ""))


def _scripted_call(item: Json, cwd: str) -> tuple[ToolCall, str] | None:
    """Of a call that a script has made, there is only the item that Codex shows to the user."""
    match item["type"]:
        case "CommandExecution":
            folder = text_at(item, "cwd")
            folder = unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
            return ToolCall("Bash", {"command": _script(item["command"])}, item["id"]), folder or cwd
        case "FileChange":
            patch = "".join(_patch_of_file(path, change) for path, change in item["changes"].items())
            return ToolCall("apply_patch", {"command": f"*** Begin Patch\n{patch}*** End Patch\n"}, item["id"]), cwd
        case "McpToolCall":
            return ToolCall(f"mcp__{item['server']}__{item['tool']}", dict(item["arguments"] or {}), item["id"]), cwd
    return None


def _scripted_result(item: Json) -> Result:
    if item["status"] == "completed":
        return Result.SUCCEEDED
    return Result.FAILED if item["status"] == "failed" and item.get("exit_code") else Result.NOT_RUN_YET


def _patch_of_file(path: str, change: Json) -> str:
    if change["type"] == "add":
        return f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in change["content"].splitlines())
    if change["type"] == "delete":
        return f"*** Delete File: {path}\n"
    moved = f"*** Move to: {change['move_path']}\n" if change.get("move_path") else ""
    return f"*** Update File: {path}\n{moved}{change['unified_diff']}\n"
