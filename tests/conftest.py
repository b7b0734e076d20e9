import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.broker import Mosquitto
from support.forks import Forks
from support.sandbox import Sandbox
from support.tools import Tools

pytest.register_assert_rewrite("end_to_end.real_clients.past_sessions")

settings.register_profile(
    "quick", max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=10_000, derandomize=False)
settings.load_profile(os.environ.get("LIVECTX_TEST_PROFILE", "quick"))

TESTS = Path(__file__).parent
SLOW_FOLDERS = [TESTS / "end_to_end" / name for name in ("team", "editors", "real_clients")]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(TESTS / "quick"):
            item.add_marker(pytest.mark.each_python)
    # A long test that began last would keep one worker busy while the others had nothing to do.
    items.sort(key=lambda item: [not item.path.is_relative_to(folder) for folder in SLOW_FOLDERS])


@pytest.fixture(scope="session")
def forks():
    with closing(Forks()) as forks:
        yield forks


@pytest.fixture
def popen(request, forks):
    """How this test's `livectx` commands and daemons are started."""
    marked = any(request.node.get_closest_marker(name) for name in ("new_interpreters", "each_python"))
    return subprocess.Popen if marked else forks.popen


@pytest.fixture
def box(monkeypatch, popen):
    # Not `tmp_path`: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="lc") as root:
        sandbox = Sandbox(root, popen)
        monkeypatch.setenv("HOME", str(sandbox.user))
        for name in ("LIVECTX_HOME", "CLAUDE_CONFIG_DIR", "QDRANT_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        sandbox.configure()
        yield sandbox
        sandbox.close()


@pytest.fixture
def broker(tmp_path):
    server = Mosquitto(tmp_path)
    yield server.start()
    server.close()


@pytest.fixture
def tools(box):
    return Tools(box)
