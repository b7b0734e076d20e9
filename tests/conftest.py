import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from support import needs
from support.broker import Mosquitto
from support.sandbox import Sandbox
from support.tools import Tools

settings.register_profile(
    "quick", max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=10_000, derandomize=False)
settings.load_profile(os.environ.get("LIVECTX_TEST_PROFILE", "quick"))

collect_ignore = ["end_to_end/dashboard", "end_to_end/editors", "end_to_end/real_clients"] if needs.NO_SERVERS else []


@pytest.fixture(autouse=True)
def _servers_only_if_wanted(monkeypatch):
    if needs.NO_SERVERS:
        monkeypatch.setattr(Sandbox, "spawn", lambda *_, **__: needs.server("the daemon or the MCP server"))


@pytest.fixture
def box(monkeypatch):
    # Not `tmp_path`: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="lc") as root:
        sandbox = Sandbox(root)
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
