"""Mirrors and the output, beside other programs that write the same files, and links that lead into `.git`."""

import subprocess
from codecs import BOM_UTF16_BE

import pytest

from support.waiting import until

CURSOR = ".cursor/rules/style.mdc"
IN_USE = "another program is writing it"


@pytest.fixture
def source(box):
    box.configure(projects=[{"path": str(box.project), "mirrors": ["cursor", "agents"], "output": "out.md"}])
    return box.write(".livectx/rules/style.md", "Be brief.")


def text(box, name):
    return (box.project / name).read_text()


def test_a_program_that_empties_agents_md_and_writes_later_loses_nothing(box, source):
    box.start()
    with (box.project / "AGENTS.md").open("w") as file:
        until(lambda: IN_USE in box.problems())
        file.write("Written late.\n")
    until(lambda: "Be brief." in text(box, "AGENTS.md") and not box.problems())
    assert text(box, "AGENTS.md").startswith("Written late.\n")


def test_the_mirror_follows_when_a_writer_closes_the_file_without_writing(box, source):
    box.start()
    with (box.project / "AGENTS.md").open("a"):
        source.write_text("Changed.")
        until(lambda: IN_USE in box.problems())
    until(lambda: "Changed." in text(box, "AGENTS.md") and not box.problems())


@pytest.mark.parametrize(
    "script",
    [
        "for n in $(seq 10); do echo line $n; sleep 0.25; done > AGENTS.md",
        "rm AGENTS.md; for n in $(seq 10); do echo line $n >> AGENTS.md; sleep 0.06; done",
    ],
)
def test_a_streamed_write_keeps_every_line(box, source, script):
    box.start()
    subprocess.run(["sh", "-c", script], cwd=box.project, check=True)
    until(lambda: "Be brief." in text(box, "AGENTS.md"))
    lines = [line for line in text(box, "AGENTS.md").splitlines() if line.startswith("line")]
    assert lines == [f"line {number}" for number in range(1, 11)]


def test_what_is_being_appended_to_a_mirror_file_or_the_output_is_kept(box, source):
    box.start()
    with (box.project / CURSOR).open("a") as mirror, (box.project / "out.md").open("a") as output:
        print("Early.", file=output, flush=True)
        source.unlink()
        until(lambda: box.problems().count(IN_USE) == 2)
        mirror.write("Late.\n")
        output.write("Late.\n")
    until(lambda: box.problems().count("was edited by hand") == 2)
    (aside,) = box.project.glob("out.md.edited-*")
    assert text(box, CURSOR).endswith("Late.\n")
    assert aside.read_text().endswith("Early.\nLate.\n")


def test_a_mirror_that_is_in_use_when_it_is_turned_off_goes_later(box, source):
    box.start()
    with (box.project / CURSOR).open("a"):
        box.reload(projects=[str(box.project)])
        assert IN_USE in box.problems()
    until(lambda: not (box.project / CURSOR).exists())


@pytest.mark.parametrize(
    "own",
    ["Mine.\r\n".encode("utf-16"), BOM_UTF16_BE + "规则".encode("utf-16-be"), "Mine.".encode("utf-16-le"), b"Caf\xe9"],
)
def test_no_utf_8_goes_into_a_file_in_another_encoding(box, source, own):
    source.write_text("Write “café”.")
    agents = box.write("AGENTS.md", own)
    assert "AGENTS.md: gets no mirror, since it is not UTF-8" in box.start().problems()
    assert agents.read_bytes() == own


def test_a_block_that_was_appended_to_utf_16_is_taken_out(box, source):
    box.start().stop()
    agents, own = box.project / "AGENTS.md", "Mine.\r\n".encode("utf-16")
    agents.write_bytes(own + b"\n" + agents.read_bytes())
    box.start()
    assert agents.read_bytes() == own


@pytest.mark.parametrize("repository", [".git", ".repository"])
def test_no_link_takes_a_write_into_a_repository(box, source, repository):
    box.git("init", *([] if repository == ".git" else ["--separate-git-dir", repository]))
    (box.project / "AGENTS.md").symlink_to(f"{repository}/config")
    (box.project / ".cursor").symlink_to(f"{repository}/hooks")
    (box.project / "out.md").symlink_to(f"{repository}/HEAD")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in (box.project / repository).rglob("*")}

    before = contents()
    assert box.start().problems().count("into `.git`") == 3
    assert contents() == before


@pytest.mark.parametrize("target", ["vendor/tool/.git/hooks/pre-commit", ".git", "../outside.md"])
def test_the_output_follows_no_such_link_when_the_project_is_named_through_a_link(box, source, target):
    (box.root / "alias").symlink_to(box.project)
    box.configure(projects=[{"path": str(box.root / "alias"), "output": "out.md"}])
    (box.project / "out.md").symlink_to(target)
    assert "a link leads it out" in box.start().problems()
    assert not (box.project / target).exists()


def test_an_output_that_the_user_names_in_git_is_written(box, source):
    box.git("init")
    box.configure(projects=[{"path": str(box.project), "output": ".git/rules.md"}])
    box.start()
    assert "Be brief." in text(box, ".git/rules.md")
