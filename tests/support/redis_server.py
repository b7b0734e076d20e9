"""A real redis-server on loopback."""

import subprocess

from support import needs
from support.broker import free_port, listens
from support.waiting import until


class RedisServer:
    def __init__(self, folder):
        self.port, self.folder = free_port(), folder
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen([needs.program("redis-server"), *options], stdout=subprocess.DEVNULL)
        until(lambda: listens(self.port))
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
