"""Each thing at its usual size and at ten times that. Nothing may grow much faster than the job."""

import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from figure import Figure
from support.sandbox import Sandbox
from workbench import MB, DirectSession, ms, rule_text, sandbox, seconds

# Ten times, and room for noise.
MOST_GROWTH = 15


class Sizes(NamedTuple):
    rules: int = 50
    lines_in_a_file: int = 200
    projects: int = 5
    sessions: int = 10
    versions: int = 20
    folders: int = 1000


def build(box: Sandbox, sizes: Sizes) -> list[DirectSession]:
    others = [box.root / f"other{number}" for number in range(sizes.projects - 1)]
    for project in (box.project, *others):
        box.write(project / "CLAUDE.md", rule_text(-1, sizes.lines_in_a_file))
        for number in range(sizes.rules if project == box.project else Sizes().rules):
            box.write(project / f".claude/rules/{number}.md", rule_text(number))
    for number in range(sizes.folders):
        (box.project / f"src/{number // 30}/{number}").mkdir(parents=True)
    box.configure(projects=[str(project) for project in (box.project, *others)])
    box.start()
    sessions = [DirectSession(box) for _ in range(sizes.sessions)]
    for number in range(sizes.versions):
        box.write(".claude/rules/0.md", f"Version {number}.")
        sessions[0].prompt()
    for session in sessions:
        session.prompt()
    return sessions


def measure(sizes: Sizes) -> dict[str, float]:
    with sandbox() as box:
        session, edits = build(box, sizes)[0], []
        box.stop()
        found = {"start": seconds(box.start)}
        session.prompt()
        with box.http() as client:
            found["status"] = statistics.median(seconds(lambda: client.get("/v1/status")) for _ in range(20))
        found["quiet hook"] = statistics.median(seconds(session.prompt) for _ in range(200))
        for number in range(9):
            time.sleep(0.3)
            box.write("CLAUDE.md", rule_text(-1, sizes.lines_in_a_file) + f"- Edit {number}.\n")
            started = time.perf_counter()
            assert f"Edit {number}." in session.prompt()
            edits.append(time.perf_counter() - started)
        memory = psutil.Process(box.daemon.pid).memory_info().rss / MB
        return found | {"save to answer": statistics.median(edits), "memory": memory}


def figures() -> Iterator[Figure]:
    usual = measure(Sizes())
    shown = ", ".join(f"{name} {f'{value:.0f} MB' if name == 'memory' else ms(value)}" for name, value in usual.items())
    yield Figure("the usual size", shown, "", "none", True)
    tenfold = {
        f"{size * 10:,} {name.replace('_', ' ')}": Sizes(**{name: size * 10})
        for name, size in Sizes()._asdict().items()
    }
    for what, sizes in tenfold.items():
        ratios = {name: value / usual[name] for name, value in measure(sizes).items()}
        measured = ", ".join(f"{name} {ratio:.1f} x" for name, ratio in ratios.items())
        yield Figure(what, measured, "the usual size", f"{MOST_GROWTH} x", max(ratios.values()) <= MOST_GROWTH)
