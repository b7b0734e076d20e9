"""Real daemons and a real etcd."""

import json
import random
import shutil
import sqlite3
import threading
from contextlib import closing

import httpx

from support.etcd import Cluster
from support.team import settled
from support.waiting import until

KEY = "ghp_" + "a1B2" * 9


def outside(node, statement):
    with closing(sqlite3.connect(node.home / "data/memory.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def test_nodes_with_memories_join_and_converge_and_local_rows_stay(machines, etcd):
    one, two = machines.add("one"), machines.add("two")
    for node in (one, two):
        node.tools.log(node.tools.thread(project="Same name"), f"From {node.name}.")
        node.tools.set_context(key="db", value={"is": node.name})
        node.tools.write(sql=f"CREATE TABLE clash (id INTEGER PRIMARY KEY, {node.name} TEXT)")
        node.tools.write(sql="INSERT INTO clash DEFAULT VALUES")
    one.tools.write(sql="CREATE TABLE keyed (id INTEGER PRIMARY KEY DEFAULT 1)")
    two.tools.write(sql="CREATE TABLE keyed (id TEXT PRIMARY KEY)")
    two.tools.write(sql="INSERT INTO keyed VALUES ('abc'), ('007'), ('7')")
    one.tools.write(sql="CREATE TABLE hosts (name TEXT PRIMARY KEY, data BLOB)")
    one.tools.write(sql="INSERT INTO hosts VALUES ('nas', x'00ff')")
    one.tools.write(sql="INSERT INTO hosts VALUES ('heliotrope', 1)", classification="local")
    thread = one.tools.thread("Shared")
    parent = one.tools.log(thread, "A parent.")
    one.tools.log(thread, f"The key is {KEY}")
    settled(one.join(etcd), two.join(etcd))
    assert two.thoughts() == ["A parent.", "From one.", "From two."]
    assert two.tools.rows("SELECT name, hex(data) AS data FROM hosts") == [{"name": "nas", "data": "00FF"}]
    assert len(two.tools.rows("SELECT 1 FROM timeline_projects WHERE name = 'Same name'")) == 1
    assert one.json("memory", "conflicts") == two.json("memory", "conflicts") != []
    address, token = one.dashboard().split("#token=")
    with httpx.Client(base_url=address, headers={"authorization": f"Bearer {token}"}, trust_env=False) as page:

        def machines_in_conflict():
            return {side["machine"] for side in page.get("/page/memory").json()["conflicts"][0]["values"]}

        until(lambda: machines_in_conflict() == {"one", "two"})
    log = b"".join(etcd.entries().values())
    assert b"From one." in log
    assert KEY.encode() not in log
    assert b"heliotrope" not in log
    until(lambda: "clash, keyed other columns" in two.problems())

    etcd.close()
    one.run("memory", "forget", parent)
    two.tools.write(
        sql="INSERT INTO timeline_thoughts (parent_thought_id, content) VALUES (?, 'A child.')", params=[parent]
    )
    two.tools.write(sql="UPDATE timeline_thoughts SET status = 'x' WHERE content = 'From one.'", classification="local")
    two.run("memory", "resolve", "db", "--keep", "1")
    until(lambda: "writes wait in the outbox" in one.problems())
    assert one.tools.stats()["replication"]["outbox"] > 0
    etcd.start()
    settled(one, two)
    assert one.thoughts() == ["A child.", "From two.", f"The key is {KEY}"]
    assert two.thoughts() == ["A child.", "From one.", "From two."]
    assert one.json("memory", "conflicts") == []
    assert one.json("memory", "check")["ok"] is True
    assert two.json("memory", "check")["ok"] is True

    until(lambda: [(node["node"], node["online"]) for node in one.team()["nodes"]] == [("one", True), ("two", True)])
    two.stop()
    until(lambda: one.team()["nodes"][1]["online"] is False)
    printed = one.run("team", "status").stdout
    assert all(word in printed for word in ("one (this one)", "offline", "Same name", "connected"))


def test_only_listed_projects_leave_and_others_notes_arrive_unasked_only_if_wanted(machines, etcd):
    one, two = machines.add("one"), machines.add("two")
    shared = one.tools.start_thread(name="Checkout")
    private = one.tools.start_thread(name="Heliotrope", project="Heliotrope")
    one.tools.log(private["thread_id"], "Heliotrope is private.")
    session = two.join(etcd).session()
    one.join(etcd, projects=[shared["project_id"]])
    one.tools.log(shared["thread_id"], "Store money as cents.", "decision")
    settled(one, two)
    assert b"eliotrope" not in b"".join(etcd.entries().values())
    assert (session.prompt(), two.tools.found("cents")) == ("", ["Store money as cents."])
    two.join(etcd, push_notes=True)
    assert "Store money as cents." in session.prompt()
    for change, klass in ((f"thread_id = {private['thread_id']}", None), ("status = 'x'", "local")):
        one.tools.write(sql=f"UPDATE timeline_thoughts SET {change} WHERE content LIKE '%cents%'", classification=klass)
    until(lambda: two.thoughts() == [])
    settled(one.join(etcd), two)
    assert "Heliotrope is private." in two.thoughts()


def test_entries_are_data_and_a_newer_one_stops_the_node(machines, etcd):
    node = machines.add("one").join(etcd)

    def version(table, key, row, klass="public"):
        texts = (json.dumps(value, separators=(",", ":"), sort_keys=True) for value in (key, row))
        return [table, *texts, klass, {"r": 1}, "2026-01-01T00:00:00.000Z", "r"]

    def table(name, column_type):
        definition = json.dumps({"columns": [["id", column_type, None, False]], "key": ["id"], "class": "public"})
        return version("_lx_tables", [name], {"name": name, "definition": definition})

    hostile = [
        version("_lx_meta", ["replica"], {"name": "replica", "value": "x"}),
        version("sqlite_master", ["x"], {"name": "x"}),
        version("timeline_thoughts", [1], {"id": 1, "content); DROP TABLE x; --": 1}),
        table("evil", "INT); DROP TABLE timeline_thoughts; --"),
        table("timeline_thoughts", "INT"),
        version("late", [2**70], {"id": 2**70}),
        version("late", [6], {"id": 6}, "local"),
        [1, None],
    ]
    for number, entry in enumerate(
        [b"\xff", "[]", {"format": 1, "versions": [*hostile, version("late", [5], {"id": 5})]}]
    ):
        etcd.put(f"/livectx/default/log/{number}", json.dumps(entry) if isinstance(entry, dict) else entry)
    etcd.put("/livectx/default/log/3", json.dumps({"format": 1, "versions": [table("late", "INT")]}))
    until(lambda: "late" in node.tools.stats()["row_counts"])
    assert node.tools.rows("SELECT * FROM late") == [{"id": 5}]
    assert len(outside(node, "SELECT 1 FROM _lx_versions")) == 2
    assert "did not write" in node.problems()
    assert node.json("memory", "check")["ok"] is True

    position = node.team()["replication"]["position"]
    etcd.put("/livectx/default/log/4", '{"format": 2}')
    etcd.put("/livectx/default/log/5", json.dumps({"format": 1, "versions": [version("late", [7], {"id": 7})]}))
    until(lambda: "upgrade livectx" in node.problems())
    assert node.team()["replication"] == {"state": "stopped", "position": position, "outbox": 0}


def test_trimming_repair_and_a_lost_cluster(machines, etcd):
    one, two = machines.add("one").join(etcd, snapshot_entries=10), machines.add("two").join(etcd)
    thread, texts = one.tools.thread(), [f"Step {number:02}." for number in range(12)]
    settled(one, two)
    two.stop()
    for text in texts:
        one.tools.log(thread, text)
        settled(one)
    until(lambda: len(etcd.entries()) < 6)
    settled(one, two.start())
    assert two.thoughts() == texts

    two.stop()
    outside(two, "DELETE FROM _lx_versions WHERE content LIKE '%Step 01%'")
    outside(two, "UPDATE _lx_versions SET content = replace(content, 'Step 02', 'Spoilt')")
    two.tools.log(thread, "Unsent.")
    two.tools.log(thread, KEY)
    two.start()
    until(lambda: len(outside(two, "SELECT 1 FROM _lx_versions WHERE content LIKE '%Step 0%'")) == 10)
    settled(one, two)
    assert two.thoughts() == [*texts, "Unsent.", KEY]
    assert two.json("memory", "check")["ok"] is True

    # An entry that the log loses before the other node has seen it shows only in the checksums.
    two.stop()
    before = etcd.entries()
    one.join(etcd).tools.write(sql="INSERT INTO timeline_thoughts (content) VALUES ('Lost.')")
    settled(one)
    for key in etcd.entries().keys() - before.keys():
        etcd.delete(key)
    one.tools.log(thread, "Later.")
    settled(one, two.start())
    assert "Lost." in two.thoughts()

    etcd.close()
    shutil.rmtree(etcd.folder / "m0")
    etcd.start()
    three = machines.add("three").join(etcd)
    until(lambda: three.thoughts() == one.thoughts())


def test_three_nodes_under_faults_end_equal_with_every_write_once(machines, tmp_path):
    chance, acknowledged, going = random.Random(6), [], threading.Event()
    nodes = [machines.add(name) for name in ("one", "two", "three")]

    def write(node):
        own, thread = random.Random(node.name), node.tools.thread()
        while not going.wait(own.uniform(0.02, 0.15)):
            node.tools.log(thread, text := f"{node.name} {own.random()}")
            acknowledged.append(text)

    def some_writes():
        wanted = len(acknowledged) + chance.randint(15, 40)
        until(lambda: len(acknowledged) >= wanted)

    def kill_leader():
        cluster.kill(until(lambda: [number for number in [cluster.leader()] if number is not None])[0])
        some_writes()
        cluster.start()

    def kill_daemon():
        (node := chance.choice(nodes)).kill()
        some_writes()
        node.start()

    def take_cluster_away():
        cluster.close()
        for node in nodes:
            rivals[node].set_context(key="db", value={"is": node.name})
        some_writes()
        cluster.start()

    with closing(Cluster(tmp_path, members=3)) as cluster:
        cluster.start()
        rivals = {node: type(node.tools)(node.join(cluster, snapshot_entries=40)) for node in nodes}
        writers = [threading.Thread(target=write, args=[node]) for node in nodes]
        for writer in writers:
            writer.start()
        try:
            for fault in chance.sample([kill_leader, kill_daemon, take_cluster_away], 6, counts=[2, 3, 1]):
                some_writes()
                fault()
        finally:
            going.set()
            for writer in writers:
                writer.join()
        settled(*nodes)
        assert b"snapshot" in b"".join(cluster.entries("/livectx/default/state/"))
    assert len({node.tools.stats()["checksum"] for node in nodes}) == 1
    for node in nodes:
        assert node.thoughts() == sorted(acknowledged)
        (conflict,) = node.json("memory", "conflicts")
        assert sorted(value["value"]["is"] for value in conflict["values"]) == ["one", "three", "two"]
        assert node.json("memory", "check")["ok"]
        assert "being repaired" not in (node.home / "data/logs/livectx.log").read_text()


def test_a_node_whose_memory_is_deleted_or_put_back_while_it_runs_gets_the_teams_again(machines, etcd):
    one, two = machines.add("one").join(etcd), machines.add("two").join(etcd)
    one.tools.log(thread := one.tools.thread(), "First.")
    until(lambda: two.thoughts() == ["First."])
    path, earlier = two.home / "data/memory.db", two.root / "earlier.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM INTO ?", (str(earlier),))
    one.tools.log(thread, "Second.")
    settled(one, two)
    # With no other node to differ from, only the log can tell it what it lacks.
    one.stop()
    for change in (path.unlink, lambda: earlier.replace(path)):
        change()
        until(lambda: two.thoughts() == ["First.", "Second."])
        settled(two)
    two.tools.log(thread, "Third.")
    settled(one.start(), two)
    assert one.thoughts() == ["First.", "Second.", "Third."]
