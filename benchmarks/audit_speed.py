"""`livectx audit` beside `keeptrue scan`, on real sessions that are padded to their real size and repeated."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil
import yaml

from figure import Figure
from rivals import PREFIX
from support.sandbox import BIN, Sandbox
from workbench import MB, sandbox

KEEPTRUE = PREFIX.with_name(f"{PREFIX.name}-keeptrue")
SMALL, LARGE = 60 * MB, 600 * MB
# With the entries themselves, this makes about 19 KB for each call: a reply, and an output that is written twice.
TEXT = "".join(f'{line:4}\tif err := step("part {line}"); err != nil {{ return err }}\n' for line in range(94))
RULES = """- Install packages with bun. <!-- livectx: deny run "npm install" -->
- Never edit the docs. <!-- livectx: deny edit "docs/**" -->
- Test before you commit. <!-- livectx: require "mise run test*" "go test" "bun run test" before "git commit" -->
"""
CHECKS = (
    {"kind": "forbidden_command", "pattern": r"\bnpm install\b"},
    {"kind": "forbidden_path", "pattern": "(^|/)docs/", "tools": ["edit"]},
    {"kind": "required_command", "pattern": r"mise run test|go test|bun run test"},
)


def padded(transcript: Path, project: Path) -> str:
    lines = []
    for line in re.sub(r"/home/user/(cli|chkit)\b", str(project), transcript.read_text()).splitlines():
        entry = json.loads(line)
        message = entry.get("message", {})
        if entry["type"] == "assistant":
            message["model"] = "claude-opus-4-5"
            lines.append(entry | {"message": message | {"content": [{"type": "text", "text": TEXT}]}})
        elif isinstance(message.get("content"), list):
            for block in message["content"]:
                status, output = re.fullmatch(r"(?s)(Exit code \d+\n?|The user.*)?(.*)", block["content"]).groups("")
                block["content"] = f"{status}{TEXT}{output}"
                entry["toolUseResult"] = {"stdout": block["content"]}
        lines.append(entry)
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in lines)


def write_transcripts(box: Sandbox, sessions: Path, size: int) -> None:
    folder = box.user / ".claude/projects" / re.sub(r"\W", "-", str(box.project))
    texts = [padded(path, box.project) for path in sorted(sessions.glob("*/*.jsonl"))]
    for number, text in enumerate(cycle(texts)):
        # Each round has commands of its own, so that no cache gains by the repeating.
        own = text.replace("toolu_", f"toolu_{number}_").replace(
            '"command":"', '"command":"' + " " * (number // len(texts))
        )
        size -= box.write(folder / f"{number}.jsonl", own).stat().st_size
        if size <= 0:
            return


def measured(box: Sandbox, command: Sequence[str | Path], **environment: str) -> tuple[float, int]:
    """The time of one run, and the most memory of all its processes together in another."""
    options = {"cwd": box.project, "env": box.env | environment, "stdout": subprocess.DEVNULL}
    process, most = psutil.Popen(command, **options), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            most = max(most, sum(one.memory_full_info().pss for one in (process, *process.children())))
        time.sleep(0.02)
    started = time.perf_counter()
    subprocess.run(command, check=True, **options)
    return time.perf_counter() - started, most


def figures() -> Iterator[Figure]:
    folder = os.environ.get("LIVECTX_TEST_DATA")
    if not folder or not (sessions := Path(folder, "sessions")).is_dir():
        print("The audit is left out: LIVECTX_TEST_DATA names no sessions.", file=sys.stderr)
        return
    if not KEEPTRUE.exists():
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--quiet", "--target", KEEPTRUE, "keeptrue==0.2.0"], check=True
        )
    for size in (SMALL, LARGE):
        with sandbox() as box:
            box.git("init")
            box.write("CLAUDE.md", RULES)
            rules = [{"id": one["kind"], "text": one["kind"], "check": one} for one in CHECKS]
            box.write("keeptrue.yaml", yaml.safe_dump({"rules": rules}))
            write_transcripts(box, sessions, size)
            took, memory = measured(box, [BIN / "livectx", "audit", "--since", "2020-01-01"])
            other, its_memory = measured(
                box, [sys.executable, KEEPTRUE / "bin/keeptrue", "scan"], PYTHONPATH=str(KEEPTRUE)
            )
        what, is_large = f"an audit of {size // MB} MB of transcripts", size == LARGE
        speed, target = f"{other / took:.1f} x as fast ({took:.1f} s)", "2 x" if is_large else ""
        yield Figure(what, speed, f"keeptrue scan: {other:.1f} s", target, other >= 2 * took or not is_large)
        yield Figure(f"{what}, memory", f"{memory // MB} MB", f"{its_memory // MB} MB", "200 MB", memory <= 200 * MB)
