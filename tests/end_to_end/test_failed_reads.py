"""A failed read is not an empty one: the last good rules stay, and the problem is named."""

import os

import pytest

from support.reports import shown

BAD = {
    "binary": (lambda path: path.write_bytes(b"\0\1\2"), "binary"),
    "latin-1": (lambda path: path.write_bytes("café".encode("latin-1")), "not UTF-8"),
    "utf-16": (lambda path: path.write_bytes("rule".encode("utf-16")), "not UTF-8"),
    "large": (lambda path: path.write_text("x" * (2**20 + 1)), "1 MB"),
    "fifo": (os.mkfifo, "not a regular file"),
    "loop": (lambda path: path.symlink_to(path.name), "symlink loop"),
    "outside": (lambda path: path.symlink_to(path.parents[3] / "secret.md"), "outside the project"),
    "conflict": (lambda path: path.write_text("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"), "merge conflict"),
}


@pytest.mark.parametrize("folder", [".claude/rules", ".livectx/rules"])
def test_a_bad_file_is_named_and_keeps_its_last_good_text_across_a_restart(box, folder):
    box.write(box.root / "secret.md", "Top secret.")
    paths = {name: box.write(f"{folder}/{name}.md", f"Good {name}.") for name in BAD}
    session = box.start().session()
    for name, (spoil, _) in BAD.items():
        paths[name].unlink()
        spoil(paths[name])
        spoil(paths[name].with_name(f"new-{name}.md"))
    box.write(f"{folder}/fine.md", "Fine.")
    assert session.prompt() == f"livectx: rules updated.\n[{folder}/fine.md]\nFine."
    for _ in range(2):
        problems = box.problems().splitlines()
        for name, (_, cause) in BAD.items():
            for file in (f"/{name}.md", f"/new-{name}.md"):
                assert any(file in problem and cause in problem for problem in problems), (file, problems)
        assert {rule["text"] for rule in shown(box)[0].values()} == {"Fine.", *(f"Good {name}." for name in BAD)}
        box.kill()
        box.start()
        assert session.prompt() == ""
    paths["binary"].write_text("Mended.")
    assert "Mended." in session.prompt()
    assert "/binary.md" not in box.problems()


@pytest.mark.parametrize("bad", [b"caf\xe9", b"<<<<<<< a\nnpm\n=======\npnpm\n>>>>>>> b"])
def test_a_file_that_was_bad_when_the_client_loaded_it_is_replaced_once_mended(box, bad):
    box.write("CLAUDE.md", bad)
    session = box.start().session()
    assert session.opening == ""
    box.write("CLAUDE.md", "pnpm")
    assert "CLAUDE.md now reads as follows" in session.prompt()
