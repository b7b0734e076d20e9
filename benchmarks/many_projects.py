"""What one session or project costs the others, and what a long history of either costs."""

import os
import re
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest import mock

import psutil

from figure import Figure
from livectx.core.clients import CLIENTS
from livectx.core.project.project import Project
from livectx.core.project.settings import ProjectSettings
from livectx.core.rules.model import Launch
from livectx.core.settings.config import Config
from livectx.core.sources.registry import Sources
from livectx.core.store.database import Database
from livectx.plumbing.home import Home
from support.sandbox import Sandbox
from support.stuck import Namespace
from support.waiting import until
from workbench import DirectSession, installed, ms, rule_text, sandbox, seconds

TOUCHED_FOLDERS = 500
SHORT_LIVED = 200
WORKTREES = 30


def ratio(what: str, measured: float, baseline: float, compared_with: str, most: float) -> Figure:
    shown = f"{measured / baseline:.2f} x ({ms(measured)})"
    return Figure(what, shown, f"{compared_with}: {ms(baseline)}", f"{most} x", measured <= most * baseline)


def after_touching_folders() -> Figure:
    with installed(20) as box:
        old, new = DirectSession(box), DirectSession(box)
        for number in range(TOUCHED_FOLDERS):
            path = box.write(f"src/{number // 25}/{number}/a.py", "")
            call = {"tool_name": "Read", "tool_input": {"file_path": str(path)}}
            old.send("PostToolBatch", tool_calls=[call])
        times = [(seconds(old.prompt), seconds(new.prompt)) for _ in range(1000)]
    what = f"quiet hook at the socket after {TOUCHED_FOLDERS} touched folders"
    return ratio(what, *map(statistics.median, zip(*times, strict=True)), "a new session", 1.5)


def paths_checked() -> Figure:
    with sandbox() as box, mock.patch.dict(os.environ, box.env):
        box.write("CLAUDE.md", "Use tabs.")
        root, settings = str(box.project), ProjectSettings.of(None, Config(), frozenset())
        project = Project(root, settings, Sources(Home(box.home), Config()), Database())

        def checked(launch: Launch | None) -> list[str]:
            with mock.patch("os.stat", wraps=os.stat) as stat:
                project.read(launch)
            return [call.args[0] for call in stat.call_args_list]

        # A file that was written just now is read again each time.
        until(lambda: checked(None) == checked(None))
        own = checked(Launch("claude-code", root, CLIENTS["claude-code"].settings_folder(os.environ)))
        names = [name.partition("-")[0] for name in CLIENTS if name != "claude-code"]
        others = [path for path in own if any(re.search(rf"\b{name}\b", path.lower()) for name in names)]
        measured, baseline = f"{len(own)}, {len(others)} of other clients", f"for all clients: {len(checked(None))}"
    what = "paths that Claude Code's hook checks for one `CLAUDE.md`"
    return Figure(what, measured, baseline, "0 of others", not others)


def processor_seconds(box: Sandbox) -> float:
    """Linux counts each thread's time in nanoseconds, and a process's only in hundredths of a second."""
    return time.clock_gettime((~box.daemon.pid << 3) | 2)


def cost_of_project(box: Sandbox, number: int) -> float:
    before = processor_seconds(box)
    folder = box.write(box.root / f"job{number}/CLAUDE.md", rule_text(number)).parent
    DirectSession(box, folder).send("SessionEnd")
    shutil.rmtree(folder)
    until(lambda: len(box.status()["projects"]) == 1, pause=0.25)
    return processor_seconds(box) - before


def short_lived_projects() -> Iterator[Figure]:
    """The last take turns with a new daemon's first, since a machine's speed drifts within minutes."""
    with installed(20) as box:
        for number in range(SHORT_LIVED - 20):
            cost_of_project(box, number)
        with installed(20) as new:
            costs = [(cost_of_project(box, n), cost_of_project(new, n)) for n in range(SHORT_LIVED - 20, SHORT_LIVED)]
        last, first = map(statistics.median, zip(*costs, strict=True))
        yield ratio(f"processor time for the last of {SHORT_LIVED} short-lived projects", last, first, "the first", 1.5)
        problems = box.problems()
        measured = f"{psutil.Process(box.daemon.pid).num_fds()} descriptors; {problems or 'no problem'}"
        yield Figure("what is left of them", measured, "", "no problem", not problems)


def is_watched(box: Sandbox, folder: Path) -> bool:
    descriptor = next(path for path in Path(f"/proc/{box.daemon.pid}/fd").iterdir() if "inotify" in os.readlink(path))
    return f" ino:{folder.stat().st_ino:x} " in Path(f"/proc/{box.daemon.pid}/fdinfo/{descriptor.name}").read_text()


def cost_of_mkdir(worktrees: int) -> float:
    with sandbox() as box:
        roots = [box.root / f"tree{number}" for number in range(worktrees)]
        for root in roots:
            box.write(root / "CLAUDE.md", rule_text(0))
            for number in range(1000):
                (root / f"src/{number // 30}/{number}").mkdir(parents=True)
        box.start(*roots)
        costs = []
        for number in range(8):
            before, folder = processor_seconds(box), roots[0] / f"src/new{number}"
            folder.mkdir()
            # Long enough for all that it sets off. Listing the watches meanwhile would compete for their lock.
            time.sleep(3)
            costs.append(processor_seconds(box) - before)
            assert is_watched(box, folder)
        return statistics.median(costs[1:])


def beside_a_stuck_project() -> Iterator[Figure]:
    with sandbox() as box, closing(Namespace(box.root)) as namespace:
        box.write("CLAUDE.md", rule_text(0))
        stuck = box.write(box.root / "remote/CLAUDE.md", rule_text(1)).parent
        box.start(wrapper=namespace.wrapper)
        here, there = DirectSession(box), DirectSession(box, stuck)

        def medians() -> list[float]:
            with box.http() as client:
                actions = (here.prompt, lambda: client.get("/v1/status"))
                return [statistics.median(seconds(action) for _ in range(200)) for action in actions]

        before = medians()
        namespace.block(stuck)
        for _ in range(100):
            there.prompt()
        for name, with_it, without in zip(("quiet hook", "status"), medians(), before, strict=True):
            yield ratio(f"{name} beside a stuck project with 100 hooks waiting", with_it, without, "before", 2)


def figures() -> Iterator[Figure]:
    yield after_touching_folders()
    yield paths_checked()
    yield from short_lived_projects()
    what = f"processor time for a `mkdir` in one of {WORKTREES} worktrees of 1,000 folders"
    yield ratio(what, cost_of_mkdir(WORKTREES), cost_of_mkdir(1), "with one worktree", 1.5)
    yield from beside_a_stuck_project()
