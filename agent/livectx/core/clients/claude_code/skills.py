"""The skills that Claude Code invokes, by its tool or by a slash command."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from livectx.core.clients.claude_code.files import beginning_of, settings_folders
from livectx.core.clients.claude_code.transcript import COMPACTION
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.transcripts import Transcript
from livectx.core.clients.values import text_at
from livectx.core.rules.model import SKILL_FILE, Launch

_OPENING = "Base directory for this skill: "
_NAME = re.compile(r"/?(\w[\w.-]*)(?:\s|$)")
_RUNS_IN_SUBAGENT = re.compile(r"""(?m)^context:\s*["']?fork\b""")


def named(event: HookEvent, launch: Launch) -> Iterator[str]:
    """Yield the file of each skill that the event invokes by its folder's name. The user's own comes first."""
    words = [event.prompt] if event.moment is Moment.PROMPT and event.prompt.startswith("/") else []
    if event.moment is Moment.STEP:
        launched = (call for call in event.calls if call.name == "Skill" and "Launching skill" in str(call.response))
        words += (text_at(call.given, "skill") for call in launched)
    for name in filter(None, map(_NAME.match, words)):
        for folder in (launch.settings, *settings_folders(launch)):
            if text := beginning_of(Path(path := f"{folder}/skills/{name[1]}/{SKILL_FILE}")):
                yield from () if _RUNS_IN_SUBAGENT.search(text.partition("\n---")[0]) else [path]
                break


def invoked(path: str, offset: int) -> tuple[dict[str, str], int]:
    with Transcript(path) as transcript:
        found = {}
        for at in transcript.offsets_since(f'"{_OPENING}'.encode(), offset):
            entry = transcript.entry_at(at)
            if entry.get("type") != "user" or not entry.get("isMeta"):
                continue
            content = entry["message"]["content"]
            for text in [content] if isinstance(content, str) else (text_at(part, "text") for part in content):
                if text.startswith(f"{_OPENING}/"):
                    folder, _, body = text.removeprefix(_OPENING).partition("\n")
                    if _is_still_there(transcript, folder, at):
                        found[f"{folder}/{SKILL_FILE}"] = body.partition("\n\nARGUMENTS: ")[0]
        return found, transcript.end
    return {}, offset


def _is_still_there(transcript: Transcript, folder: str, invoked_at: int) -> bool:
    """Whether it was repeated after the last compaction, if one has followed it."""
    compacted_at = transcript.rfind(COMPACTION, invoked_at)
    opening = json.dumps(f"{_OPENING}{folder}\n", ensure_ascii=False)[1:-1].encode()
    return compacted_at < 0 or transcript.find(opening, compacted_at) >= 0
