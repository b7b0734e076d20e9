"""Hooks and `status`: how quick they are, alone and in a crowd, and that they are right."""

import asyncio
import os
import random
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from unittest import mock

from figure import Figure
from livectx import LiveRefreshManager
from livectx.core.sources import building
from livectx.core.sources.disk import STILL_SECONDS
from support.qdrant_server import StandIn
from support.sandbox import BIN, Sandbox
from support.texts import sentences_missing, withdrawn_though_in_force
from workbench import SIZES, DirectSession, bare_python, hook, installed, ms, percentile, rule_text, timed

SKILLS = 500
CROWD = 50
CROWD_SECONDS = 20
# By each session's mean pause in seconds. Where Python starts in 14 ms, the targets are 49 and 74 ms.
CROWDS = {1: ("a hook a second each", 3.5), 0.5: ("two a second each", 3.5), 0: ("without a pause", 5.3)}
HOOK_TARGETS = {200: 1.25, 2000: 2}


def beside_python(what: str, times: list[tuple[float, float]], target: float | None) -> Figure:
    ours, bare = map(statistics.median, zip(*times, strict=True))
    measured, wanted = f"{ours / bare:.2f} x ({ms(ours)})", f"{target} x" if target else "none"
    return Figure(what, measured, f"`python -c pass`: {ms(bare)}", wanted, not target or ours <= target * bare)


def quiet_hook(box: Sandbox, rules: int) -> Figure:
    session, times = box.session(), []
    for _ in range(300):
        seconds, text = hook(box, session)
        assert not text
        times.append((seconds, bare_python(box)))
    return beside_python(f"hook with nothing to say, {rules:,} rules", times, HOOK_TARGETS.get(rules))


def quiet_hook_among_skills(box: Sandbox) -> Figure:
    paths = [
        box.write(owner / f".claude/skills/s{number}/SKILL.md", rule_text(number))
        for owner in (box.project, box.user)
        for number in range(SKILLS // 2)
    ]
    session, times = box.session(), []
    for path in paths[:3]:
        session.touch(path)
    for _ in range(300):
        seconds, text = hook(box, session)
        assert not text
        times.append((seconds, bare_python(box)))
    box.write(paths[0], "- An edit.")
    assert "An edit." in hook(box, session)[1]
    what = f"hook with nothing to say, {SIZES[0]} rules and {SKILLS} skills, 3 of them loaded"
    return beside_python(what, times, HOOK_TARGETS[200])


def status(box: Sandbox, rules: int) -> Figure:
    times = [(timed(box, [BIN / "livectx", "status"])[0], bare_python(box)) for _ in range(40)]
    return beside_python(f"`livectx status`, {rules:,} rules", times, 10)


def crowd(box: Sandbox, sessions: list[DirectSession], pause: float) -> list[float]:
    """Each session fires a hook, and pauses for that long on average. A rule changes every second."""
    ends, saves, run = time.perf_counter() + CROWD_SECONDS, [], time.time()

    def fire(session: DirectSession) -> tuple[list[tuple[float, float]], str]:
        spans, told, chance = [], "", random.Random(sessions.index(session))
        while time.perf_counter() < ends:
            time.sleep(chance.uniform(0, 2 * pause))
            started = time.perf_counter()
            told += session.prompt()
            spans.append((started, session.answered_at))
        return spans, told

    def without_settling(start: float, end: float) -> float:
        return end - start - sum(max(0, min(end, save + STILL_SECONDS) - max(start, save)) for save in saves)

    with ThreadPoolExecutor(len(sessions)) as pool:
        running = pool.map(fire, sessions)
        for number in range(CROWD_SECONDS):
            box.write(f".claude/rules/{number:04}.md", rule_text(number) + f"- Edit {number} of {run}.\n")
            saves.append(time.perf_counter())
            time.sleep(1)
        results = list(running)
    for session, (_, told) in zip(sessions, results, strict=True):
        assert (told + session.prompt()).count(f"of {run}.") == CROWD_SECONDS
    return [without_settling(*span) for spans, _ in results for span in spans]


def crowded() -> Iterator[Figure]:
    with closing(StandIn()) as qdrant, installed(200, qdrant={"url": qdrant.url, "poll_interval_seconds": 1}) as box:
        sessions, released = [DirectSession(box) for _ in range(CROWD)], threading.Event()
        qdrant.interfere = lambda action, body: released.wait() and None
        qdrant.handle_error = lambda *_: None
        for pause, (how, target) in CROWDS.items():
            # Before and after, since the machine's speed drifts.
            bare = [bare_python(box) for _ in range(20)]
            times = crowd(box, sessions, pause)
            bare += [bare_python(box) for _ in range(20)]
            what = f"{CROWD} sessions, {how} ({len(times) / CROWD_SECONDS:.0f} hooks a second)"
            yield beside_python(what, [(percentile(times, 99), statistics.median(bare))], target)
        assert "qdrant" in box.problems()
        released.set()


async def parsed_again(box: Sandbox, rules: int) -> Figure:
    with (
        mock.patch.dict(os.environ, box.env),
        mock.patch.object(building, "split_blocks", wraps=building.split_blocks) as parse,
    ):
        async with LiveRefreshManager(enable_file_watching=False) as manager:
            await manager.start(box.project)
            first = parse.call_count
            parse.reset_mock()
            box.write(".claude/rules/0000.md", rule_text(0) + "- An edit.")
            assert (await manager.refresh_now()).changes_detected == [".claude/rules/0000.md"]
    again = parse.call_count
    return Figure(
        f"files parsed after one edit among {rules:,}", str(again), f"at the start: {first:,}", "1", again == 1
    )


def save_then_hook(box: Sandbox) -> Iterator[Figure]:
    """The baseline is the output file, which is what a session would have if it relied on the watcher."""
    session = box.session()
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
    shares, changed_shares, missing, untrue, withdrawn = [], [], 0, 0, 0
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
            missing += len(sentences_missing(before, after, text))
            untrue += len(withdrawn_though_in_force(after, text))
            withdrawn += text.count("Now withdrawn: ")
    share = statistics.median(shares)
    measured = f"median {share:.1%} of the file, {missing} sentences missing, "
    measured += f"{untrue} of {withdrawn} withdrawals quote one in force"
    baseline = f"the new lines alone: {statistics.median(changed_shares):.1%}"
    yield Figure(
        f"delta of {len(shares)} real edits",
        measured,
        baseline,
        "8%, 0 and 0",
        share <= 0.08 and missing == untrue == 0,
    )


def speed() -> Iterator[Figure]:
    for rules in SIZES:
        with installed(rules) as box:
            yield quiet_hook(box, rules)
            yield status(box, rules)
            if rules == SIZES[0]:
                yield quiet_hook_among_skills(box)
            if rules == SIZES[-1]:
                yield asyncio.run(parsed_again(box, rules))
    yield from crowded()


def deltas() -> Iterator[Figure]:
    with installed(200) as box:
        yield from real_edits(box)
        yield from save_then_hook(box)
