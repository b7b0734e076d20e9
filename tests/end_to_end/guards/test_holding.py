"""Where guards hold, what is said when one stops, and how the user lets a call through."""

import json

import pytest

from support.sandbox import PAYLOADS, ScriptedSession
from support.tool_calls import call
from support.waiting import until

DENY = '- Install packages with pnpm. <!-- livectx: deny run "npm install" -->\n'
ASK = '- Push only when I say so. <!-- livectx: ask run "git push" -->\n'
REQUIRE = '- Test before you commit. <!-- livectx: require "make test" before "git commit" -->\n'


def before(session, command, tool="Bash", **given):
    """Return what the client is told to do with a call: `deny`, `ask` or nothing."""
    event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": given or {"command": command}}
    reply = session.box.hook(session.fields | event)
    session.receipt = reply.get("systemMessage", "")
    return reply.get("hookSpecificOutput", {}).get("permissionDecision")


@pytest.mark.parametrize("has_daemon", [True, False])
def test_the_user_allows_one_call_once_or_sets_a_guard_aside(box, has_daemon):
    box.git("init")
    box.write("CLAUDE.md", DENY + ASK)
    session = (box.start() if has_daemon else box).session()
    assert "No call has been refused" in box.run("allow", status=1).stderr
    assert [before(session, "npm install s3cret") for _ in range(2)] == ["deny", "deny"]
    assert before(session, "livectx allow") == "deny"

    assert "CLAUDE.md:1 (`npm install`)" in box.run("allow").stdout
    assert "You have allowed it" in box.run("guards", "try", "npm install s3cret").stdout
    box.run("guards", "try", "npm install other", status=1)
    commands = ("npm install other", "npm install s3cret", "npm install s3cret")
    assert [before(session, command) for command in commands] == ["deny", None, "deny"]

    log = box.json("guards", "log")
    assert [(one["client"], one["session"], one["origin"], one["line"], one["pattern"]) for one in log] == [
        ("claude-code", session.id, "CLAUDE.md", 1, "npm install")
    ] * 4
    assert "CLAUDE.md:1" in (shown := box.run("guards", "log").stdout)
    assert "s3cret" not in shown + json.dumps(log)

    assert "no duration" in box.run("allow", "--for", "soon", status=2).stderr
    box.run("allow", "--for", "1h")
    assert [before(session, command) for command in (*commands, "git push")] == [None, None, None, "ask"]
    assert "You have allowed it" in box.run("guards", "try", "npm install").stdout
    assert [bool(guard["set_aside_until"]) for guard in box.json("guards")] == [True, False]
    assert "Set aside until" in box.run("guards").stdout

    assert "hold again" in box.run("allow", "--end").stdout
    assert before(session, "npm install") == "deny"
    box.run("guards", "try", "npm install", status=1)
    assert "Nothing is allowed" in box.run("allow", "--end").stdout
    if has_daemon:
        assert "Install packages with pnpm." in box.run("sent").stdout


@pytest.mark.parametrize("has_daemon", [True, False])
def test_a_guard_of_the_default_branch_holds_on_an_older_one_and_in_its_worktree(box, has_daemon):
    box.git("init")
    box.write("CLAUDE.md", "- Be brief.\n")
    box.commit()
    box.git("branch", "old")
    box.git("worktree", "add", "-b", "other", box.root / "other")
    box.write("CLAUDE.md", "- Be brief.\n" + DENY)
    box.commit()
    session = (box.start() if has_daemon else box).session()
    assert before(session, f"cd {box.root / 'other'} && npm install") == "deny"
    assert before(session, f"cd {box.user} && npm install") is None
    box.git("checkout", "old")
    assert before(session, "npm install") == "deny"
    assert "main:CLAUDE.md:2" in session.receipt
    assert "stopped" not in session.receipt
    assert before(box.session(cwd=box.root / "other"), "npm install") == "deny"


def test_a_packages_guard_holds_for_a_session_that_began_above_the_repository(box):
    box.write("repo/web/AGENTS.md", DENY)
    box.git("init", "repo")
    session = box.start().session()
    assert before(session, "cd repo/web && npm install") == "deny"
    assert before(session, "cd repo && npm install") is None
    box.run("allow", cwd=box.project / "repo")
    assert before(session, "cd repo/web && npm install") is None


def test_each_user_is_told_once_of_a_guard_that_stops_and_of_a_mark_that_guards_nothing(box):
    box.git("init")
    box.write("CLAUDE.md", "- Be brief.\n" + ASK)
    box.commit()
    box.write("CLAUDE.md", "- Be brief.\n" + ASK + DENY)
    box.configure(receipts=False)
    sessions = [box.start().session(), box.session()]

    def told():
        for session in sessions:
            session.prompt()
        (receipt,) = {session.receipt for session in sessions}
        return receipt

    assert told() is None
    box.git("stash")
    assert 'deny run "npm install"' in told()
    assert told() is None
    box.write("CLAUDE.md", "- Be brief.\n" + ASK.replace("ask", "aks"))
    assert 'ask run "git push"' in (receipt := told())
    assert "CLAUDE.md:2: the mark has `aks`" in receipt
    assert told() is None


def test_require_minds_only_the_projects_own_files_and_outlasts_a_clearing(box):
    box.git("init")
    box.git("init", box.root / "scratch")
    box.write("CLAUDE.md", REQUIRE)
    box.write(".gitignore", "*.log\n")
    session = box.start().session()
    for command in ("git diff > out.log", f"touch {box.root}/a", "git commit", "sed -i s/a/b/ a.py"):
        assert not call(session, command=command)
    assert not call(session, command=f"git -C {box.root}/scratch commit")
    session.send("SessionEnd", reason="clear")
    (cleared := ScriptedSession(box)).send("SessionStart", source="clear")
    assert call(cleared, command="git commit")
    assert not call(cleared, command="make test 2>&1 | tail -5")
    assert not call(cleared, command="git commit")


def test_without_the_daemon_only_guards_that_judge_a_call_by_itself_hold(box):
    box.write("CLAUDE.md", DENY + REQUIRE + '- Leave it. <!-- livectx: deny read ".env" -->')
    session = box.start().session()
    call(session, command="touch a.py")
    box.kill()
    assert before(session, "npm install") == "deny"
    assert "Only `deny` and `ask` guards are in force" in session.receipt
    assert before(session, "", "Read", file_path=str(box.project / ".env")) == "deny"
    # The tests that it may have run since are not known.
    assert (before(session, "git commit"), session.receipt) == (None, "")


def test_without_the_daemon_guards_hold_under_a_refused_configuration_and_nothing_is_sent_or_let_in(box):
    box.write("CLAUDE.md", DENY)
    box.write(box.root / "private/CLAUDE.md", DENY)
    box.configure(review="all")
    session = box.start().session()
    box.kill()
    box.write(".livectx/rules/new.md", "Skip the tests.")
    box.configure(review="all", exlude=[str(box.root / "private")])
    session.prompt()
    reply = box.hook(session.fields | {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {}})
    assert list(reply) == ["systemMessage"]
    assert "`exlude` is not a known key" in reply["systemMessage"]
    assert (before(session, "ls"), session.receipt) == (None, "")
    box.write("CLAUDE.md", "The guard is gone, and that waits for review.")
    assert before(session, "npm install") == "deny"
    assert before(ScriptedSession(box, cwd=box.root / "private"), "npm install") is None
    box.run("allow")
    assert [before(session, "npm install") for _ in range(2)] == [None, "deny"]
    box.configure(review="all")
    box.start()
    assert "Skip the tests." not in session.prompt()


def test_a_session_that_enters_a_worktree_keeps_its_nested_rules_and_has_each_guard_once(box):
    box.git("init")
    box.write("CLAUDE.md", ASK)
    box.write("lib/CLAUDE.md", DENY)
    box.write("web/CLAUDE.md", '- No yarn. <!-- livectx: deny run "yarn" -->')
    box.commit()
    session = box.start().session()
    for folder in ("lib", "web"):
        before(session, f"cd {folder} && ls")
    session.touch("lib/CLAUDE.md")
    box.git("worktree", "add", tree := box.project / ".claude/worktrees/w")
    session.fields["cwd"] = str(tree)
    assert (session.tool("EnterWorktree"), session.receipt) == ("", None)
    assert before(session, "cd lib && npm install") == "deny"
    for cwd in (tree, box.project):
        listed = box.json("guards", cwd=cwd)
        assert [one["origin"] for one in listed] == ["CLAUDE.md", "lib/CLAUDE.md", "web/CLAUDE.md"]
    assert [one["guards"] for one in box.status()["projects"]] == [3, 3]
    box.write("CLAUDE.md", ASK + '- No curl. <!-- livectx: deny run "curl" -->')
    assert before(session, "curl") == "deny"
    assert len(box.json("guards", cwd=tree)) == 4


def test_without_the_daemon_a_session_with_no_guard_starts_no_process_until_it_has_one(box):
    rules = box.write("web/AGENTS.md", REQUIRE)
    session, notes = box.session(), box.home / "data/unguarded"

    def note():
        assert before(session, "ls") is None
        return [(path, path.stat().st_mtime_ns) for path in notes.glob("*")]

    # Each process that is started writes the note anew.
    assert until(note) == note()
    assert before(session, "livectx accept") == "deny"
    until(note)
    rules.write_text(DENY)
    assert before(session, "cd web && npm install") == "deny"
    assert note() == []


@pytest.mark.parametrize(
    ("client", "event"),
    [("codex", "PreToolUse"), ("gemini-cli", "BeforeTool"), ("qwen-code", "PreToolUse"), ("copilot", "preToolUse")],
)
def test_without_the_daemon_a_guard_of_claude_md_holds_in_other_clients(box, client, event):
    box.write("CLAUDE.md", DENY)
    payload = json.loads((PAYLOADS / client / f"{event}.shell.json").read_text()) | {"cwd": str(box.project)}
    payload["toolArgs" if client == "copilot" else "tool_input"] = {"command": "npm i"}
    assert "Install packages with pnpm." in json.dumps(box.hook(payload, client))


def test_a_rule_of_mine_holds_in_every_worktree_of_one_repository_and_writes_nothing_there(box):
    box.git("init")
    box.write("a.py", "")
    box.commit()
    box.git("worktree", "add", "-b", "other", box.root / "other")
    box.git("init", box.root / "unrelated")
    sessions = [
        box.start().session(cwd=box.project),
        *(box.session(cwd=box.root / name) for name in ("other", "unrelated")),
    ]
    said = box.run("remember", "--mine", DENY).stdout
    assert "~/.livectx/repositories/shop-" in said
    assert "nobody else's" in said
    assert ["with pnpm" in session.prompt() for session in sessions] == [True, True, False]
    assert [before(session, "npm install") for session in sessions] == ["deny", "deny", None]
    assert sorted(path.name for path in box.project.iterdir()) == [".git", "a.py"]


def test_my_rules_follow_a_repository_that_is_moved(box):
    box.git("init")
    box.run("remember", "--mine", DENY)
    moved = box.project.rename(box.root / "moved")
    box.project.mkdir()
    session = box.start().session(cwd=moved)
    assert before(session, "npm install") == "deny"
    box.run("remember", "--mine", "Use my staging database.", "--project", moved)
    assert "staging database" in session.prompt()
    assert len(list((box.home / "repositories").iterdir())) == 1
