"""The real Copilot CLI against a scripted model. One session goes through all the parts below."""

from driver import CopilotSession, CopilotTerminal, contains, count, tool_call
from end_to_end.real_clients import past_sessions
from end_to_end.real_clients import test_guards as guards
from end_to_end.real_clients.test_guards import REFUSED, REPEATED, RULES, mark, news, quoting
from support import needs
from support.waiting import until

FILES = {
    RULES: "Ask first.\n",
    ".livectx/rules/sql.md": "---\npaths: ['*.sql']\n---\nQuote names.\n",
    ".github/instructions/go.instructions.md": "---\napplyTo: '*.go'\n---\nRun gofmt.\n",
    ".claude/rules/style.md": "Use tabs.\n",
    ".claude/CLAUDE.md": "Only for Claude.\n",
    "AGENTS.md": "Be brief.\n",
    "a.go": "package a\n",
    "a.sql": "select 1\n",
}


def test_copilot_gets_each_change_once_and_is_guarded(box):
    binary = needs.client("copilot")
    box.git("init")
    for name, text in FILES.items():
        box.write(name, text)
    box.configure(reminders={"every_tokens": 20_000})
    box.run("install", "copilot", "--no-service", "--mcp", "all")
    box.start()
    with CopilotSession(binary, box.project, box.user) as session:
        it_starts_with_its_own_files_and_the_managed_rules(session)
        the_memory_tools_are_there(session)
        edits_arrive_at_the_prompt_and_after_any_tool(box, session)
        a_scoped_file_is_sent_since_copilot_only_lists_it(box, session)
        a_subagent_gets_its_rules_once(session)
        a_compaction_is_made_good_in_the_next_request(session)
        rules_that_went_to_the_summariser_are_sent_again(box, session)
        guards.a_mark_holds_from_the_next_call_until_it_is_taken_out(box, session)
        guards.a_subagent_is_refused_too(box, session, "copilot")
        guards.an_edit_is_refused_and_a_reminder_comes_with_a_result(box, session)
        guards.a_commit_waits_for_the_tests(box, session)
        a_run_in_the_background_counts_when_it_has_ended(box, session)
        guards.a_read_is_refused(box, session, "copilot")
        guards.a_turn_is_asked_once_to_go_on(box, session, "copilot")
        a_rule_is_repeated_when_the_context_has_grown(box, session)
    (box.user / ".copilot/mcp-config.json").unlink()
    # Only some models are given `apply_patch`.
    with CopilotSession(binary, box.project, box.user, {"COPILOT_MODEL": "gpt-5.4"}) as session:
        a_patch_is_refused(box, session)
        a_resume_keeps_the_managed_rules(session)
        without_the_daemon_or_the_hook_tools_still_run(box, session)
    past_sessions.they_have_what_the_guards_saw(box, "copilot")
    assert past_sessions.results(box, "copilot", "a.csv") == ["NOT_RUN_YET"]
    assert past_sessions.results(box, "copilot", "touch one") == ["SUCCEEDED"]


def test_its_terminal_tells_the_user_that_the_daemon_is_down(box):
    binary = needs.client("copilot")
    box.write(RULES, "Ask first.\n")
    box.run("install", "copilot", "--no-service", "--mcp", "none")
    with CopilotTerminal(binary, box.project, box.user) as session:
        session.process.wait_for("livectx: the daemon is not running", 0)
        assert count(until(lambda: session.model.requests)[0], "Ask first.") == 1
        assert not contains(session.model.requests[0], "the daemon is not running")


def counts(request, *texts):
    return [count(request, text) for text in texts]


def it_starts_with_its_own_files_and_the_managed_rules(session):
    for prompt in ("Hello.", "Copilot has reported the session's end, as it does after each turn."):
        (request,) = session.send(prompt)
        assert counts(request, "Ask first.", "Use tabs.", "Be brief.") == [1, 1, 1]
        assert counts(request, "Only for Claude.", "Run gofmt.", "Quote names.") == [0, 0, 0]


def the_memory_tools_are_there(session):
    start = tool_call("livectx-memory_start_thread", {"name": "Tidy the parser"})
    requests = session.send("Note it.", start, tool_call("livectx-memory_list_threads", {}))
    assert news(requests, "Tidy the parser")[1] > 0


def edits_arrive_at_the_prompt_and_after_any_tool(box, session):
    box.write(".claude/rules/style.md", "Use spaces.\n")
    box.write(".claude/CLAUDE.md", "Still only for Claude.\n")
    requests = session.send(
        "Go.",
        lambda: box.write("AGENTS.md", "Be thorough.\n"),
        session.shell(),
        lambda: box.write(RULES, "Ask twice.\n"),
        tool_call("view", {"path": str(box.project / "missing")}),
    )
    found = [counts(request, "Use spaces.", "Be thorough.", "Ask twice.") for request in requests]
    assert found == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    assert not contains(requests[-1], "for Claude.")


def a_scoped_file_is_sent_since_copilot_only_lists_it(box, session):
    views = (tool_call("view", {"path": str(box.project / name)}) for name in ("a.go", "a.sql", "a.go"))
    requests = session.send("Read.", *views)
    assert (news(requests, "Run gofmt."), news(requests, "Quote names.")) == ([1, 0, 0], [0, 1, 0])


def a_subagent_gets_its_rules_once(session):
    _, first, second, _ = session.send("Hand over.", session.delegate("Help."), session.shell(), "Helped.")
    for request in (first, second):
        assert counts(request, "Ask twice.", "Use spaces.", "Be thorough.", "Hand over.") == [1, 1, 1, 0]
    _, explorer, _ = session.send("Explore.", session.delegate("Search.", "explore"), "Searched.")
    assert counts(explorer, "Ask twice.", "Use spaces.", "Use tabs.") == [1, 0, 0]


def a_compaction_is_made_good_in_the_next_request(session):
    session.compact()
    (request,) = session.send("Go on.")
    assert counts(request, "Ask twice.", "Use spaces.", "Be thorough.", "Run gofmt.") == [1, 1, 1, 0]


def rules_that_went_to_the_summariser_are_sent_again(box, session):
    _, summariser = session.send("/compact", session.shell(), "A summary.")
    assert count(summariser, "Ask twice.") == 2
    transcript = box.user / ".copilot/session-state" / session.session_id / "events.jsonl"
    until(lambda: transcript.read_text().count('"type":"session.compaction_complete"') == 2)
    for _ in range(2):
        assert counts(session.send("Go on.")[0], "Ask twice.", "Use spaces.", "Be thorough.") == [1, 1, 1]


def a_rule_is_repeated_when_the_context_has_grown(box, session):
    """The size is in the transcript, which Copilot writes late."""
    rule = "Answer in British English."
    mark(box, rule, "repeat")
    session.model.report_usage(30_000)
    assert not contains(session.send("Read on.")[-1], REPEATED)
    transcript = box.user / ".copilot/session-state" / session.session_id / "events.jsonl"
    until(lambda: '"inputTokens":30000' in transcript.read_text())
    assert count(session.send("Read more.")[-1], quoting(REPEATED, rule)) == 1


def a_run_in_the_background_counts_when_it_has_ended(box, session):
    box.write("tests.sh", "until test -e done.log; do sleep 0.1; done\n")
    given = {"command": "sh tests.sh", "description": "Test", "mode": "sync", "initial_wait": 1, "shellId": "slow"}
    commit, read = session.shell("git commit --allow-empty -m slow"), {"shellId": "slow", "delay": 5}
    steps = (tool_call("bash", given), commit, lambda: box.write("done.log", ""), tool_call("read_bash", read), commit)
    requests = session.send("Test it.", *steps)
    assert news(requests, REFUSED)[:4] == [0, 1, 0, 0], requests[-1]["messages"][-9:]


def a_patch_is_refused(box, session):
    rule = "Leave the data alone."
    mark(box, rule, 'deny edit "*.csv"')
    patches = (f"*** Begin Patch\n*** Add File: {name}\n+1\n*** End Patch\n" for name in ("a.csv", "a.txt"))
    requests = session.send("Patch.", *(tool_call("apply_patch", patch) for patch in patches))
    assert news(requests, quoting(REFUSED, rule)) == [1, 0]
    assert not (box.project / "a.csv").exists()
    assert (box.project / "a.txt").exists()


def a_resume_keeps_the_managed_rules(session):
    session.resume()
    # The refusal of the patch quoted the rule too.
    assert counts(session.send("Back.")[0], "Leave the data alone.", REFUSED) == [2, 1]


def without_the_daemon_or_the_hook_tools_still_run(box, session):
    """Copilot denies a call whose hook exits with any status but 0."""
    box.stop()
    session.compact()
    requests = session.send(
        "Alone.", session.shell("touch one"), (box.home / "bin/hook").unlink, session.shell("touch two")
    )
    assert count(requests[0], "Leave the data alone.") == 1
    assert (box.project / "one").exists()
    assert (box.project / "two").exists()
