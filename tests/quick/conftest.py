import pytest

from support.sandbox import Sandbox


@pytest.fixture(autouse=True)
def _no_livectx_process(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("a test that starts a livectx process belongs in tests/end_to_end")

    for method in ("run", "spawn", "hook"):
        monkeypatch.setattr(Sandbox, method, refuse)
