"""Private: no word of a prompt or a command is stored or sent, but for paths and names of the project."""

import pytest

from livectx.core.clients import CLIENTS
from support.typed_secrets import Typist, prepare


@pytest.mark.parametrize("seed", range(2))
def test_no_secret_is_in_the_home_folder_or_in_a_reply(box, seed):
    prepare(box)
    typist = Typist(box.start(), seed)
    for client in CLIENTS:
        before = len(typist.replies)
        typist.converse(client)
        assert "Annotate." in "".join(typist.replies[before:]), client
    assert "Symbols named or searched for: round_half" in "".join(typist.replies)
    assert "concerns an edit of `*" in "".join(typist.replies)
    assert typist.leaks() == []
    box.stop()
    assert typist.leaks() == []


def test_a_rule_comes_for_each_way_of_naming_a_path_and_stays_after_a_restart(box):
    box.write(".livectx/rules/python.md", "---\nglobs: src/a.py\n---\nAnnotate.")
    path = box.write("src/a.py", "")
    box.start()
    for command in ("cat src/*.py", "cat src/{a,b}.py", "git -C src diff a.py"):
        assert "Annotate." in box.session().tool(command=command), command
    path.unlink()
    session = box.session()
    assert "Annotate." in session.prompt("See [x](src/a.py#L3).")
    box.kill()
    box.start()
    assert session.prompt() == ""
    assert "Annotate." in session.compact()
