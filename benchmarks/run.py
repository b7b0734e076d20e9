"""`make bench`: each figure beside its baseline from the same run. Exits 1 if a target is missed.

`python benchmarks/run.py memory` runs one part.
"""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import psutil

sys.path[:0] = [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/harness")]

import chatting  # noqa: E402
import extracting  # noqa: E402
import remembering  # noqa: E402
import replicating  # noqa: E402
from figure import Figure  # noqa: E402
from support.sandbox import Sandbox, ScriptedSession  # noqa: E402
from support.tools import Tools  # noqa: E402

RULES = 200
IDLE_SECONDS = 30
MB = 1_000_000


@contextmanager
def installed(rules: int) -> Iterator[Sandbox]:
    """A running daemon with the default settings, and a project with that many rule files."""
    with tempfile.TemporaryDirectory(prefix="lc") as root:
        box = Sandbox(root)
        box.write("CLAUDE.md", "# Shop\n")
        for number in range(rules - 1):
            points = "".join(f"- Point {n} of rule {number} says how one part of the work is done.\n" for n in range(8))
            box.write(f".claude/rules/{number:04}.md", f"# Rule {number}\n\n{points}")
        box.run("install", "claude-code", "--no-service")
        try:
            yield box.start(box.project)
        finally:
            box.close()


def timed(box: Sandbox, command: list[str | Path], given: bytes = b"") -> tuple[float, bytes]:
    started = time.perf_counter()
    printed = subprocess.run(command, input=given, env=box.env, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - started, printed


def hook(box: Sandbox, session: ScriptedSession) -> tuple[float, str]:
    """Through the launcher, as a client runs it."""
    payload = json.dumps(session.payload("UserPromptSubmit")).encode()
    seconds, printed = timed(box, [box.home / "bin/hook", "claude-code"], payload)
    return seconds, json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else ""


def quiet_hook(box: Sandbox) -> Iterator[Figure]:
    session, hooks, bare = box.session(), [], []
    for _ in range(300):
        seconds, text = hook(box, session)
        assert not text
        hooks.append(seconds)
        bare.append(timed(box, [sys.executable, "-c", "pass"])[0])
    ours, theirs = statistics.median(hooks), statistics.median(bare)
    measured = f"{ours / theirs:.2f} x ({ours * 1000:.1f} ms)"
    baseline = f"`python -c pass`: {theirs * 1000:.1f} ms"
    yield Figure(f"hook with nothing to say, {RULES} rules", measured, baseline, "1.5 x", ours <= 1.5 * theirs)


def idle(box: Sandbox) -> Iterator[Figure]:
    with subprocess.Popen([sys.executable, "-c", "import asyncio; input()"], stdin=subprocess.PIPE) as bare:
        daemon, baseline = psutil.Process(box.daemon.pid), psutil.Process(bare.pid)
        time.sleep(3)
        before = [sum(process.cpu_times()[:4]) for process in (daemon, baseline)]
        time.sleep(IDLE_SECONDS)
        cpu = [(sum(p.cpu_times()[:4]) - b) / IDLE_SECONDS for p, b in zip((daemon, baseline), before, strict=True)]
        ours, theirs = (process.memory_info().rss / MB for process in (daemon, baseline))
        bare.communicate(b"\n")
    yield Figure(f"idle memory, {RULES} rules", f"{ours:.0f} MB", f"idle Python: {theirs:.0f} MB", "70 MB", ours <= 70)
    yield Figure("idle processor time", f"{cpu[0]:.2%} of a core", f"idle Python: {cpu[1]:.2%}", "1%", cpu[0] <= 0.01)


def save_then_hook(box: Sandbox) -> Iterator[Figure]:
    """The baseline is the output file, which is what a session would have if it relied on the watcher."""
    box.stop()
    session = box.start(box.project, "--output", "context.md").session()
    stale = repeated = stale_output = 0
    for number in range(1000):
        line = f"Edit number {number:04} is in force."
        if number % 2:
            box.write("draft", line).replace(box.project / "CLAUDE.md")
        else:
            box.write("CLAUDE.md", line)
        first, second = hook(box, session)[1], hook(box, session)[1]
        stale += line not in first
        repeated += first.count(line) > 1 or bool(second)
        stale_output += line not in (box.project / "context.md").read_text()
    measured, baseline = f"{stale} stale, {repeated} repeated", f"the output file: {stale_output} stale"
    yield Figure("1,000 times: save, then hook at once", measured, baseline, "0 and 0", stale == repeated == 0)


def real_edits(box: Sandbox) -> Iterator[Figure]:
    folder = Path(os.environ.get("LIVECTX_TEST_DATA", ""), "corpus/histories")
    if not folder.is_dir():
        print("The deltas of real edits are left out, since LIVECTX_TEST_DATA names no corpus.", file=sys.stderr)
        return
    shares, changed_shares, missing = [], [], 0
    for history in sorted(folder.iterdir()):
        versions = [path.read_text(encoding="utf-8-sig") for path in sorted(history.glob("*.sample"))]
        box.write("CLAUDE.md", versions[0])
        session = box.session()
        for before, after in pairwise(versions):
            box.write("CLAUDE.md", after)
            text = "\n".join(iter(lambda session=session: hook(box, session)[1], ""))
            changed = set(after.splitlines()) - set(before.splitlines())
            shares.append(len(text.encode()) / len(after.encode()))
            changed_shares.append(len("\n".join(changed).encode()) / len(after.encode()))
            known = " ".join((before + "\n" + text).split())
            contents = (" ".join(re.sub(r"^\s*([-*+]|\d+\.|#+)\s", "", line).split()) for line in changed)
            missing += sum(bool(re.search(r"\w", content)) and content not in known for content in contents)
    share = statistics.median(shares)
    measured = f"median {share:.1%} of the file, {missing} lines missing"
    baseline = f"the new lines alone: {statistics.median(changed_shares):.1%}"
    yield Figure(f"delta of {len(shares)} real edits", measured, baseline, "12%, none", share <= 0.12 and not missing)


def rules() -> Iterator[Figure]:
    with installed(RULES) as box:
        # A hook also looks at the memory, so there is some.
        box.write(box.home / "config.yaml", "memory: {semantic: false}")
        tools = Tools(box)
        tools.log(tools.thread(), "Store money as integer cents.", "decision")
        for measure in (quiet_hook, idle, real_edits, save_then_hook):
            yield from measure(box)


PARTS = {
    "rules": rules,
    "memory": remembering.figures,
    "team": replicating.figures,
    "chat": chatting.figures,
    "extraction": extracting.figures,
}


def main() -> None:
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| what | measured | baseline | target, at most |\n|---|---|---|---|")
    missed = False
    for figure in (figure for part in sys.argv[1:] or PARTS for figure in PARTS[part]()):
        print(f"| {' | '.join(figure[:4])}{'' if figure.met else ' (missed)'} |", flush=True)
        missed |= not figure.met
    sys.exit(missed)


if __name__ == "__main__":
    main()
