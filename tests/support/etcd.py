"""A real etcd cluster on loopback."""

import subprocess
from base64 import b64decode, b64encode
from contextlib import suppress

import httpx

from support import needs
from support.broker import free_port
from support.waiting import until


def encoded(text):
    return b64encode(text if isinstance(text, bytes) else text.encode()).decode()


class Cluster:
    def __init__(self, folder, members=1, options=(), tls=None):
        self.folder, self._options = folder, options
        self.urls = [f"{'https' if tls else 'http'}://127.0.0.1:{free_port()}" for _ in range(members)]
        self._peers = [f"http://127.0.0.1:{free_port()}" for _ in range(members)]
        self.processes = {}
        self.http = httpx.Client(trust_env=False, verify=tls or False, timeout=5)

    def start(self):
        """Those members that are not running."""
        everyone = ",".join(f"m{number}={peer}" for number, peer in enumerate(self._peers))
        for number, (url, peer) in enumerate(zip(self.urls, self._peers, strict=True)):
            options = {
                "name": f"m{number}",
                "data-dir": self.folder / f"m{number}",
                "listen-client-urls": url,
                "advertise-client-urls": url,
                "listen-peer-urls": peer,
                "initial-advertise-peer-urls": peer,
                "initial-cluster": everyone,
            }
            command = [needs.program("etcd"), *(f"--{name}={value}" for name, value in options.items()), *self._options]
            if number not in self.processes:
                self.processes[number] = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        until(lambda: self.leader() is not None)
        return self

    def leader(self):
        for number in self.processes:
            with suppress(httpx.HTTPError):
                status = self.call("maintenance/status", number)
                if status["header"]["member_id"] == status.get("leader"):
                    return number
        return None

    def kill(self, number):
        process = self.processes.pop(number)
        process.kill()
        process.wait()

    def close(self):
        for number in list(self.processes):
            self.kill(number)

    def call(self, route, member=0, **request):
        return self.http.post(f"{self.urls[member]}/v3/{route}", json=request).raise_for_status().json()

    def put(self, key, value):
        self.call("kv/put", key=encoded(key), value=encoded(value))

    def entries(self, prefix="/livectx/default/log/"):
        found = self.call("kv/range", key=encoded(prefix), range_end=encoded(prefix[:-1] + "0")).get("kvs", ())
        return {b64decode(pair["key"]): b64decode(pair.get("value", "")) for pair in found}

    def delete(self, key):
        self.call("kv/deleterange", key=encoded(key))
