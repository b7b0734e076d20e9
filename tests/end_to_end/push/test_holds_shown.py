"""A pause or a rollback shows for as long as it applies, whether or not a session is open."""

import shutil

import pytest


def states(box):
    return {project["path"]: project["state"] for project in box.status()["projects"]}


@pytest.mark.parametrize("state", ["paused", "rolled-back"])
def test_a_hold_shows_after_a_restart_until_it_is_ended(box, state):
    box.write("CLAUDE.md", "Use tabs.")
    first = box.start().json("history")[0]["version"]
    box.run(*(["pause"] if state == "paused" else ["rollback", first]))
    box.stop()
    box.write("CLAUDE.md", "Use spaces.")
    assert states(box.start()) == {str(box.project): state}
    assert state.replace("-", " ") in box.run("status").stdout
    box.run("resume")
    box.stop()
    assert states(box.start()) == {}


def test_a_hold_shows_when_its_project_leaves_the_configuration_or_is_turned_on_again(box):
    box.configure(projects=[{"path": str(box.project)}])
    box.start().run("pause")
    box.reload()
    assert states(box) == {str(box.project): "paused"}
    box.run("off")
    box.stop()
    assert states(box.start()) == {}
    box.run("on")
    assert states(box) == {str(box.project): "paused"}


def test_a_hold_on_a_folder_that_is_gone_is_no_problem(box):
    (folder := box.root / "gone").mkdir()
    box.start().run("pause", cwd=folder)
    box.stop()
    shutil.rmtree(folder)
    assert (states(box.start()), box.problems()) == ({}, "")
