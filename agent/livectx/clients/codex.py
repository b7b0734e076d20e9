"""Codex CLI."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from livectx.clients.client import Client
from livectx.clients.conversation import Conversation
from livectx.clients.edits import patch_edits
from livectx.clients.events import HookEvent, Moment, Past, Reset, Sent
from livectx.clients.installer import Installer, McpPlace
from livectx.clients.mentions import PathFinder
from livectx.clients.native_files import Files, Loader, NativeFile
from livectx.clients.payloads import common_entries, common_event
from livectx.clients.transcripts import Transcript, consult, seconds
from livectx.clients.values import Environment, Json, text_at, user_home
from livectx.rules.mirrors import split_mirrors
from livectx.rules.model import Launch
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
}
_NOT_INSTALLED = {"PreToolUse": Moment.BEFORE_TOOL, "Stop": Moment.TURN_END}
_STARTS = {
    "compact": (Moment.COMPACTED, Reset.BASELINE),
    "resume": (Moment.RESUME, Reset.DISK_ADDED),
    "fork": (Moment.RESUME, Reset.DISK_ADDED),
}
_CAP = 32 * 1024


class CodexConversation(Conversation):
    """Reads the payloads of Codex, and shapes the replies to it."""

    rereads_some_files = True

    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        event = common_event(payload, _MOMENTS | _NOT_INSTALLED)
        if event and event.moment is Moment.START:
            moment, reset = _STARTS.get(text_at(payload, "source"), (Moment.START, Reset.DISK))
            return replace(event, moment=moment, reset=reset, is_fork=payload.get("source") == "fork")
        return event

    def with_paths(self, event: HookEvent, finder: PathFinder) -> HookEvent:
        commands = [text_at(call.given, "command") for call in event.calls if event.moment is Moment.STEP]
        edits = tuple(edit for command in commands for edit in patch_edits(command, finder))
        return replace(super().with_paths(event, finder), edits=edits)

    def loaded_otherwise(self, transcript: str, texts: Sequence[str]) -> bool:
        # It reads its files when the thread opens, and runs SessionStart only with the first prompt.
        loaded = consult(transcript, _last_instructions, "").rpartition("--- project-doc ---")[2]
        if not loaded or size(loaded) > _CAP - 100:
            return False
        return split_mirrors(loaded.strip() + "\n")[1].split() != " ".join(texts).split()

    def recall(self, transcript: str) -> Past:
        return consult(transcript, _read_past, Past())

    def forked_from(self, event: HookEvent, now: float) -> str | None:
        return text_at(consult(event.transcript, _opening, {}), "forked_from_id") or None

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        if event.moment is Moment.RESUME:
            return consult(event.transcript, lambda found: _reverted(found, event.transcript, sent), []), start
        last = sent[-1]
        if event.moment is Moment.PROMPT and last.moment == "prompt" and last.transcript == event.transcript:
            return [last] if consult(event.transcript, lambda found: _is_missing(found, last), False) else [], start
        return [], start


class CodexLoader(Loader):
    """Finds the files that Codex loads by itself."""

    markers = _NAMES
    native_cap = _CAP

    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        for path in files.first_of(launch.settings, _NAMES):
            yield NativeFile(path, None, live=True)
        names = (*_NAMES, *_fallback_names(files.settings(f"{launch.settings}/config.toml")))
        for folder in folders_down_to(launch.folder, root):
            for path in files.first_of(folder, names):
                yield NativeFile(path, folder)


class CodexInstaller(Installer):
    """Says how livectx is installed into Codex."""

    program = "codex"
    advice = "open Codex, run /hooks and trust the livectx entries; until then it skips them"

    def mcp_place(self, environment: Environment, program: str) -> McpPlace:
        return McpPlace(
            Path(_settings_folder(environment), "config.toml"), {"command": program, "args": ["mcp"]}, "mcp_servers"
        )

    def hook_file(self, environment: Environment) -> Path:
        return Path(_settings_folder(environment), "hooks.json")

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        # Codex ties its trust to these values and to the entry's position, so they must never change.
        return common_entries(dict.fromkeys(_MOMENTS), command, 5)

    def awaits_user(self, environment: Environment, positions: Mapping[str, tuple[int, int]]) -> bool:
        try:
            config = tomllib.loads(Path(_settings_folder(environment), "config.toml").read_text("utf-8-sig"))
            trusted = config["hooks"]["state"]
        except (OSError, ValueError, KeyError, TypeError):
            return True
        endings = {key.replace("_", "").lower().rpartition("hooks.json:")[2] for key in trusted}
        return any(f"{event.lower()}:{group}:{index}" not in endings for event, (group, index) in positions.items())


def _settings_folder(environment: Environment) -> str:
    return os.path.abspath(environment.get("CODEX_HOME") or os.path.join(user_home(environment), ".codex"))


CLIENT = Client("codex", _settings_folder, CodexConversation(), CodexLoader(), CodexInstaller())


def _fallback_names(config: Json) -> list[str]:
    listed = config.get("project_doc_fallback_filenames")
    names = (name.strip() for name in listed if isinstance(name, str)) if isinstance(listed, list) else ()
    return [name for name in names if name and name.isprintable() and "/" not in name]


def _opening(transcript: Transcript) -> Json:
    return dict(transcript.entry_at(0)["payload"])


def _reverted(transcript: Transcript, path: str, sent: Sequence[Sent]) -> list[Sent]:
    """A revert or a fork begins a new file, which says up to which byte it goes on from an earlier one."""
    base = _opening(transcript).get("history_base") or {}
    ending, kept_bytes = f"{base.get('thread_id')}.jsonl", base.get("end_byte_offset", 0)
    from_base_on = next((sent[at:] for at, one in enumerate(sent) if one.transcript.endswith(ending)), sent)
    elsewhere = (one for one in from_base_on if one.transcript != path)
    return [one for one in elsewhere if not one.transcript.endswith(ending) or one.size >= kept_bytes]


def _is_missing(transcript: Transcript, sent: Sent) -> bool:
    """Whether the turn of a delivery has ended without its text, as when another hook refused the prompt."""
    ends = (transcript.data.find(mark, sent.size) for mark in (b'"type":"task_complete"', b'"type":"turn_aborted"'))
    end = max(ends)
    return end >= 0 and transcript.data.find(b'"text":"livectx: ', sent.size) < 0


def _last_instructions(transcript: Transcript) -> str:
    entry = transcript.entry_at(transcript.data.rfind(b'"agents_md":{'))
    return text_at(entry["payload"]["state"]["agents_md"], "text")


def _read_past(transcript: Transcript) -> Past:
    # A compaction does not make it read its files again.
    opened_at = seconds(text_at(transcript.entry_at(0)["payload"], "timestamp"))
    return Past(opened_at, transcript.time_at(transcript.data.rfind(b'"type":"compacted"')))
