"""Codex CLI.

It reads the user's own file again by itself, but then, as after a compaction, gives the model the project's files in
the text that it read at the start. So their changes are sent again. A subagent that forks the conversation looks like
a new one, and gets the managed rules a second time.
"""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment, Past, Reset, Sent
from livectx.core.clients.installer import InstalledEntry, Installer, McpPlace
from livectx.core.clients.native_files import Files, Loader, NativeFile
from livectx.core.clients.payloads import common_entries, common_event
from livectx.core.clients.tools import PATCH, SHELL, Tool, matcher
from livectx.core.clients.transcripts import Transcript, seconds
from livectx.core.clients.values import Environment, Json, count_at, text_at, user_home
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.mirrors import split_mirrors
from livectx.core.rules.model import Launch
from livectx.text.measure import size
from livectx.text.paths import folders_down_to

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_MOMENTS = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PostToolUse": Moment.STEP,
    "SubagentStart": Moment.START,
    "SubagentStop": Moment.END,
    "SessionEnd": Moment.END,
    "PreToolUse": Moment.BEFORE_TOOL,
    "Stop": Moment.TURN_END,
}
_STARTS = {
    "compact": (Moment.COMPACTED, Reset.BASELINE),
    "resume": (Moment.RESUME, Reset.DISK_ADDED),
    "fork": (Moment.RESUME, Reset.DISK_ADDED),
}
_CAP = 32 * 1024
SCRIPTED_CALL_PREFIX = "exec-"
_FAILED_PATCH = re.compile(r"Exit code: (?!0\b)|apply_patch verification failed")
_SKILL = re.compile(r"<skill>\n<name>.*</name>\n<path>(?P<path>/.*)</path>\n(?P<text>(?s:.*))</skill>")
_COMPACTION = b'"type":"compacted"'
_TOOLS = {"Bash": SHELL, "apply_patch": PATCH}


class CodexConversation(Conversation):
    tools = _TOOLS
    rereads_some_files = True
    compaction_mark = _COMPACTION

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        event = common_event(payload, _MOMENTS)
        if event and event.moment is Moment.START:
            moment, reset = _STARTS.get(text_at(payload, "source"), (Moment.START, Reset.DISK))
            return replace(event, moment=moment, reset=reset, is_fork=payload.get("source") == "fork")
        if event and event.moment is Moment.BEFORE_TOOL:
            ids = (text_at(payload, key) for key in ("tool_use_id", "parent_tool_use_id"))
            return replace(event, may_hide_refusal=any(one.startswith(SCRIPTED_CALL_PREFIX) for one in ids))
        return event

    def result(self, call: ToolCall, tool: Tool | None, event: HookEvent) -> Result:
        if tool is not SHELL:
            has_failed = isinstance(call.response, str) and _FAILED_PATCH.match(call.response)
            return Result.FAILED if has_failed else Result.SUCCEEDED
        # No payload has the status of a command.
        with Transcript(event.transcript) as file:
            for entry in file.recent_entries(b'"id":%b' % json.dumps(call.id).encode()):
                item = entry["payload"].get("item") or {}
                if item.get("id") == call.id and isinstance(code := item.get("exit_code"), int):
                    return Result.FAILED if code else Result.SUCCEEDED
        return Result.UNKNOWN

    def context_tokens(self, event: HookEvent) -> int | None:
        with Transcript(event.transcript) as file:
            for entry in file.recent_entries(b'"type":"token_count"', _COMPACTION):
                if entry.get("type") == "compacted":
                    break
                usage = (entry["payload"].get("info") or {}).get("last_token_usage") or {}
                if tokens := count_at(usage, "input_tokens"):
                    return tokens
        return None

    def loaded_otherwise(self, transcript: str, texts: Sequence[str]) -> bool:
        # It reads its files when the thread opens, and runs SessionStart only with the first prompt.
        with Transcript(transcript) as file:
            instructions = file.entry_at(file.rfind(b'"agents_md":{'))["payload"]["state"]["agents_md"]
            loaded = text_at(instructions, "text").rpartition("--- project-doc ---")[2]
            if loaded and size(loaded) <= _CAP - 100:
                return split_mirrors(loaded.strip() + "\n")[1].split() != " ".join(texts).split()
        return False

    def invoked_skills(self, event: HookEvent, offset: int) -> tuple[Mapping[str, str], int]:
        """A compaction drops the skills before it."""
        with Transcript(event.transcript) as file:
            found = {}
            for at in file.offsets_since(b'"text":"<skill>', offset):
                message = file.entry_at(at).get("payload", {})
                if message.get("role") == "user" and file.find(_COMPACTION, at) < 0:
                    for skill in filter(None, (_SKILL.fullmatch(part.get("text", "")) for part in message["content"])):
                        found[skill["path"]] = read_front_matter(skill["text"])[1]
            return found, file.end
        return {}, offset

    def recall(self, transcript: str) -> Past:
        with Transcript(transcript) as file:
            # A compaction does not make it read its files again.
            opened_at = seconds(text_at(file.entry_at(0)["payload"], "timestamp"))
            return Past(opened_at, file.time_at(file.rfind(_COMPACTION)))
        return Past()

    def forked_from(self, event: HookEvent, now: float) -> str | None:
        with Transcript(event.transcript) as file:
            return text_at(file.entry_at(0)["payload"], "forked_from_id") or None
        return None

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        last = sent[-1]
        with Transcript(event.transcript) as file:
            if event.moment is Moment.RESUME:
                return _reverted(file, event.transcript, sent), start
            if event.moment is Moment.PROMPT and last.moment == "prompt" and last.transcript == event.transcript:
                return [last] if _is_missing(file, last) else [], start
        return [], start


class CodexLoader(Loader):
    markers = _NAMES
    native_cap = _CAP

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        for path in files.first_of(launch.settings, _NAMES):
            yield NativeFile(path, None, live=True)
        names = (*_NAMES, *_fallback_names(files.settings(f"{launch.settings}/config.toml")))
        for folder in folders_down_to(launch.folder, root):
            for path in files.first_of(folder, names):
                yield NativeFile(path, folder)

    def in_place_of(self, path: str, files: Files) -> str:
        folder, name = os.path.split(path)
        return next(iter(files.first_of(folder, _NAMES)), path) if name in _NAMES else path


class CodexInstaller(Installer):
    program = "codex"
    hook_file_name = "hooks.json"
    advice = "open Codex, run /hooks and trust the livectx entries; until then it skips them"

    def settings_folder(self, environment: Environment) -> str:
        return os.path.abspath(environment.get("CODEX_HOME") or os.path.join(user_home(environment), ".codex"))

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(
            Path(self.settings_folder(environment), "config.toml"), {"command": program, "args": ["mcp"]}, "mcp_servers"
        )

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        # Codex ties its trust to these values and to the entry's position, so each change makes it ask again.
        matchers = dict.fromkeys(_MOMENTS) | {"PreToolUse": matcher(_TOOLS, "mcp__.*")}
        return common_entries(matchers, command, 5)

    def awaits_user(self, environment: Environment, entries: Sequence[InstalledEntry]) -> bool:
        try:
            config = tomllib.loads(Path(self.settings_folder(environment), "config.toml").read_text("utf-8-sig"))
            states = config["hooks"]["state"].items()
            trusted = {key.rpartition("hooks.json:")[2]: state.get("trusted_hash") for key, state in states}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return True
        wanted = dict(map(_trust_record, entries))
        agrees = [trusted.get(key) == wanted[key] for key in wanted]
        # The hash is not documented. If none agrees, this Codex may make it in another way.
        return not (all(agrees) if any(agrees) else wanted.keys() <= trusted.keys())


def _trust_record(entry: InstalledEntry) -> tuple[str, str]:
    """Return the end of the key under which Codex notes its trust in an entry, and the hash that it notes."""
    event = re.sub(r"\B([A-Z])", r"_\1", entry.event).lower()
    hooks = [{"async": False} | hook for hook in entry.content.get("hooks", ())]
    if entry.event == "SessionEnd":
        # Codex shortens this event's timeout before it hashes the entry.
        hooks = [hook | {"timeout": 3} for hook in hooks]
    identity = json.dumps(entry.content | {"event_name": event, "hooks": hooks}, sort_keys=True, separators=(",", ":"))
    return ":".join((event, *map(str, entry.position))), f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"


CLIENT = Client("codex", "Codex", CodexConversation(), CodexLoader(), CodexInstaller())


def _reverted(file: Transcript, path: str, sent: Sequence[Sent]) -> list[Sent]:
    """A revert or a fork begins a new file, which says up to which byte it goes on from an earlier one."""
    base = file.entry_at(0)["payload"].get("history_base") or {}
    ending, kept_bytes = f"{base.get('thread_id')}.jsonl", base.get("end_byte_offset", 0)
    from_base_on = next((sent[at:] for at, one in enumerate(sent) if one.transcript.endswith(ending)), sent)
    elsewhere = (one for one in from_base_on if one.transcript != path)
    return [one for one in elsewhere if not one.transcript.endswith(ending) or one.size >= kept_bytes]


def _is_missing(file: Transcript, sent: Sent) -> bool:
    """Whether the turn of a delivery has ended without its text, as when another hook refused the prompt."""
    ends = (file.find(mark, sent.size) for mark in (b'"type":"task_complete"', b'"type":"turn_aborted"'))
    return max(ends) >= 0 and file.find(b'"text":"livectx: ', sent.size) < 0


def _fallback_names(config: Json) -> list[str]:
    listed = config.get("project_doc_fallback_filenames")
    names = (name.strip() for name in listed if isinstance(name, str)) if isinstance(listed, list) else ()
    return [name for name in names if name and name.isprintable() and "/" not in name]
