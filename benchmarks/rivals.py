"""livectx beside rulesync in watch mode, and ruler, which has none and is run after each save."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from figure import Figure
from support.sandbox import Sandbox
from support.waiting import until
from workbench import MB, NO_THROTTLE, SIZES, installed, ms, rule_text

PACKAGES = ("rulesync@17.0.0", "@intellectronica/ruler@0.3.44", "cc-safety-net@2.4.5")
PREFIX = Path(os.environ.get("LIVECTX_BENCH_RIVALS") or Path(__file__).parent.parent / ".clients/rivals")
SAVES = 15
IDLE_SECONDS = 30
FASTER = {200: 5, 2000: 20}
FRONT_MATTER = '---\nroot: {}\ntargets: ["*"]\n---\n'


def install() -> None:
    if not (PREFIX / "bin/node").exists():
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", *options, "--prefix", PREFIX, "nodejs=22"], check=True, stdout=sys.stderr
        )
    if not (PREFIX / "node_modules/.bin/cc-safety-net").exists():
        command = ["npm", "install", "--silent", "--ignore-scripts", "--no-package-lock", "--prefix", PREFIX, *PACKAGES]
        subprocess.run(command, check=True, env=os.environ | {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"})


def run(box: Sandbox, name: str, *arguments: str) -> subprocess.Popen[bytes]:
    command = [PREFIX / "bin/node", PREFIX / "node_modules/.bin" / name, *arguments]
    with (box.root / f"{name}.log").open("w") as log:
        return subprocess.Popen(command, cwd=box.root / name, env=box.env, stdout=log)


def save_to_output(
    source: str, output: str, rules: int, then: Callable[[], object], busy: Callable[[], float]
) -> float:
    """The median. Each save is of a random rule, whose number fills the paths, once the program has gone quiet."""
    times, chance = [], random.Random(1)
    for number in range(SAVES):
        while busy() > 5:
            pass
        time.sleep(chance.uniform(0, 0.1))
        name = f"{chance.randrange(rules - 1):04}"
        saved, written = Path(source.format(name)), Path(output.format(name))
        saved.write_text(saved.read_text() + (line := f"- Edit {number} is in force.\n"))
        started, known = time.perf_counter(), written.stat().st_mtime_ns
        then()
        while known == (known := written.stat().st_mtime_ns) or line not in written.read_text():
            assert time.perf_counter() < started + 120
            time.sleep(0.001)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@contextmanager
def rulesync(box: Sandbox, rules: int) -> Iterator[psutil.Process]:
    folder = box.root / "rulesync/.rulesync/rules"
    box.write(folder / "root.md", FRONT_MATTER.format("true") + "# Shop\n")
    for number in range(rules - 1):
        box.write(folder / f"{number:04}.md", FRONT_MATTER.format("false") + rule_text(number))
    with run(box, "rulesync", "generate", "--watch", "--targets", "claudecode", "--features", "rules") as process:
        try:
            until(lambda: "Watching for changes" in (box.root / "rulesync.log").read_text(), 120)
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def ruler(box: Sandbox, rules: int) -> float:
    for number in range(rules):
        box.write(box.root / f"ruler/.ruler/{number:04}.md", rule_text(number))

    def apply() -> None:
        assert not run(box, "ruler", "apply", "--agents", "claude", "--local-only", "--no-backup", "--no-mcp").wait()

    apply()
    return save_to_output(f"{box.root}/ruler/.ruler/{{}}.md", f"{box.root}/ruler/CLAUDE.md", rules, apply, lambda: 0)


def idle(*processes: psutil.Process) -> list[tuple[float, float]]:
    """The resident size of each, and its share of a core."""

    def seconds(process: psutil.Process) -> float:
        # The usual counters move in steps of 10 ms, which is too coarse.
        threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9 or sum(process.cpu_times()[:2])

    time.sleep(12)
    before = list(map(seconds, processes))
    time.sleep(IDLE_SECONDS)
    return [(p.memory_info().rss / MB, (seconds(p) - b) / IDLE_SECONDS) for p, b in zip(processes, before, strict=True)]


def compare(rules: int) -> Iterator[Figure]:
    with installed(rules, refresh=NO_THROTTLE) as box, rulesync(box, rules) as rival:
        daemon, session, own = psutil.Process(box.daemon.pid), box.session(), box.root / "rulesync"
        places = (
            (daemon, box.project / ".claude/rules/{}.md", box.project / "context.md"),
            (rival, own / ".rulesync/rules/{}.md", own / ".claude/rules/{}.md"),
        )
        ours, theirs = (
            save_to_output(
                str(source), str(output), rules, lambda: None, lambda process=process: process.cpu_percent(0.3)
            )
            for process, source, output in places
        )
        assert "is in force" in session.prompt()
        target, ratio = FASTER.get(rules, 0), theirs / ours
        yield Figure(
            f"save to output, {rules:,} rules",
            f"{ratio:.1f} x faster than rulesync ({ms(ours)})",
            f"rulesync: {ms(theirs)}; ruler: {ms(ruler(box, rules))}",
            f"{target} x faster" if target else "none",
            ratio >= target,
        )
        (size, share), (their_size, their_share) = idle(daemon, rival)
    measured = f"{size / their_size:.2f} x ({size:.0f} MB)"
    yield Figure(
        f"idle memory, {rules:,} rules", measured, f"rulesync: {their_size:.0f} MB", "0.5 x", size <= their_size / 2
    )
    yield Figure(
        f"idle processor, {rules:,} rules", f"{share:.2%}", f"rulesync: {their_share:.2%}", "0.3%", share <= 0.003
    )


def figures() -> Iterator[Figure]:
    if not (shutil.which("micromamba") or PREFIX.exists()):
        print("rulesync and ruler are left out, since micromamba is not there to install them.", file=sys.stderr)
        return
    install()
    for rules in SIZES:
        yield from compare(rules)
