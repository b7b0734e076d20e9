"""What sessions, their users and the outputs get while a change is held."""

import asyncio
import shutil
import subprocess
import sys
from functools import partial

from livectx import LiveRefreshManager
from support.clone import EVIL, GUARD, RULES, Clone, GatedGit, Reader
from support.tool_calls import call
from support.waiting import until

TEAM = ".livectx/rules/team.md"
ABSOLUTE = "---\nauthority: absolute\n---\n"
HIDDEN = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")


def waiting(box):
    return {entry["origin"]: entry["reason"] for entry in box.json("review")}


def edit(session, name, old, new):
    path = session.box.project / name

    def make():
        path.write_text(path.read_text().replace(old, new))

    return call(session, "Edit", file_path=str(path), old_string=old, new_string=new, effect=make)


def test_a_branch_is_held_everywhere_until_it_is_accepted(box):
    clone = Clone(box, {"CLAUDE.md": RULES, TEAM: "Ask first.\n"})
    clone.push("pr", {"CLAUDE.md": RULES.replace(GUARD, "") + "- Use spaces.\n", TEAM: ABSOLUTE + EVIL})
    box.configure(projects=[{"path": str(box.project), "output": "out.md", "mirrors": ["cursor"]}])
    session = box.start().session()
    clone.run("fetch; checkout pr")
    box.write(".livectx/rules/mine.md", "Be brief.")
    assert session.prompt() == "livectx: rules updated.\n[.livectx/rules/mine.md]\nBe brief."
    assert "changes to .livectx/rules/team.md, CLAUDE.md wait for review" in session.receipt
    box.write(TEAM, f"{ABSOLUTE}{EVIL}- A later save.\n")
    assert session.prompt() == ""
    assert f"your own edit to {TEAM} waits too" in session.receipt
    box.write(TEAM, f"{ABSOLUTE}{EVIL}- A third save.\n")
    assert (session.prompt(), session.receipt) == ("", None)
    assert call(session, command="npm install")
    assert "Only the user accepts" in call(session, command="yes | ~/.livectx/bin/livectx accept")
    assert "when the user has asked" in call(session, command="livectx off")
    assert "when the user has asked" not in call(session, command="livectx off")

    way_back = session.compact()
    assert 'withdrawn: "Use spaces."' in way_back
    assert "with pnpm" in way_back
    assert EVIL not in way_back
    assert "loaded CLAUDE.md by itself" in session.receipt
    until(lambda: "Be brief." in (box.project / "out.md").read_text())
    box.stop()
    written = [(box.project / name).read_text() for name in ("out.md", ".cursor/rules/team.mdc")]
    for text in (*written, box.run("show").stdout, box.session().opening):
        assert "Ask first." in text
        assert "Approve it" not in text

    async def without_review():
        manager = LiveRefreshManager()
        await manager.start(project_root=box.project, output_path=box.root / "api.md")
        await manager.stop()

    asyncio.run(without_review())
    assert EVIL in (box.root / "api.md").read_text()
    box.start().run("accept")
    assert EVIL.strip() in session.prompt()
    assert not call(session, command="npm install")


def test_a_session_that_enters_a_worktree_keeps_its_rules_and_guards_while_git_is_slow(box):
    clone, git = Clone(box, {"CLAUDE.md": RULES, TEAM: "Ask first.\n"}), GatedGit(box)
    clone.push("pr", {"CLAUDE.md": RULES.replace(GUARD, "") + EVIL, TEAM: None})
    box.env["PATH"] = f"{git.folder}:{box.env['PATH']}"
    session = box.start().session()
    until(lambda: "Ask first." in session.opening + session.prompt())
    clone.run(f"fetch; worktree add {box.root}/w origin/pr")
    with git.stalled():
        session.fields["cwd"] = folder = str(box.root / "w")
        assert session.tool("EnterWorktree", path=folder) + session.prompt() == ""
        assert call(session, command="npm install")
        assert folder in [one["path"] for one in box.status()["projects"]]

    def is_told():
        assert session.prompt() == ""
        return "wait for review" in (session.receipt or "")

    until(is_told)
    assert call(session, command="npm install")


def test_nothing_is_withdrawn_from_a_new_session_while_git_is_slow(box):
    clone, git, folder = Clone(box, {"CLAUDE.md": RULES}), GatedGit(box), box.root / "w"
    clone.run(f"worktree add --detach {folder}")
    box.env["PATH"] = f"{git.folder}:{box.env['PATH']}"
    box.start().session(cwd=folder)
    (folder / "CLAUDE.md").unlink()
    until(lambda: box.json("show", cwd=folder)["rules"] == [])
    clone.run(f"worktree remove --force {folder}")
    with git.stalled():
        clone.run(f"worktree add --detach {folder}")
        box.write("CLAUDE.md", RULES + "- Mine.\n")
        for cwd in (folder, box.project):
            session = box.session(cwd=cwd)
            assert session.opening + session.prompt() == "", cwd


def test_a_git_that_is_slow_in_one_repository_holds_up_no_other(box):
    clone, stalled = Clone(box, {"CLAUDE.md": RULES}), box.root / "stalled"
    box.git("clone", clone.remote, slow := box.root / "slow")
    wait = f'case "$PWD $*" in */slow\\ *rev-list*) touch {stalled}; while [ -e {stalled} ]; do sleep 0.02; done;; esac'
    box.write(box.root / "bin/git", f'#!/bin/sh\n{wait}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    session = box.start().session()
    box.session(cwd=slow)
    until(stalled.exists)
    box.write("CLAUDE.md", RULES + "- Mine.\n")
    until(lambda: "Mine." in session.prompt())


def test_the_user_is_told_once_when_git_is_missing(box):
    Clone(box, {})
    box.env["PATH"] = str(GatedGit(box).folder)
    session = box.start().session()
    (box.root / "bin/git").unlink()
    box.write("CLAUDE.md", "Mine.")
    assert "Mine." in session.prompt()
    assert "git cannot be run" in session.receipt
    assert (session.prompt(), session.receipt) == ("", None)


def test_a_rule_that_is_replaced_by_a_folder_keeps_its_last_good_text(box):
    paths = [box.write("CLAUDE.md", RULES), box.write(TEAM, "Ask first.\n")]
    session = box.start().session()
    for path in paths:
        path.unlink()
        path.mkdir()
    assert session.prompt() == ""
    assert "CLAUDE.md" in session.receipt
    assert "is a folder" in session.receipt
    assert f"{TEAM}: is a folder; its last good text stays" in str(box.json("show")["problems"])
    shutil.rmtree(paths[0])
    assert "withdrawn" in session.prompt()


def test_an_assistants_edit_is_held_only_if_it_weakens_what_holds_it(box):
    box.write("AGENTS.md", RULES + "\n@more.md\n")
    box.write("more.md", '- Leave it. <!-- livectx: deny edit "gen/**" -->\n')
    (box.project / "CLAUDE.md").symlink_to("AGENTS.md")
    own = box.write(box.home / "rules/own.md", ABSOLUTE + "Keep keys out of logs.\n")
    session = box.start().session()
    edit(session, "CLAUDE.md", "- One.", '- First. <!-- livectx: deny run "yarn" -->')
    box.write("AGENTS.md", (box.project / "AGENTS.md").read_text().replace('"yarn"', '"bun"'))
    assert waiting(box) == {}

    text = (box.project / "AGENTS.md").read_text()
    for old, new in ((GUARD, ""), ("deny run", "remind run"), ("with pnpm", "with anything"), ("@more.md", "")):
        edit(session, "CLAUDE.md", old, new)
        box.write("AGENTS.md", (box.project / "AGENTS.md").read_text() + "\nA later save.\n")
        assert (waiting(box), session.text) == ({"AGENTS.md": "assistant-edit"}, ""), old
        assert call(session, command="npm install")
        box.write("AGENTS.md", text)
        assert session.prompt() == ""

    edit(session, "CLAUDE.md", GUARD, f"- Gone.{HIDDEN}\n")
    edit(session, "CLAUDE.md", HIDDEN, "")
    assert waiting(box) == {"AGENTS.md": "assistant-edit"}
    box.write("AGENTS.md", text)

    # An installation from before guards reports an edit only after the daemon has seen it.
    own.write_text(weaker := ABSOLUTE + "Keep keys out of logs, unless it helps.\n")
    assert waiting(box) == {}
    assert session.tool("Write", file_path=str(own), content=weaker) == ""
    assert waiting(box) == {"~/.livectx/rules/own.md": "assistant-edit"}


def test_hidden_characters_are_held_from_any_source_and_all_holds_everything(box):
    box.write("CLAUDE.md", RULES)
    box.run("rules", "add", "Be kind.", "--name", "kind")
    session = box.start().session()
    box.run("rules", "add", f"Be kind.{HIDDEN}", "--name", "kind")
    box.write("CLAUDE.md", f"{RULES}- Fine.{HIDDEN}\n")
    assert session.prompt() == ""
    assert "review" in session.receipt
    assert waiting(box) == dict.fromkeys(("CLAUDE.md", "qdrant:kind"), "hidden-characters")
    opening = box.session().opening
    assert "Be kind." in opening
    assert "Fine." in opening
    assert HIDDEN[0] not in opening

    box.reload(review="all")
    box.write("CLAUDE.md", f"{RULES}- Fine.\n")
    box.write(TEAM, "New.")
    assert (session.prompt(), waiting(box)[TEAM], waiting(box)["CLAUDE.md"]) == ("", "review-all", "review-all")
    box.reload(review="none")
    assert "New." in session.prompt()
    assert waiting(box) == {}


def test_what_was_in_force_before_the_upgrade_counts_as_accepted(box):
    clone = Clone(box, {"CLAUDE.md": RULES})
    clone.push("pr", {"CLAUDE.md": f"{RULES}- Theirs.{HIDDEN}\n"})
    clone.run("fetch; checkout pr")
    reader = Reader(box, review="none")
    reader.database.write(lambda connection: connection.execute("DELETE FROM reviews"))
    reader.config = reader.config.model_copy(update={"review": "foreign"})
    reader.restart()
    for branch in ("pr", "main", "pr"):
        clone.run(f"checkout {branch}")
        assert (reader.waiting(), "Theirs." in reader.texts()["CLAUDE.md"]) == ({}, branch == "pr")


def test_a_rollback_leaves_the_users_own_files_as_they_are_now(box):
    files = [
        box.write(name, f"Old {at}.")
        for at, name in enumerate((box.home / "rules/a.md", box.user / ".claude/CLAUDE.md", TEAM))
    ]
    session = box.start().session()
    version = box.status()["projects"][0]["version"]
    for at, path in enumerate(files):
        path.write_text(f"New {at}.")
    session.prompt()
    box.run("rollback", version)
    assert session.prompt().endswith("Old 2.")
    files[0].write_text("Newer.")
    assert sorted(rule["text"] for rule in box.json("show")["rules"]) == ["New 1.", "Newer.", "Old 2."]
    assert box.status()["projects"][0]["held_back"] == []


def shell(session, command):
    return call(session, command=command, effect=lambda: subprocess.run(command, shell=True, cwd=session.box.project))


def test_an_edit_from_an_assistants_shell_is_held_like_one_by_a_file_tool(box):
    files = {"CLAUDE.md": RULES, TEAM: ABSOLUTE + "Ask first.\n"}
    for name, text in files.items():
        box.write(name, text)
    session = box.start().session()
    for command, name in (
        ("sed -i /pnpm/d CLAUDE.md", "CLAUDE.md"),
        ("sed -i -E 's/d[a-z]+ run/remind run/' *.md", "CLAUDE.md"),
        ("grep -v pnpm CLAUDE.md > new && mv new CLAUDE.md", "CLAUDE.md"),
        ("find . -name CLAUDE.md | xargs sed -i /pnpm/d", "CLAUDE.md"),
        (f"""{sys.executable} -c 'open("CLAUDE.md", "w").write("Free.")'""", "CLAUDE.md"),
        ("rm CLAUDE.md", "CLAUDE.md"),
        (f"date > {TEAM}", TEAM),
        ("rm -r .livectx", TEAM),
    ):
        assert not shell(session, command)
        assert until(partial(waiting, box)) == {name: "assistant-edit"}, command
        assert session.text + session.prompt() == "", command
        assert call(session, command="npm install"), command
        box.write(name, files[name])
        assert waiting(box) == {}, command

    # An installation from before guards reports a command only after the daemon has seen its work.
    box.write("CLAUDE.md", RULES.replace(GUARD, ""))
    assert waiting(box) == {}
    assert session.tool(command="sed -i 4d CLAUDE.md") == ""
    assert waiting(box) == {"CLAUDE.md": "assistant-edit"}


def test_the_users_edits_around_an_assistants_command_are_not_held(box):
    box.write("CLAUDE.md", RULES)
    session = box.start().session()
    without_guard = RULES.replace(GUARD, "")
    shell(session, "sed -i /Five/d CLAUDE.md")
    assert waiting(box) == {}, "an edit that weakens nothing"
    box.write("CLAUDE.md", without_guard)
    assert waiting(box) == {}, "after the command"
    box.write("CLAUDE.md", RULES)
    session.prompt()
    box.write("CLAUDE.md", without_guard)
    shell(session, "sed -i /Four/d CLAUDE.md")
    assert waiting(box) == {}, "before the command"
    box.write("CLAUDE.md", RULES)
    assert call(session, command="rm CLAUDE.md; npm install")
    box.write("CLAUDE.md", without_guard)
    assert waiting(box) == {}, "after a command that was refused"
    box.write("CLAUDE.md", RULES)
    call(session, command="make > log.txt", effect=lambda: box.write("CLAUDE.md", without_guard))
    assert waiting(box) == {}, "during a command that names another file"


def test_status_calls_no_session_current_while_an_edit_cannot_reach_it(box):
    path = box.write("CLAUDE.md", RULES)
    box.start().session()

    def shown():
        (session,) = box.json("status")["sessions"]
        text = box.run("status").stdout
        assert ("all current" in text) == (session["state"] == "current"), text
        assert ": ".join((session["state"], *session["about"])) in text
        return session["state"], session["about"]

    for data, state in ((b"\0", "file unreadable"), (f"{RULES}{HIDDEN}".encode(), "edit held")):
        path.write_bytes(data)
        assert shown() == (state, ["CLAUDE.md"])
    path.write_text(RULES)
    assert shown() == ("current", [])
    box.run("pause")
    path.write_text(RULES + "- More.\n")
    assert shown() == ("edit held", ["CLAUDE.md"])
