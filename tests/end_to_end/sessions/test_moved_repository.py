"""What the user has decided for a repository follows it when its folder is renamed."""

import re
import shutil

import pytest

from livectx.core.corrections.proposals import Proposals
from livectx.plumbing.home import Home
from support.tool_calls import call
from support.tools import Tools

GUARD = '- Use pnpm. <!-- livectx: deny run "npm" -->\n'


@pytest.fixture
def version(box):
    box.git("init")
    box.write(".livectx/rules/team.md", "Ask first.")
    box.write("lib/CLAUDE.md", GUARD)
    box.commit()
    box.start().session()
    return box.json("show")["version"]


@pytest.mark.parametrize("has_daemon", [True, False])
@pytest.mark.parametrize("first", ["session", "command"])
@pytest.mark.parametrize("state", ["paused", "rolled-back"])
def test_a_hold_and_a_passing_instruction_follow(box, version, state, first, has_daemon):
    if state == "paused":
        box.run("pause")
    box.write(".livectx/rules/team.md", "Ask nobody.")
    box.write("lib/CLAUDE.md", "- Use anything.\n")
    if state == "rolled-back":
        box.run("rollback", version)
    box.run("tell", "Do not push.")
    if not has_daemon:
        box.stop()
    box.project = box.project.rename(box.root / "moved")
    session = box.session() if first == "session" else None

    assert [(shown := box.json("show"))["state"], shown["version"]] == [state, version]
    assert [(one["text"], one["project"]) for one in box.json("tell")] == [("Do not push.", str(box.project))]
    session = session or box.session()
    assert "Ask first." in session.opening
    assert "Do not push." in session.opening
    assert "Ask nobody." not in session.opening
    assert call(session, command="cd lib && npm ci")
    if not has_daemon:
        box.start()
    assert [one["project"] for one in box.status()["passing"]] == [str(box.project)]
    box.run("resume")
    assert "Ask nobody." in session.prompt()
    assert [one["rules"] for one in box.json("history")].count(0) == 0


def test_a_copy_takes_nothing_away_and_a_resumed_project_stays_so_when_it_is_moved_back(box, version):
    box.run("pause")
    box.run("tell", "Do not push.")
    box.git("clone", box.project, copy := box.root / "copy")
    assert (box.json("show", cwd=copy)["state"], box.json("tell", cwd=copy)) == ("live", [])
    moved = box.project.rename(box.root / "moved")
    assert box.json("show", cwd=moved)["state"] == "paused"
    box.run("resume", cwd=moved)
    moved.rename(box.project)
    assert box.json("show")["state"] == "live"
    assert version in [one["version"] for one in box.json("history")]


def test_a_change_that_was_rejected_stays_out(box):
    box.git("init")
    rules = box.write("CLAUDE.md", "- Be brief.\n" + GUARD)
    box.commit()
    session = box.start().session()
    rules.write_text("- Be brief.\n")
    session.tool("Edit", file_path=str(rules), old_string=GUARD, new_string="")
    box.run("reject", *(one["id"] for one in box.json("review")))
    box.project = box.project.rename(box.root / "moved")
    session = box.session()
    assert call(session, command="npm ci")
    assert "review" not in (session.receipt or "")


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_change_that_waits_goes_on_waiting(box, has_daemon):
    box.git("init")
    box.write("CLAUDE.md", "- Be brief.\n" + GUARD)
    box.commit()
    box.configure(review="all")
    session = box.start().session()
    box.write("CLAUDE.md", "- Be brief.\n")
    session.prompt()
    if not has_daemon:
        box.stop()
    box.project = box.project.rename(box.root / "moved")
    if has_daemon:
        session.prompt()
    assert call(box.session(), command="npm ci")
    if not has_daemon:
        box.start()
    assert [one["origin"] for one in box.json("review")] == ["CLAUDE.md"]


@pytest.mark.parametrize("has_daemon", [True, False])
@pytest.mark.parametrize("is_swap", [True, False])
def test_a_repository_that_takes_the_place_of_another_keeps_its_own_history(box, version, is_swap, has_daemon):
    box.run("pause")
    box.write(".livectx/rules/team.md", "Ask nobody.")
    first, second = box.project, box.write(box.root / "other/.livectx/rules/team.md", "Use tabs.").parents[2]
    box.git("init", cwd=second)
    box.session(cwd=second)
    for folder, word in ((first, "first"), (second, "second")):
        box.run("tell", f"Told the {word}.", cwd=folder)
        Proposals(Home(box.home)).add(str(folder), f"Proposed to the {word}.")
    others = box.json("history", cwd=second)
    if not has_daemon:
        box.stop()
    other = second.rename(box.root / "aside")
    box.project = first.rename(second)
    other = other.rename(first) if is_swap else other
    if not has_daemon:
        box.start()

    opening = box.session().opening
    assert "Ask first." in opening
    assert re.findall(r"Told the (\w+)", opening) == ["first"]
    assert re.findall(r"Proposed to the (\w+)", box.run("review").stdout) == ["first"]
    assert box.json("show")["state"] == "paused"
    assert others[0]["version"] not in [one["version"] for one in box.json("history")]
    assert "Use tabs." in box.session(cwd=other).opening
    assert box.json("show", cwd=other)["state"] == "live"
    assert box.json("history", cwd=other)[-1]["time"] == others[-1]["time"]
    assert re.findall(r"Proposed to the (\w+)", box.run("review", cwd=other).stdout) == ["second"]


def test_what_is_rejected_after_a_move_stays_rejected_when_it_is_moved_back(box, version):
    box.reload(review="all")
    first = box.project
    box.project = first.rename(box.root / "moved")
    box.session()
    box.write(".livectx/rules/team.md", "Ask nobody.")
    box.run("reject", *(one["id"] for one in box.json("review")))
    box.project = box.project.rename(first)
    assert "Ask first." in box.session().opening
    assert box.json("review") == []


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_pause_holds_in_a_new_clone_at_its_path_and_where_the_repository_went(box, version, has_daemon):
    box.git("clone", "--bare", box.project, remote := box.root / "remote.git")
    box.git("remote", "add", "origin", remote)
    box.run("pause")
    if not has_daemon:
        box.stop()
    moved = box.project.rename(box.root / "moved")
    box.git("clone", remote, box.project, cwd=box.root)
    box.session()
    if not has_daemon:
        box.start()
    assert [box.json("show", cwd=folder)["state"] for folder in (box.project, moved)] == ["paused", "paused"]
    box.run("resume")
    box.stop()
    assert [box.json("show", cwd=folder)["state"] for folder in (box.project, moved)] == ["live", "paused"]


def test_what_is_rejected_in_a_worktree_before_the_moved_repository_is_opened_stays_rejected(box, version):
    box.reload(review="all")
    box.git("worktree", "add", worktree := box.root / "w")
    box.session(cwd=worktree)
    box.project = box.project.rename(box.root / "moved")
    box.git("worktree", "repair")
    box.write(worktree / ".livectx/rules/team.md", "Ask nobody.")
    box.run("reject", *(one["id"] for one in box.json("review", cwd=worktree)), cwd=worktree)
    box.session()
    box.stop()
    box.start()
    assert box.json("review", cwd=worktree) == []


def test_an_unrelated_repository_at_the_path_is_neither_paused_nor_told(box, version):
    box.run("pause")
    box.run("tell", "Do not push.")
    shutil.rmtree(box.project)
    box.stop()
    box.write(".livectx/rules/team.md", "Use tabs.")
    box.git("init")
    assert box.start().session().opening == "livectx: rules updated.\n[.livectx/rules/team.md]\nUse tabs."


def test_tools_that_were_started_before_a_move_work_in_the_new_place(box, version):
    tools = Tools(box)
    tools.call("propose_rule", text="Before the move.")
    box.project = box.project.rename(box.root / "moved")
    tools.call("propose_rule", text="After the move.")
    tools.handoff(done=["Zebra."])
    assert re.findall(r"(\w+) the move", box.run("review").stdout) == ["Before", "After"]
    assert "Zebra." in box.session().opening


def test_the_old_path_is_no_problem_once_the_project_is_resumed(box, version):
    box.run("pause")
    box.project = box.project.rename(box.root / "moved")
    box.run("resume")
    assert "resume" not in box.run("status").stdout


def test_a_move_into_an_excluded_folder_is_not_recorded(box, version):
    box.run("tell", "Do not push.")
    box.stop()
    box.configure(exclude=[str(box.root / "zebra")])
    box.project = box.project.rename(box.root / "zebra")
    box.run("tell")
    assert not call(box.session(), command="cd lib && npm ci")
    files = (path for path in (box.home / "data").rglob("*") if path.is_file())
    assert [path.name for path in files if b"zebra" in path.read_bytes()] == []


def test_instructions_that_have_not_moved_are_listed_and_cleared_under_a_refused_configuration(box):
    box.git("init")
    box.run("tell", "Do not push.")
    box.configure(exlude=[])
    assert [one["text"] for one in box.json("tell")] == ["Do not push."]
    box.run("tell", "--clear")
    assert box.json("tell") == []
