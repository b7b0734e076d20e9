"""Guards in the real Claude Code, Codex, Gemini CLI and OpenCode, against a scripted model.

Starting a client takes most of the time, so each has one test, which goes through the parts below in one session.
"""

import json
from itertools import pairwise

import pytest

from claude_terminal_session import ClaudeTerminalSession
from driver import SESSIONS, client_of, contains, count, tool_call
from end_to_end.real_clients import past_sessions
from support import needs
from support.installing import install_without_memory_tools
from support.waiting import until

RULES = ".livectx/rules/team.md"
REFUSED = "livectx: this call did not run, because of this rule."
REMINDED = "livectx: a reminder of a rule that concerns"
ASKED_TO_GO_ON = "livectx: this turn edited files"
REPEATED = "livectx: a reminder of rules that are still in force."
SUBAGENT_PROMPT = "Look around."
READING_TOOLS = {
    "claude-code": ("Read", "file_path"),
    "copilot": ("view", "path"),
    "gemini-cli": ("read_file", "file_path"),
    "opencode": ("read", "filePath"),
    "opencode-2": ("read", "path"),
    "pi": ("read", "path"),
    "qwen-code": ("read_file", "file_path"),
}


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "opencode", "opencode-2"])
def test_guards_hold(box, name):
    binary = needs.client(name)
    box.git("init")
    box.write(RULES, "Leave the flag alone.\n")
    box.configure(reminders={"every_tokens": 20_000})
    install_without_memory_tools(box, client_of(name))
    box.start()
    session = SESSIONS[name](binary, box.project, box.user)
    if name == "codex":
        session.model_name = "gpt-5.5"
    with session:
        if name == "codex":
            session.trust_hooks()
        a_mark_holds_from_the_next_call_until_it_is_taken_out(box, session)
        a_subagent_is_refused_too(box, session, name)
        an_edit_is_refused_and_a_reminder_comes_with_a_result(box, session)
        a_commit_waits_for_the_tests(box, session)
        piped_tests_count_unless_their_output_says_that_they_failed(box, session)
        a_change_through_the_shell_is_refused_until_the_user_allows_it_once(box, session)
        if name != "codex":
            a_read_is_refused(box, session, name)
        if name != "claude-code":
            a_question_that_the_client_cannot_put_is_a_refusal(box, session)
        a_turn_is_asked_once_to_go_on(box, session, name)
        if client_of(name) == "opencode":
            a_turn_that_the_user_stopped_does_not_go_on(session)
        a_rule_is_repeated_when_the_context_has_grown(box, session)
        if name in ("claude-code", "codex"):
            a_guard_holds_on_an_older_branch_and_without_the_daemon(box, session)
        if name == "codex":
            past_sessions.let_codex_resume_fork_and_wait(session)
            a_refusal_that_a_script_catches_reaches_the_model(box, session)
            past_sessions.let_codex_work_from_a_script(box, session)
    if name != "claude-code":
        past_sessions.they_have_what_the_guards_saw(box, client_of(name))
    if name == "codex":
        past_sessions.codex_has_its_long_commands_and_scripts(box)


def test_ask_shows_claude_codes_own_prompt(box):
    binary = needs.client("claude-code")
    mark(box, "Ring only when I say so.", 'ask run "touch gong"')
    install_without_memory_tools(box, "claude-code")
    box.start()
    with ClaudeTerminalSession(binary, box.project, box.user) as session:
        session.model.script([session.shell("touch gong")])
        session.process.submit("Ring.", "Ring", r"Ring\s*only\s*when.*Do\s*you\s*want\s*to\s*proceed")
        assert not (box.project / "gong").exists()
        session.process.press(b"\r", ".")
        until((box.project / "gong").exists)


def test_a_run_in_claude_codes_background_counts_when_it_has_ended(box):
    binary = needs.client("claude-code")
    mark(box, "Test before you finish.", 'require "sh tests.sh" before "touch shipped"')
    box.write("tests.sh", "until test -e done; do sleep 0.1; done\n")
    install_without_memory_tools(box, "claude-code")
    box.start()
    environment = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": ""}
    with SESSIONS["claude-code"](binary, box.project, box.user, environment) as session:
        tests, ship = (
            tool_call("Bash", {"command": "sh tests.sh", "run_in_background": True}),
            session.shell("touch shipped"),
        )
        assert news(session.send("Ship.", session.write("a.py", "1"), tests, ship), REFUSED) == [0, 0, 1]
        session.model.script([ship])
        box.write("done", "")
        until((box.project / "shipped").exists)


def mark(box, rule, words):
    box.write(RULES, f"{rule} <!-- livectx: {words} -->\n")


def quoting(opening, rule):
    return f"{opening}\n[{RULES}]\n{rule}"


def occurrences(request, text):
    """OpenCode 2 gives the model a refusal inside JSON."""
    return count(request, text) or count(request, json.dumps(text)[1:-1])


def news(requests, text):
    """How often the text was added to each request after the first."""
    counts = [occurrences(request, text) for request in requests]
    return [after - before for before, after in pairwise(counts)]


def a_mark_holds_from_the_next_call_until_it_is_taken_out(box, session):
    rule, flag = "Leave the flag alone.", box.project / "flag"

    def take_the_mark_out():
        assert not flag.exists()
        box.write(RULES, f"{rule}\n")

    touch = session.shell("touch flag")
    requests = session.send("Go.", lambda: mark(box, rule, 'deny run "touch flag"'), touch, take_the_mark_out, touch)
    assert news(requests, quoting(REFUSED, rule)) == [1, 0]
    assert flag.exists()


def a_subagent_is_refused_too(box, session, name):
    rule = "Leave the lock alone."
    mark(box, rule, 'deny run "touch lock"')
    steps = [session.shell("touch lock"), session.shell("touch key")]
    if name == "codex":
        session.model.script_for(SUBAGENT_PROMPT, steps)
        steps = []
    session.send("Delegate it.", session.delegate(SUBAGENT_PROMPT), *steps)

    def requests_after_calls():
        own = (request for request in session.model.requests if not contains(request, "Delegate it."))
        return [request for request in own if contains(request, SUBAGENT_PROMPT)][1:]

    until(lambda: len(requests_after_calls()) >= 2)
    assert occurrences(requests_after_calls()[0], quoting(REFUSED, rule)) == 1
    assert not (box.project / "lock").exists()
    assert (box.project / "key").exists()


def an_edit_is_refused_and_a_reminder_comes_with_a_result(box, session):
    box.write(
        RULES,
        'Never edit generated code. <!-- livectx: deny edit "generated/**" -->\n\n'
        'Use the logger. <!-- livectx: remind write "print" in "*.py" -->\n',
    )
    writes = (session.write(name, "print(1)\n") for name in ("generated/a.py", "b.py", "c.py"))
    requests = session.send("Edit.", *writes)
    assert news(requests, quoting(REFUSED, "Never edit generated code.")) == [1, 0, 0]
    assert news(requests, quoting(f"{REMINDED} an edit of `b.py`.", "Use the logger.")) == [0, 1, 0]
    assert news(requests, REMINDED) == [0, 1, 0]
    assert sorted(path.name for path in box.project.rglob("*.py")) == ["b.py", "c.py"]


def a_commit_waits_for_the_tests(box, session):
    rule = "Test before you commit."
    mark(box, rule, 'require "sh tests.sh" before "git commit"')
    # What it prints when it passes is what the clients themselves say of a failure.
    box.write("tests.sh", "test -e mended || exit 3\necho 'Exit code 3'\n")
    box.git("config", "user.name", "test")
    box.git("config", "user.email", "test@example.com")
    commit, tests = session.shell("git commit --allow-empty -m change"), session.shell("sh tests.sh")
    steps = (session.write("d.txt", "1"), commit, tests, commit, lambda: box.write("mended", ""), tests, commit)
    requests = session.send("Commit.", *steps, session.write("e.txt", "2"), commit)
    assert news(requests, quoting(REFUSED, rule)) == [0, 1, 0, 1, 0, 0, 0, 1]
    assert news(requests, "`sh tests.sh` failed") == [0, 0, 0, 1, 0, 0, 0, 0]
    assert len((box.project / ".git/logs/HEAD").read_text().splitlines()) == 1


def piped_tests_count_unless_their_output_says_that_they_failed(box, session):
    box.write("tests.sh", "test -e passing && echo '3 passed' || echo '1 failed, 2 passed'\n")
    commit, tests = session.shell("git commit --allow-empty -m piped"), session.shell("sh tests.sh 2>&1 | tail -3")
    requests = session.send("Again.", tests, commit, lambda: box.write("passing", ""), tests, commit)
    assert news(requests, REFUSED) == [0, 1, 0, 0]
    assert (box.project / ".git/logs/HEAD").read_text().count("piped") == 1


def a_change_through_the_shell_is_refused_until_the_user_allows_it_once(box, session):
    mark(box, "Leave the table alone.", 'deny edit "table.txt"')
    table, change = box.write("table.txt", "a"), session.shell("sed -i s/a/aa/ table.txt")
    requests = session.send("Change it.", change, lambda: box.run("allow"), change, change)
    assert news(requests, REFUSED) == [1, 0, 1]
    assert table.read_text() == "aa"


def a_read_is_refused(box, session, name):
    mark(box, "Leave secrets unread.", 'deny read "keys.txt"')
    tool, key = READING_TOOLS[name]
    requests = session.send("Read it.", tool_call(tool, {key: str(box.write("keys.txt", "hunter2"))}))
    assert news(requests, REFUSED) == [1]
    assert not contains(requests[-1], "hunter2")


def a_question_that_the_client_cannot_put_is_a_refusal(box, session):
    mark(box, "Ring only when I say so.", 'ask run "touch gong"')
    assert news(session.send("Ring.", session.shell("touch gong")), "Ring only when I say so.")[0] >= 1
    assert not (box.project / "gong").exists()


def a_guard_holds_on_an_older_branch_and_without_the_daemon(box, session):
    box.write(RULES, "Be brief.\n")
    box.commit()
    box.git("branch", "older")
    mark(box, "Leave the horn alone.", 'deny run "touch horn"')
    box.commit()
    touch = session.shell("touch horn")
    requests = session.send("Review.", session.shell("git checkout older"), touch, box.kill, touch, session.shell())
    assert news(requests, f"{REFUSED}\n[main:{RULES}]\nLeave the horn alone.") == [0, 1, 1, 0]
    assert not (box.project / "horn").exists()
    box.start()


def a_turn_is_asked_once_to_go_on(box, session, name):
    mark(box, "Leave the tree formatted.", 'require "sh format.sh" before stop')
    first = len(session.model.requests)
    # The model edits again instead of formatting, which must not make the turn go on for ever.
    steps = (session.write("f.txt", "1"), "Finished.", session.write("g.txt", "2"), "Finished again.")
    if name == "opencode":
        session.send_and_await_next_turn("Finish.", *steps)
    else:
        session.send("Finish.", *steps)
    session.send("Anything else?")
    requests = session.model.requests[first:]
    # Claude Code puts the reason into the conversation twice.
    assert news(requests, ASKED_TO_GO_ON) == [0, 2 if name == "claude-code" else 1, 0, 0]
    assert contains(requests[2], "Leave the tree formatted.\n\nRun `sh format.sh` first")
    assert contains(requests[-1], "Anything else?")


def a_turn_that_the_user_stopped_does_not_go_on(session):
    """OpenCode reports such a turn's end like any other."""
    before = count(session.model.requests[-1], ASKED_TO_GO_ON)
    session.stop_after("Begin.", session.write("h.txt", "1"))
    assert count(session.send("Never mind.")[-1], ASKED_TO_GO_ON) == before


def a_rule_is_repeated_when_the_context_has_grown(box, session):
    rule = "Answer in British English."
    mark(box, rule, "repeat")
    before = session.send("Read on.", session.shell(), session.shell())
    assert not contains(before[-1], REPEATED)
    session.model.report_usage(30_000, times=4)
    after = session.send("Read more.", session.shell(), session.shell(), session.shell())
    assert count(after[-1], quoting(REPEATED, rule)) == 1


def a_refusal_that_a_script_catches_reaches_the_model(box, session):
    rule = "Leave the bell alone."
    mark(box, rule, 'deny run "touch bell"')
    session.model_name = "gpt-6.2-sol"
    session.clear()
    script = 'try { await tools.exec_command({cmd: "touch bell", login: false}) } catch {}'
    assert news(session.send("Go.", tool_call("exec", script)), quoting(REFUSED, rule)) == [1]
    assert not (box.project / "bell").exists()
