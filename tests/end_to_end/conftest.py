import pytest

from support.texts import FILLER


@pytest.fixture
def session(box):
    """A session of a running daemon. It holds one native rule and one managed rule."""
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    box.write(".livectx/rules/team.md", "Ask first.")
    return box.start().session()
