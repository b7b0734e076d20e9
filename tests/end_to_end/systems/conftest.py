"""Simulating another system in every livectx process of a test."""

import pytest

SIMULATION = """
import os, socket, sys

if "livectx-hook" not in sys.argv[0]:
    from livectx.plumbing import system
    from livectx.core.watching import watch

    system.NAME = {name!r}
    system._hardware_uuid = lambda: "first"
    socket.gethostname = lambda: "desk.local"
    watch.POLL_SECONDS = 0.1
"""


@pytest.fixture
def simulate(box):
    def simulate(name, in_daemon=""):
        code = SIMULATION.format(name=name) + f'\nif "run" in sys.argv:\n    exec({in_daemon!r})\n'
        box.env["PYTHONPATH"] = str(box.write(box.root / "site/sitecustomize.py", code).parent)

    return simulate
