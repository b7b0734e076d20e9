"""`check` on imports that only look right, and in a sparse checkout."""

import pytest

from livectx.core.check.checker import Checker
from support.clone import Reader


def findings(box):
    return [(one.line, one.message) for one in Checker(Reader(box).project, [str(box.project)]).findings()]


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("See @Team Notes/style.md first.", "write `@Team\\ Notes/style.md`", "See @Team\\ Notes/style.md first."),
        ("@docs/steps.md。", "put a space after `@docs/steps.md`", "@docs/steps.md 。"),
        ("@docs/steps.mdを読む", "put a space after `@docs/steps.md`", "@docs/steps.md を読む"),
        ("@docs/gone.md。", "`@docs/gone.md。` imports no file", "@docs/steps.md"),
    ],
)
def test_an_import_that_is_not_loaded_is_explained_and_the_advice_works(box, wrong, advice, right):
    for name in ("Team Notes/style.md", "docs/steps.md"):
        box.write(name, "Imported.")
    box.write("CLAUDE.md", f"Ask @alice about docs/steps.md and `@Team Notes/style.md`, or @bob.\n\n{wrong}\n")
    ((line, message),) = findings(box)
    assert line == 3
    assert advice in message
    assert "Imported." not in Reader(box).texts().values()
    box.write("CLAUDE.md", right)
    assert findings(box) == []
    assert "Imported." in Reader(box).texts().values()


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_files_that_a_sparse_checkout_leaves_out_count_and_no_program_runs(box, index):
    box.git("init")
    for name in ("main.py", "api/a.py"):
        box.write(name, "")
    box.write(".livectx/rules/a.md", '---\nglobs: "api/**"\n---\n- One. <!-- livectx: deny edit "api/*.py" -->\n')
    box.write(".livectx/rules/b.md", '---\nglobs: "*.py, api/*.go, gone/**"\n---\nTwo.\n')
    box.commit()
    box.git("sparse-checkout", "set", "--cone", index, ".livectx")
    assert not (box.project / "api").exists()
    (monitor := box.write(box.root / "monitor", f"#!/bin/sh\ntouch {box.root}/ran\n")).chmod(0o700)
    box.git("config", "core.fsmonitor", monitor)
    assert findings(box) == [(2, "no file in the project matches `gone/**`")]
    assert not (box.root / "ran").exists()
    box.git("status")
    assert (box.root / "ran").exists()
