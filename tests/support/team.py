"""Several machines, each with a home of its own and a clone of one project."""

import subprocess
import tempfile
from contextlib import ExitStack, closing

from support.sandbox import Sandbox
from support.tools import Tools
from support.waiting import until


class Node(Sandbox):
    def __init__(self, root, name, popen):
        super().__init__(root, popen)
        self.name = name
        self.git("init")
        self.git("remote", "add", "origin", "https://example.com/acme/shop.git")
        self.configure()
        self.tools = Tools(self)

    def configure(self, **settings):
        super().configure(node=self.name, **settings)

    def join(self, cluster, **settings):
        (self.reload if self.daemon else self.configure)(team={"etcd": cluster.urls} | settings)
        return self if self.daemon else self.start()

    def team(self):
        with self.http() as client:
            return client.get("/v1/team").raise_for_status().json()

    def thoughts(self):
        return sorted(row["content"] for row in self.tools.rows("SELECT content FROM timeline_thoughts"))


class Machines(ExitStack):
    def __init__(self, popen=subprocess.Popen):
        super().__init__()
        self.popen = popen

    def add(self, name):
        root = self.enter_context(tempfile.TemporaryDirectory(prefix="lc"))
        return self.enter_context(closing(Node(root, name, self.popen)))


def settled(*nodes, seconds=60, pause=0.1):
    """Wait until all have sent everything, stand at one position, and have one checksum."""

    def agree():
        reports = [node.team() for node in nodes]
        own = {
            (r["replication"]["state"], *map(r["nodes"][0].get, ("outbox", "position", "checksum"))) for r in reports
        }
        return len(own) == 1 and own.pop()[:2] == ("connected", 0)

    until(agree, seconds, pause)
