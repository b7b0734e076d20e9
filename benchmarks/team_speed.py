"""Replication through a real three-member etcd, beside a bare put and watch."""

import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil

from figure import Figure
from livectx.memory.database import Memory
from memory_speed import Prose, slowest_ms
from support.broker import Mosquitto
from support.etcd import Cluster, encoded
from support.qdrant_server import StandIn
from support.team import Machines, Node, settled
from support.waiting import until

ROWS = 100_000


def bare_ms(cluster: Cluster, texts: list[str]) -> float:
    """Put through one member, and seen through another."""
    request = {"create_request": {"key": encoded("bare")}}
    with cluster.http.stream("POST", f"{cluster.urls[1]}/v3/watch", json=request) as response:
        next(lines := response.iter_lines())
        return slowest_ms(lambda text: (cluster.put("bare", text), next(lines)), texts)


def latency(cluster: Cluster, one: Node, two: Node, texts: list[str]) -> Iterator[Figure]:
    thread, far, times, chance = one.tools.thread(), Memory(two.home / "data/memory.db"), [], random.Random(1)
    for text in texts:
        time.sleep(chance.uniform(0, 0.05))
        started = time.perf_counter()
        thought = one.tools.log(thread, text)
        while not far.query("SELECT 1 FROM timeline_thoughts WHERE id = ?", thought):
            time.sleep(0.002)
        times.append((time.perf_counter() - started) * 1000)
    ours, baseline = statistics.quantiles(times, n=20)[-1], f"a bare put and watch: {bare_ms(cluster, texts):.1f} ms"
    yield Figure("a write readable on another node", f"{ours:.0f} ms", baseline, "250 ms", ours <= 250)

    up = slowest_ms(lambda text: one.tools.log(thread, text), texts)
    cluster.close()
    until(one.problems)
    down = slowest_ms(lambda text: one.tools.log(thread, text), texts)
    measured = f"{down / up:.2f} x ({down:.1f} ms)"
    yield Figure("a local write with the cluster down", measured, f"with it up: {up:.1f} ms", "1.2 x", down <= 1.2 * up)
    cluster.start()


def catching_up(cluster: Cluster, one: Node, new: Node, prose: Prose) -> Iterator[Figure]:
    threads, texts = [one.tools.thread() for _ in range(100)], [prose.text(30) for _ in range(ROWS)]
    started = time.perf_counter()
    with Memory(one.home / "data/memory.db").writing() as writer:
        for thread, text in zip(itertools.cycle(threads), texts):
            writer.put("timeline_thoughts", {"thread_id": thread, "content": text})
    local = time.perf_counter() - started
    settled(one, seconds=300)
    until(lambda: b"/livectx/default/state/snapshot" in cluster.entries("/livectx/default/state/"), 300)
    settled(one, seconds=300)
    size = sum(map(len, cluster.entries().values()))
    started = time.perf_counter()
    # Asked more often, the node would spend much of its time on answering.
    settled(one, new.join(cluster), seconds=300, pause=0.5)
    took = time.perf_counter() - started
    assert new.tools.stats()["row_counts"]["timeline_thoughts"] > ROWS
    held = psutil.Process(one.daemon.pid).memory_info().rss
    measured = f"{took:.0f} s; the log is {size / 1e6:.0f} MB, and the node that made its snapshot {held / 1e6:.0f} MB"
    yield Figure(
        f"a new node catches up on {ROWS:,} rows", measured, f"writing them locally: {local:.0f} s", "60 s", took <= 60
    )


def shared_rule(one: Node, two: Node, folder: Path) -> Iterator[Figure]:
    with closing(StandIn()) as qdrant, closing(Mosquitto(folder).start()) as broker:
        for node in (one, two):
            node.reload(qdrant={"url": qdrant.url}, mqtt={"url": broker.url})
            until(lambda node=node: node.status()["mqtt"]["state"] == "connected" and not node.problems())
        session, times, commands = two.session(), [], []
        for number in range(10):
            started = time.perf_counter()
            one.run("rules", "add", text := f"Rule {number}.", "--name", "shared")
            commands.append((returned := time.perf_counter()) - started)
            until(lambda text=text: text in session.prompt(), pause=0.02)
            times.append(time.perf_counter() - returned)
    baseline = f"the command itself: {statistics.median(commands):.1f} s"
    yield Figure("from `rules add` to another node's session", f"{max(times):.2f} s", baseline, "1 s", max(times) <= 1)


def figures() -> Iterator[Figure]:
    prose = Prose()
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder), 3)) as cluster, Machines() as machines:
        cluster.start()
        one, two = (machines.add(name).join(cluster) for name in ("one", "two"))
        yield from latency(cluster, one, two, [prose.text(30) for _ in range(200)])
        two.reload()
        yield from catching_up(cluster, one, machines.add("new"), prose)
        yield from shared_rule(one, two, Path(folder))
