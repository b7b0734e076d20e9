"""A program that imports livectx once, and then forks a process for each command that it is asked for.

`support.forks` starts it, with more libraries to import as its arguments, and a socket as its standard input.
Requests and replies are JSON, one in each packet.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import socket
import sys
from contextlib import suppress
from importlib.metadata import distribution

MOST_REQUEST_BYTES = 1 << 17
exit_status = 1


def import_livectx():
    # The daemon first, as in its own process: it keeps uvicorn from loading what it does not use.
    importlib.import_module("livectx.daemon.server")
    for module in pkgutil.walk_packages(sys.modules["livectx"].__path__, "livectx."):
        if not module.name.endswith("__main__"):
            # An extra may be missing. A command that needs the module then fails as it would in a new interpreter.
            with suppress(ImportError):
                importlib.import_module(module.name)


def serve(requests):
    """Returns in each forked process, with what it is to run."""
    statuses = {}
    while True:
        packet, streams, _, _ = socket.recv_fds(requests, MOST_REQUEST_BYTES, 3)
        if not packet:
            sys.exit()
        request = json.loads(packet)
        if pid := request.get("poll"):
            if statuses[pid] is None:
                ended, status = os.waitpid(pid, os.WNOHANG)
                statuses[pid] = os.waitstatus_to_exitcode(status) if ended else None
            value = statuses[pid]
        elif value := os.fork():
            statuses[value] = None
        else:
            return request, streams
        for descriptor in streams:
            os.close(descriptor)
        requests.send(json.dumps({"number": request["number"], "value": value}).encode())


def take_streams(streams):
    for number, (name, descriptor) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(descriptor, number)
        os.close(descriptor)
        # The old object remembers what kind of file it was opened on.
        old, mode, buffering = getattr(sys, name), "w" if number else "r", 1 if name == "stderr" else -1
        new = open(number, mode, buffering, old.encoding, old.errors, newline="\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)


def leave():
    """The last step of an exit. Taking all the modules apart would last longer than most commands."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(exit_status)


def main():
    global exit_status
    atexit.register(leave)
    import_livectx()
    for library in sys.argv[1:]:
        importlib.import_module(library)
    programs = {entry.name: entry.load() for entry in distribution("livectx").entry_points}
    # A collection in a forked process would otherwise copy every page.
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as requests:
        request, streams = serve(requests)
    take_streams(streams)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = request["command"]
    try:
        sys.exit(programs[os.path.basename(sys.argv[0])]())
    except SystemExit as ending:
        exit_status = 1 if isinstance(ending.code, str) else ending.code or 0
        raise


if __name__ == "__main__":
    main()
