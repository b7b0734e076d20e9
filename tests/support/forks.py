"""Starts livectx's programs as forks of an interpreter that has imported them, since importing is most of a start.

A fork is a process like any other, with its own id, environment, folder, streams and signals, and it enters by the
installed entry point. It differs in what is already imported, in its parent, and in a shared hash seed.
"""

import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

# No process may depend on the HOME at the time of an import, since each has its own. A fork inherits no threads.
SERVER_ENVIRONMENT = {"HOME": "/nonexistent", "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
# The beginnings of the variables that an interpreter reads only when it starts.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


class Forks:
    def __init__(self, *libraries):
        """`libraries` are imported too. Each makes every fork slower, so name only what most of them would import."""
        self._libraries = libraries
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._server = self._socket = None

    def popen(self, command, env, **options):
        """As `subprocess.Popen`, which it falls back on where a fork would behave differently."""
        at_start = {name: value for name, value in env.items() if name.startswith(READ_AT_START)}
        # macOS's own libraries are not safe to use after a fork.
        if sys.platform != "linux" or at_start != {"LANG": SERVER_ENVIRONMENT["LANG"]}:
            return subprocess.Popen(command, env=env, **options)
        return ForkedProcess(self, command, env=env, **options)

    def ask(self, request, descriptors=()):
        with self._lock:
            if self._server is None:
                self._start()
            number = next(self._numbers)
            socket.send_fds(self._socket, [json.dumps(request | {"number": number}).encode()], descriptors)
            while packet := self._socket.recv(100):
                # A test that timed out in here has left its reply behind.
                if (reply := json.loads(packet))["number"] == number:
                    return reply["value"]
        raise ChildProcessError("the fork server has ended; its standard error says why")

    def close(self):
        if self._server:
            self._socket.close()
            self._server.wait()

    def _start(self):
        self._socket, other_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), *self._libraries]
        with other_end:
            self._server = subprocess.Popen(command, stdin=other_end, env=SERVER_ENVIRONMENT, cwd="/")


class ForkedProcess(subprocess.Popen):
    """`Popen` makes the pipes and talks through them. The server starts the process and learns how it ended."""

    def __init__(self, forks, command, *, env, cwd, stdin=None, stdout=None, stderr=None, text=None):
        self._forks = forks
        self._request = {"command": list(map(os.fsdecode, command)), "env": env, "cwd": os.path.abspath(cwd)}
        super().__init__(command, stdin=stdin, stdout=stdout, stderr=stderr, text=text)

    def _execute_child(self, *arguments):
        pipes = arguments[10:16]
        child_in, _, _, child_out, _, child_error = pipes
        streams = [own if given == -1 else given for own, given in enumerate((child_in, child_out, child_error))]
        self.pid = self._forks.ask(self._request, streams)
        self._close_pipe_fds(*pipes)

    def poll(self):
        with self._waitpid_lock:
            if self.returncode is None:
                self.returncode = self._forks.ask({"poll": self.pid})
        return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            waited = time.monotonic() - began
            if timeout is not None and waited > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(min(0.002 + waited / 10, 0.05))
        return self.returncode
