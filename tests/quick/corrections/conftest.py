import sys

import pytest

from livectx import cli


@pytest.fixture
def livectx(box, monkeypatch, capsys):
    """Runs a command in this process and in the project, and returns all that it printed."""
    monkeypatch.setenv("HOME", str(box.user))
    monkeypatch.setenv("LIVECTX_HOME", str(box.home))
    monkeypatch.chdir(box.project)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["livectx", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = "".join(capsys.readouterr())
        assert (ended.value.code or 0) == status, printed
        assert not status or printed.count("\n") == 1, printed
        return printed

    return run
