"""An old Litestream, and an etcd that lets only root compact, are named as the cause."""

import asyncio
from contextlib import closing

import pytest

from livectx.core.settings.config import TeamConfig
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError
from livectx.team import replicator
from livectx.team.backup.litestream import Litestream
from livectx.team.etcd import Etcd, EtcdError
from livectx.team.roster import NodeReport
from support.etcd import Cluster
from support.waiting import until


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("v0.5.9", "0.5.9 is too old.*0.5.10 or later"),
        ("0.3.13", "0.3.13 is too old"),
        ("v0.5.10", "credentials"),
        ("(development build)", "credentials"),
    ],
)
def test_a_failure_of_an_old_litestream_is_put_down_to_its_version(box, version, cause):
    program = box.write("litestream", f'#!/bin/sh\n[ "$1" = version ] && echo "{version}" || {{ echo no; exit 1; }}\n')
    program.chmod(0o700)
    with pytest.raises(LivectxError, match=cause):
        asyncio.run(Litestream(str(program), box.root / "a.db", f"file://{box.root}/b").restore(box.root / "c.db"))


def test_a_refused_compaction_is_a_problem_until_the_operator_has_compacted(tmp_path, monkeypatch):
    asked, snapshots = [], [True]

    async def refuse(self, revision):
        asked.append(revision)
        raise EtcdError("etcdserver: permission denied")

    monkeypatch.setattr(Etcd, "compact", refuse)
    monkeypatch.setattr(replicator, "snapshot_is_due", lambda *_: snapshots and snapshots.pop())
    monkeypatch.setattr(replicator, "_REPORT_SECONDS", 0.05)
    monkeypatch.setattr(replicator, "_COMPACT_SECONDS", 0)

    async def scenario(cluster, memory):
        node = replicator.Replicator(memory, TeamConfig(etcd=cluster.urls), lambda: NodeReport(node="a"), lambda: None)
        running = asyncio.create_task(node.run())
        (problem,) = await asyncio.to_thread(until, lambda: node.problems)
        for words in ("permission denied", "withdrawn", f"etcdctl compact {asked[0]}", "grant-role"):
            assert words in problem.message
        cluster.call("kv/compaction", revision=asked[0])
        await asyncio.to_thread(until, lambda: not node.problems)
        assert node.state == "connected"
        running.cancel()

    with closing(Cluster(tmp_path).start()) as cluster, closing(Memory(tmp_path / "memory.db")) as memory:
        asyncio.run(scenario(cluster, memory))
