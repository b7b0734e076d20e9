"""`make soak`: edits, branch switches and sessions, while the broker, Qdrant and the daemon are killed.

Each rule names its revision, so what a session knows is worked out here from the text that it was given.
The daemon is killed only in the first quarter and at the end, so that a leak has time to show.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import psutil

from figure import Figure
from support.broker import Mosquitto, free_port, listens
from support.sandbox import Sandbox, ScriptedSession
from support.tools import Tools
from support.waiting import until
from workbench import MB, rule_text, sandbox

MINUTES = float(os.environ.get("LIVECTX_SOAK_MINUTES", "20"))
SEED = int(os.environ.get("LIVECTX_SOAK_SEED", "1"))
FILES = [*(f".claude/rules/{number}.md" for number in range(80)), *(f".livectx/rules/m{n}.md" for n in range(20))]
REVISION = re.compile(r"^- Rule (\S+) is at revision (\d+)\.$", re.MULTILINE)
# The stand-in, as a process that can be killed. Its one rule is whatever the file says.
QDRANT = """
import pathlib, sys, threading
from support.qdrant_server import StandIn
server = StandIn(int(sys.argv[1]))
point = lambda: {1: {"name": "stored", "content": pathlib.Path(sys.argv[2]).read_text()}}
server.interfere = lambda action, body: server.collections.update(rules=point())
threading.Event().wait()
"""


class Soak:
    def __init__(self, box: Sandbox, broker: Mosquitto) -> None:
        self.box, self.broker, self.chance = box, broker, random.Random(SEED)
        self.counts: Counter[str] = Counter()
        self.sessions: dict[ScriptedSession, dict[str, str]] = {}
        self.port, self.revision, self.stored = free_port(), 0, box.root / "stored.md"
        self.down: dict[str, float] = {}
        self.hook_seconds: list[float] = []
        box.git("init")
        for name in FILES:
            self.edit(name)
        self.edit_stored()
        box.commit()
        box.git("branch", "other")
        self.branches = ["main", "other"]
        box.configure(
            qdrant={"url": f"http://127.0.0.1:{self.port}", "poll_interval_seconds": 1},
            mqtt={"url": broker.url},
            budget={"tokens_per_session": 10**9},
            projects=[{"path": str(box.project), "output": str(box.root / "context.md")}],
        )
        self.tools = Tools(box)
        self.thread = self.tools.thread()
        self.starts = {"qdrant": self.start_qdrant, "broker": broker.start, "daemon": box.start}
        for start in self.starts.values():
            start()

    def start_qdrant(self) -> None:
        command = [sys.executable, "-c", QDRANT, str(self.port), self.stored]
        self.qdrant = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
        until(lambda: listens(self.port))

    def kill(self, name: str) -> None:
        if name not in self.down:
            process = {"qdrant": self.qdrant, "broker": self.broker.process, "daemon": self.box.daemon}[name]
            process.kill()
            process.wait()
            self.down[name] = time.monotonic() + self.chance.uniform(1, 8)
            self.counts[f"{name} kills"] += 1

    def revive(self, now: float) -> None:
        for name in [name for name, due in self.down.items() if due <= now]:
            self.starts[name]()
            del self.down[name]

    def marked(self, name: str) -> str:
        self.revision += 1
        return f"- Rule {name} is at revision {self.revision}.\n"

    def edit(self, name: str | None = None) -> None:
        name = name or self.chance.choice(FILES)
        text = rule_text(FILES.index(name)) + self.marked(name)
        if self.chance.random() < 0.5 or not (self.box.project / name).exists():
            self.box.write(name, text)
        else:
            self.box.write(self.box.root / "draft", text).replace(self.box.project / name)
        self.counts["edits"] += 1

    def edit_stored(self) -> None:
        self.box.write(self.box.root / "draft", self.marked("stored")).replace(self.stored)

    def switch_branch(self) -> None:
        self.edit()
        self.box.commit()
        self.branches.reverse()
        self.box.git("checkout", self.branches[0])
        self.counts["branch switches"] += 1

    def on_disk(self, prefix: str = "") -> dict[str, str]:
        texts = ((self.box.project / name).read_text() for name in FILES if name.startswith(prefix))
        return dict(REVISION.findall("".join(texts)))

    def come_and_go(self) -> None:
        if len(self.sessions) >= 12:
            del self.sessions[leaving := self.chance.choice(list(self.sessions)[2:])]
            leaving.send("SessionEnd")
        session = self.box.session()
        self.sessions[session] = self.on_disk(".claude") | dict(REVISION.findall(session.opening))
        self.counts["sessions"] += 1

    def compact(self) -> None:
        session = self.chance.choice(list(self.sessions))
        # Without a transcript, a compaction that the daemon missed could not be known.
        if "daemon" not in self.down:
            # Two compactions with nothing between them are taken for one.
            self.step(session)
            self.sessions[session] = self.on_disk(".claude") | dict(REVISION.findall(session.compact()))

    def step(self, session: ScriptedSession | None = None) -> None:
        session = session or self.chance.choice(list(self.sessions))
        while text := self.timed_hook(session):
            self.sessions[session] |= REVISION.findall(text)
        if "daemon" not in self.down and session.receipt:
            # Only silence says "nothing new". This user was told that the answer was late.
            self.counts["late answers"] += 1
            print(f"After {self.hook_seconds[-1]:.2f} s: {session.receipt}", file=sys.stderr)
        elif "daemon" not in self.down:
            self.counts["checks"] += 1
            if lacking := self.on_disk().items() - self.sessions[session].items():
                self.counts["stale"] += 1
                known = {name: self.sessions[session].get(name) for name, _ in lacking}
                print(
                    f"{session.id} lacks {dict(lacking)}, has {known}; hook times {self.hook_seconds[-3:]}",
                    file=sys.stderr,
                )

    def timed_hook(self, session: ScriptedSession) -> str:
        began = time.monotonic()
        text = session.tool()
        self.hook_seconds.append(time.monotonic() - began)
        return text

    def note(self) -> None:
        self.tools.log(self.thread, f"Decision {self.counts['notes']}.", "decision")
        self.counts["notes"] += 1

    def sample(self) -> dict[str, float]:
        daemon = psutil.Process(self.box.daemon.pid)
        state = sum(path.stat().st_size for path in (self.box.home / "data").glob("state.db*"))
        sizes = {"memory, MB": daemon.memory_info().rss / MB, "state.db, MB": state / MB}
        return sizes | {"threads": daemon.num_threads(), "file descriptors": daemon.num_fds()}

    def run(self) -> list[tuple[float, dict[str, float]]]:
        """Samples, each with the share of the run that had passed."""
        actions = {
            self.step: 50,
            self.edit: 25,
            self.come_and_go: 15,
            self.compact: 2,
            self.switch_branch: 1,
            self.edit_stored: 2,
            self.note: 1,
            lambda: self.kill("broker"): 0.3,
            lambda: self.kill("qdrant"): 0.3,
            lambda: share < 0.25 and self.kill("daemon"): 0.7,
            lambda: "daemon" in self.down or self.box.status(): 2,
        }
        began, samples = time.monotonic(), []
        self.come_and_go()
        while (share := (time.monotonic() - began) / 60 / MINUTES) < 1:
            self.chance.choices(list(actions), list(actions.values()))[0]()
            self.revive(time.monotonic())
            if "daemon" not in self.down:
                samples.append((share, self.sample()))
        return samples

    def finish(self) -> int:
        """Kill the daemon once more, let all come back, and return how many sessions are stale."""
        self.kill("daemon")
        self.edit_stored()
        self.switch_branch()
        self.revive(float("inf"))
        until(lambda: self.box.status()["mqtt"]["state"] == "connected")
        wanted = self.on_disk() | dict(REVISION.findall(self.stored.read_text()))
        until(lambda: dict(REVISION.findall((self.box.root / "context.md").read_text())) == wanted)
        for session in self.sessions:
            self.step(session)
        assert len(self.tools.rows("SELECT id FROM timeline_thoughts")) == self.counts["notes"]
        assert all(
            session["current"]
            for session in self.box.status()["sessions"]
            if session["id"] in {s.id for s in self.sessions}
        )
        return sum(known != wanted for known in self.sessions.values())


def figures() -> Iterator[Figure]:
    with sandbox() as box, closing(Mosquitto(box.root)) as broker:
        soak = Soak(box, broker)
        try:
            samples, stale = soak.run(), soak.finish()
        finally:
            soak.qdrant.kill()
    wrong, checks = soak.counts.pop("stale", 0), soak.counts.pop("checks")
    done = ", ".join(f"{count:,} {name}" for name, count in soak.counts.items())
    measured = f"{stale} at the end, and {wrong} in {checks:,} checks on the way"
    yield Figure(f"stale sessions in {MINUTES:g} minutes", measured, done, "0", stale == wrong == 0)
    times = sorted(soak.hook_seconds)
    slowest = f"slowest {times[-1]:.2f} s, 99th percentile {times[len(times) * 99 // 100] * 1000:.0f} ms"
    yield Figure(
        f"{len(times):,} hooks", slowest, f"median: {statistics.median(times) * 1000:.0f} ms", "2 s", times[-1] <= 2
    )
    for name in samples[0][1]:
        middle, last = (
            statistics.median(one[name] for share, one in samples if low <= share < low + 0.1) for low in (0.5, 0.9)
        )
        measured, baseline = f"{last / middle:.2f} x ({last:.0f})", f"halfway: {middle:.0f}"
        yield Figure(f"{name}, at the end", measured, baseline, "1.1 x", last <= 1.1 * middle)
