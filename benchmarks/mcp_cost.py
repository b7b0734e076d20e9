"""What sessions' MCP servers cost in memory and in time to start, through the launcher that clients run."""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator

import psutil

from figure import Figure
from livectx.memory import model
from support.sandbox import Sandbox
from support.tools import Tools
from support.waiting import until
from workbench import MB, bare_python, installed, ms, seconds

SESSIONS = 10
STARTS = 20
DAEMON_STARTS = 5
MEMORY_TARGET_MB = 220
START_TARGET = 12


def session(box: Sandbox) -> Tools:
    tools = Tools(box, program=box.home / "bin/livectx")
    assert len(tools.request("tools/list")["tools"]) == 17
    return tools


def start_times(box: Sandbox) -> tuple[float, float]:
    """A session's start, and a bare Python's."""
    started: list[Tools] = []
    times = seconds(lambda: started.append(session(box))), bare_python(box)
    started[0].process.communicate()
    return times


def start_figure(what: str, times: list[tuple[float, float]]) -> Figure:
    ours, bare = map(statistics.median, zip(*times, strict=True))
    measured, baseline = f"{ours / bare:.1f} x ({ms(ours)})", f"python -c pass: {ms(bare)}"
    return Figure(what, measured, baseline, f"{START_TARGET} x", ours / bare <= START_TARGET)


def proportional_mb(*processes: subprocess.Popen[bytes]) -> float:
    """With their children."""
    parents = [psutil.Process(process.pid) for process in processes]
    return sum(one.memory_full_info().pss for own in parents for one in (own, *own.children(recursive=True))) / MB


def sessions_after_a_search(box: Sandbox) -> list[subprocess.Popen[bytes]]:
    sessions = [session(box) for _ in range(SESSIONS)]
    until(lambda: not sessions[0].stats()["embeddings"]["pending"], 40)
    for tools in sessions:
        assert "My puppy chewed through the sofa." in tools.found("dog damaged furniture")
    return [tools.process for tools in sessions]


def figures() -> Iterator[Figure]:
    if not model.is_available():
        sys.exit("The part `mcp` needs the `semantic` extra.")
    with installed(20) as box:
        yield start_figure("MCP server, start to tools/list", [start_times(box) for _ in range(STARTS)])
        first = []
        for _ in range(DAEMON_STARTS):
            box.stop()
            first.append(start_times(box.start(box.project)))
        yield start_figure("the same, first after the daemon's start", first)

        box.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "REQUESTS_"))}
        box.reload(memory={"semantic": True})
        box.run("memory", "add", "My puppy chewed through the sofa.")
        box.stop()
        box.start(box.project).session()
        relays = sessions_after_a_search(box)
        shared, of_relays = proportional_mb(box.daemon, *relays), proportional_mb(*relays)
        box.stop()
        for relay in relays:
            relay.communicate()
        alone = proportional_mb(*sessions_after_a_search(box))
    yield Figure(
        f"daemon and {SESSIONS} MCP servers after a search by meaning each",
        f"{shared:.0f} MB, of which the sessions' own processes {of_relays:.0f}",
        f"{SESSIONS} servers with no daemon: {alone:.0f} MB",
        f"{MEMORY_TARGET_MB} MB",
        shared <= MEMORY_TARGET_MB,
    )
