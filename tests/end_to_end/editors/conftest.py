from contextlib import ExitStack

import pytest

from end_to_end.editors.code_server import CodeServer, install_extension
from end_to_end.editors.neovim import Neovim


@pytest.fixture
def shop(box):
    """A sandbox whose project is a git work tree with one rule file."""
    box.git("init")
    box.write("CLAUDE.md", "- Use tabs.\n")
    return box


@pytest.fixture
def neovim(shop):
    with ExitStack() as cleanup:
        yield Neovim(shop, cleanup)


@pytest.fixture(scope="session")
def extensions(tmp_path_factory):
    return install_extension(tmp_path_factory.mktemp("vscode"))


@pytest.fixture
def vscode(shop, extensions):
    with ExitStack() as cleanup:
        yield CodeServer(shop, cleanup, extensions)


@pytest.fixture(params=["neovim", "vscode"])
def editor(request):
    return request.getfixturevalue(request.param)
