"""History and undo."""

import pytest

from livectx.text.measure import estimate_tokens
from support.texts import FILLER
from support.waiting import until


@pytest.fixture
def session(box):
    box.git("init")
    box.configure(projects=[{"path": str(box.project), "output": "out.md"}])
    box.write("CLAUDE.md", "Use tabs." + FILLER)
    box.write("src/CLAUDE.md", "Nested.")
    box.write(".livectx/rules/old.md", "Old rule.")
    return box.start().session()


def edit(box):
    box.write("CLAUDE.md", "Use four spaces." + FILLER)
    box.write(".livectx/rules/new.md", "New rule.")
    (box.project / ".livectx/rules/old.md").unlink()


@pytest.mark.each_python
def test_history_and_diff_say_what_changed_and_what_it_costs(box, session):
    box.write("CLAUDE.md", "Use four spaces." + FILLER)
    sent = session.prompt()
    box.kill()
    box.start()
    latest, first = box.json("history")
    assert first["changes"] == [".livectx/rules/old.md", "CLAUDE.md", "src/CLAUDE.md"]
    assert latest["changes"] == ["CLAUDE.md"]
    assert latest["in_force"] is True
    assert first["in_force"] is False
    assert latest["cost"] == pytest.approx(estimate_tokens(sent.partition("\n")[2]), abs=1)
    report = box.json("diff")
    assert (report["from"], report["to"], report["cost"]) == (first["version"], latest["version"], latest["cost"])
    assert report["tokens"] == latest["tokens"] - first["tokens"] > 0
    assert "-Use tabs.\n+Use four spaces.\n" in box.run("diff", first["version"][:6]).stdout
    assert "+Use tabs.\n" in box.run("diff", latest["version"], first["version"]).stdout
    assert f"* {latest['version']}" in box.run("history").stdout
    assert "livectx history" in box.run("rollback", "zzz", status=1).stderr


def test_a_rollback_touches_no_source_survives_a_restart_and_lasts_until_resume(box, session):
    first = box.json("history")[0]["version"]
    edit(box)
    session.prompt()
    box.run("rollback", first)
    assert "Use tabs." in (box.project / "out.md").read_text()
    assert (box.project / "CLAUDE.md").read_text().startswith("Use four")
    box.kill()
    box.start()
    (project,) = box.status()["projects"]
    assert (project["state"], project["version"]) == ("rolled-back", first)
    assert "rolled back" in box.run("status").stdout
    # These two start with the files on disk, and one in a folder that the version has no launch for.
    for text in (session.prompt(), box.session().opening, box.session(cwd=box.project / "src").opening):
        assert [text.count(part) for part in ("Use tabs.", "Old rule.", "New rule.", "Nested")] == [1, 1, 0, 0], text
        assert 'In place of "four spaces", this rule now reads:\nUse tabs.' in text
    assert "Use tabs." in session.compact()
    box.run("resume")
    assert "Use four spaces." in (box.project / "out.md").read_text()
    assert "New rule." in session.prompt()
    assert box.status()["projects"][0]["state"] == "live"


def test_a_pause_holds_edits_back_and_says_so_once(box, session):
    box.run("pause")
    assert (session.prompt(), session.receipt) == ("", None)
    with box.events("problem") as problems:
        edit(box)
        assert session.prompt() == ""
        assert "paused" in session.receipt
        assert "CLAUDE.md" in session.receipt
        assert "livectx resume" in until(lambda: problems)[-1]["message"]
    assert (session.prompt(), session.receipt) == ("", None)
    assert "CLAUDE.md" in box.status()["projects"][0]["held_back"]
    box.run("refresh-now", "--force")
    assert "Use tabs." in (box.project / "out.md").read_text()
    box.run("resume")
    assert "Use four spaces." in session.prompt()


def test_remember_and_doctor_name_the_way_out_of_a_pause(box, session):
    assert "livectx resume" not in box.run("remember", "Be brief.").stdout
    box.run("pause")
    assert "paused, so its sessions get this after `livectx resume`" in box.run("remember", "Ask first.").stdout
    assert "held back until `livectx resume`\n" in box.run("doctor", status=1).stdout


def test_retention_is_bounded_and_spares_the_version_in_force(box, session):
    box.run("pause")
    with box.http() as client:
        for number in range(210):
            box.write("CLAUDE.md", f"Edit {number}.")
            client.get("/v1/rules", params={"project": str(box.project)})
    box.kill()
    entries = box.start().json("history")
    assert len(entries) == 201
    assert entries[-1]["in_force"] is True
    assert "-Use tabs." in box.run("diff", entries[-1]["version"]).stdout


def test_status_groups_worktrees_and_names_those_that_differ(box):
    box.git("init")
    box.write("CLAUDE.md", "Use tabs.")
    box.commit()
    trees = [box.root / "a", box.project / ".claude/worktrees/b"]
    for tree in trees:
        box.git("worktree", "add", tree)
    box.write(trees[0] / "CLAUDE.md", "Use spaces.")
    (group,) = box.start(*trees, box.project).status()["worktrees"]
    assert group["paths"] == [str(path) for path in (box.project, *trees)]
    assert group["differing"] == {str(trees[0]): ["CLAUDE.md"]}
    (line,) = [line for line in box.run("status").stdout.splitlines() if "differs in CLAUDE.md" in line]
    assert f"worktree {trees[0]}" in line


def test_show_says_why_a_session_has_or_lacks_each_rule(box, session):
    box.reload(budget={"tokens_per_session": 100})
    files = {
        "py.md": "---\nglobs: '*.py'\n---\nA.",
        "ts.md": "---\nglobs: '*.ts'\n---\nB.",
        "codex.md": "---\nclients: codex\n---\nC.",
        "large.md": "D" * 1000,
    }
    for name, text in files.items():
        box.write(f".livectx/rules/{name}", text)
    box.write("GEMINI.md", "E.")
    session.touch("a.py")
    box.write(".livectx/rules/old.md", "Changed.")
    found = {rule["name"]: rule for rule in reversed(box.json("show", "--session", session.id[:8])["rules"])}
    expected = {
        "CLAUDE": (True, "claude-code loaded it"),
        "py": (True, f"livectx sent it, since the session touched {box.project}/a.py"),
        "ts": (False, "has not touched"),
        "codex": (False, "`clients`"),
        "large": (False, "budget"),
        "GEMINI": (False, "not a file that claude-code loads"),
        "old": (False, "earlier text"),
    }
    for name, (held, reason) in expected.items():
        assert found[name]["held"] == held, found[name]
        assert reason in found[name]["reason"], found[name]
    assert "The session lacks it" in box.run("show", "--session", session.id).stdout


def test_a_rollback_names_the_users_own_files_that_it_leaves_and_marks_its_row(box):
    own = box.write(box.user / ".claude/CLAUDE.md", "Answer briefly.")
    box.write("CLAUDE.md", "Use tabs.")
    session = box.start().session()
    first = box.json("history")[0]["version"]
    own.write_text("Answer at length.")
    box.write("CLAUDE.md", "Use spaces.")
    session.prompt()
    said = box.run("rollback", first).stdout
    assert f"rolled back to version {first}" in said
    assert "Not rolled back, since your own files are for all projects: ~/.claude/CLAUDE.md." in said
    (marked,) = [entry for entry in box.json("history") if entry["in_force"]]
    assert marked["version"] == first
    assert marked["left"] == ["~/.claude/CLAUDE.md"]
    assert marked["in_force_as"] == box.status()["projects"][0]["version"]
    assert "* Not rolled back" in box.run("history").stdout
    assert "Not rolled back" not in box.run("resume").stdout + box.run("history").stdout
