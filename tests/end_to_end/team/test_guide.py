"""The commands of `docs/team.md`, with TLS and passwords."""

import os
import subprocess
from contextlib import ExitStack

import yaml

from support import needs
from support.broker import free_port, listens
from support.pages import examples
from support.team import settled
from support.waiting import until


def test_three_nodes_from_nothing(machines, tmp_path):
    _, certificates, member, accounts = examples("docs/team.md", "sh")
    clients, peers = ([f"https://127.0.0.1:{free_port()}" for _ in range(3)] for _ in range(2))
    programs = [needs.program(name) for name in ("openssl", "etcd", "etcdctl", "mosquitto_passwd", "mosquitto")]
    variables = {
        "PATH": ":".join([*map(os.path.dirname, programs), "/bin"]),
        "HOSTS": "IP:127.0.0.1",
        "MEMBERS": ",".join(f"m{number}={peer}" for number, peer in enumerate(peers)),
        "PASSWORD": "swordfish",
        "ROOT_PASSWORD": "opensesame",
        "MQTT_PORT": str(port := free_port()),
        "MQTT_ADDRESS": "127.0.0.1",
        "ETCD_BCRYPT_COST": "4",
    }

    def shell(script, **more):
        process = subprocess.Popen(["sh", "-ec", script], cwd=tmp_path, env=variables | more, stderr=subprocess.DEVNULL)
        stack.callback(process.wait)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        assert shell(certificates).wait() == 0
        for number, (client, peer) in enumerate(zip(clients, peers, strict=True)):
            shell(member, NAME=f"m{number}", CLIENT=client, PEER=peer)
        until(lambda: shell(f"etcdctl --endpoints {','.join(clients)} --cacert ca.pem endpoint health").wait() == 0)
        assert shell(accounts, CLIENT=clients[0]).wait() == 0
        shell("echo user root >> mosquitto.conf; exec mosquitto -c mosquitto.conf")
        until(lambda: listens(port))

        settings = yaml.safe_load(examples("docs/team.md", "yaml")[0])
        settings["team"] |= {"etcd": clients, "snapshot_entries": 10}
        settings["mqtt"]["url"] = f"mqtts://livectx:swordfish@127.0.0.1:{port}"
        nodes = one, two, three = [machines.add(name) for name in ("one", "two", "three")]
        for node in nodes:
            node.write(node.home / "ca.pem", (tmp_path / "ca.pem").read_text())
            node.write(node.home / "etcd-password", "heliotrope" if node is three else "\ufeffswordfish\r\n")
            node.configure(**settings)
            node.start()
        until(lambda: "authentication failed" in three.problems())
        three.write(three.home / "etcd-password", "swordfish")
        thread = one.tools.thread()
        for number in range(12):
            one.tools.log(thread, f"Step {number}.")
            settled(one)
        until(lambda: any("Made a snapshot" in (node.home / "data/logs/livectx.log").read_text() for node in nodes))
        settled(*nodes)
        assert len(three.thoughts()) == 12
        assert [(node.status()["mqtt"]["state"], node.problems()) for node in nodes] == [("connected", "")] * 3

        two.reload(team=settings["team"] | {"ca_file": None}, mqtt=settings["mqtt"] | {"ca_file": None})
        until(lambda: two.problems().count("CERTIFICATE_VERIFY_FAILED") == len(clients) + 1)
        assert not any(
            word in (three.home / "data/logs/livectx.log").read_text() for word in ("swordfish", "heliotrope")
        )
