"""The real Qwen Code and pi against a scripted model. Each has one test, which goes through every part in turn."""

import json

import pytest

from driver import SESSIONS, contains, count, tool_call
from end_to_end.real_clients import past_sessions
from end_to_end.real_clients import test_guards as scenario
from support import needs
from support.installing import install_without_memory_tools
from support.texts import FILLER
from support.waiting import until

TEAM = ".livectx/rules/style.md"
DECISION = "Store money in cents."


@pytest.fixture(autouse=True)
def project(box):
    box.git("init")
    box.configure(reminders={"every_tokens": 20_000})
    box.write(TEAM, "Ask first.")
    box.write(scenario.RULES, "Leave the flag alone.\n")


def test_qwen_code(box, tools):
    binary = needs.client("qwen-code")
    box.env["QWEN_HOME"] = str(own := box.user / "qwen")
    loaded = [own / "QWEN.md", own / "rules/a.md", "../AGENTS.md", "QWEN.md", "docs/imported.md"]
    loaded += [".qwen/QWEN.local.md", ".qwen/rules/deep/b.md"]
    ignored = ["CLAUDE.md", "GEMINI.md", ".qwen/QWEN.md", "src/QWEN.md"]
    write_files(box, loaded + ignored, "Old")
    box.write("AGENTS.md", "Use tabs.\n\n@docs/imported.md" + FILLER)
    scoped = "---\npaths: ['src/*.{0}']\n---\n{1} rule for {0}."
    for kind in ("rb", "js"):
        box.write(f".qwen/rules/{kind}.md", scoped.format(kind, "First"))
    install_without_memory_tools(box, "qwen-code")
    with SESSIONS["qwen-code"](binary, box.project, box.user, {"QWEN_HOME": str(own)}) as session:
        rules_arrive_without_a_daemon_and_a_later_one_goes_on(box, session)
        edits_of_its_own_files_follow(box, session, loaded, ignored)

        # It reads scoped files at its start, and gives the model that text when a match is read.
        box.write(".qwen/rules/js.md", scoped.format("js", "Second"))
        reads = [tool_call("read_file", {"file_path": str(box.write(f"src/a.{kind}", "1"))}) for kind in ("rb", "js")]
        requests = session.send("Read.", *reads)
        assert scenario.news(requests, "First rule for rb.") == [1, 0]
        assert [scenario.news(requests, f"{text} rule for js.") for text in ("First", "Second")] == [[0, 1], [0, 1]]

        a_change_arrives_after_a_tool_and_again_after_a_compaction(box, session)
        requests = session.send("Hand over.", session.delegate("Count the files."), session.shell(), session.shell())
        own_requests = [one for one in requests if not contains(one, "Hand over.")]
        for text in ("Ask first.", "Use spaces."):
            assert [count(one, text) for one in own_requests] == [0, 1, 1]

        scenario.a_subagent_is_refused_too(box, session, "qwen-code")
        guards_hold(box, session, "qwen-code")

        def await_rules_for_system_prompt():
            """It runs that hook beside the first request after the compaction."""
            until(lambda: all(one["current"] for one in box.status()["sessions"]))

        session.model.report_usage(990_000)
        requests = session.send("Compact.", session.shell(), await_rules_for_system_prompt, session.shell())
        assert [count(one, "Compact.") for one in requests] == [1, 0, 0]
        assert [count(one, "Ask first.") for one in requests] == [1, 1, 1]
        assert count(requests[-1], "Use spaces.") == 1

        box.run("install", "qwen-code", "--no-service", "--mcp", "core")
        a_resume_and_a_new_conversation_have_the_rules(box, session)
        the_mcp_server_works(session, tools)
    past_sessions.they_have_what_the_guards_saw(box, "qwen-code")
    assert past_sessions.results(box, "qwen-code", "livectx/memory_note") == ["SUCCEEDED"]


def test_pi(box, tools):
    binary = needs.client("pi")
    box.env["PI_CODING_AGENT_DIR"] = str(own := box.user / "pi")
    loaded, ignored = [own / "AGENTS.md", "../CLAUDE.md"], ["CLAUDE.md", "GEMINI.md", "src/AGENTS.md", "docs/no.md"]
    write_files(box, loaded + ignored, "Old")
    box.write("AGENTS.md", "Use tabs.\n\n@docs/no.md" + FILLER)
    box.write(
        own / "extensions/theirs.js",
        'export default (pi) => pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + "." }))',
    )
    install_without_memory_tools(box, "pi")
    with SESSIONS["pi"](binary, box.project, box.user, {"PI_CODING_AGENT_DIR": str(own)}) as session:
        rules_arrive_without_a_daemon_and_a_later_one_goes_on(box, session)
        edits_of_its_own_files_follow(box, session, loaded, ignored)
        a_change_arrives_after_a_tool_and_again_after_a_compaction(box, session)
        assert any("AGENTS.md" in said["message"] for said in session.process.messages if said.get("method"))
        guards_hold(box, session, "pi")

        # The tool runs only on Windows, but is refused before it finds that out.
        scenario.mark(box, "Keep the data.", 'deny run "git clean"')
        clean = tool_call("powershell", {"command": "& git clean -fd"})
        assert scenario.news(session.send("Clean.", clean), scenario.quoting(scenario.REFUSED, "Keep the data.")) == [1]

        scenario.mark(box, "Keep the names.", 'deny write "secret"')
        edit = tool_call("edit", {"path": "@b.py", "edits": [{"oldText": "print", "newText": "secret"}]})
        assert scenario.news(session.send("Rename.", edit), scenario.quoting(scenario.REFUSED, "Keep the names.")) == [
            1
        ]

        summaries = len(session.model.side_requests)
        session.model.report_usage(990_000)
        assert [count(one, "Ask first.") for one in session.send("Go.", session.shell(), session.shell())] == [1, 1, 1]
        assert len(session.model.side_requests) > summaries

        box.run("install", "pi", "--no-service", "--mcp", "core")
        a_resume_and_a_new_conversation_have_the_rules(box, session)
        the_mcp_server_works(session, tools)

        # Whatever the hook prints, the call runs and the last rules stand.
        box.write(box.home / "bin/hook", "#!/bin/sh\necho '{\"refusal\": '\nexit 3\n")
        assert count(session.send("Go.", session.write("b.py", "secret"))[-1], "Ask first.") == 1
        assert (box.project / "b.py").read_text() == "secret"
    past_sessions.they_have_what_the_guards_saw(box, "pi")
    assert past_sessions.results(box, "pi", "livectx/memory_note") == ["SUCCEEDED"]


def counts(session, *texts):
    request = session.send("Go on.")[0]
    return [count(request, text) for text in texts]


def write_files(box, paths, word):
    for number, path in enumerate(paths):
        box.write(path, f"{word} text {number}." + FILLER)


def rules_arrive_without_a_daemon_and_a_later_one_goes_on(box, session):
    for _ in range(2):
        assert counts(session, "Ask first.", "Use tabs.") == [1, 1]
    box.start()
    assert counts(session, "Ask first.", "Use tabs.", "livectx: rules") == [1, 1, 1]


def edits_of_its_own_files_follow(box, session, loaded, ignored):
    expected = [1] * len(loaded) + [0] * len(ignored)
    assert counts(session, *(f"Old text {number}." for number in range(len(expected)))) == expected
    write_files(box, loaded + ignored, "New")
    assert counts(session, *(f"New text {number}." for number in range(len(expected)))) == expected


def reword(box, old, new):
    box.write("AGENTS.md", (box.project / "AGENTS.md").read_text().replace(old, new))


def a_change_arrives_after_a_tool_and_again_after_a_compaction(box, session):
    requests = session.send("Early words.", lambda: reword(box, "tabs", "spaces"), session.shell(), session.shell())
    assert [count(request, "Use spaces.") for request in requests] == [0, 1, 1]
    session.compact()
    for _ in range(2):
        assert counts(session, "Early words.", "Use spaces.", "Ask first.") == [0, 1, 1]


def guards_hold(box, session, name):
    scenario.a_mark_holds_from_the_next_call_until_it_is_taken_out(box, session)
    scenario.an_edit_is_refused_and_a_reminder_comes_with_a_result(box, session)
    an_interrupt_refuses_once(box, session, whole_batch=name == "pi")
    scenario.a_commit_waits_for_the_tests(box, session)
    scenario.a_read_is_refused(box, session, name)
    if name == "pi":
        scenario.a_question_that_the_client_cannot_put_is_a_refusal(box, session)
    scenario.a_turn_is_asked_once_to_go_on(box, session, name)
    scenario.a_rule_is_repeated_when_the_context_has_grown(box, session)


def an_interrupt_refuses_once(box, session, *, whole_batch):
    rule = "Take a backup first."
    scenario.mark(box, rule, 'interrupt run "touch"')
    batch = [session.shell("touch early"), session.shell("touch also")]
    requests = session.send("Migrate.", batch, session.shell("touch late"))
    assert scenario.news(requests, scenario.quoting(scenario.REFUSED, rule)) == [2 if whole_batch else 1, 0]
    made = [file for file in ("early", "also", "late") if (box.project / file).exists()]
    assert made == (["late"] if whole_batch else ["also", "late"])


def a_resume_and_a_new_conversation_have_the_rules(box, session):
    session.send("Late words.")
    reword(box, "spaces", "both")
    session.resume()
    late, both, first = counts(session, "Late words.", "Use both.", "Ask first.")
    assert late == 1
    assert both
    assert first == 1
    reword(box, "both", "neither")
    session.clear()
    assert counts(session, "Late words.", "Use neither.", "Ask first.") == [0, 1, 1]


def the_mcp_server_works(session, tools):
    name = "mcp__livectx__memory_note"
    assert any(name in json.dumps(session.send("Hello.", session.shell("sleep 0.3"))[-1]) for _ in range(40))
    given = {"text": DECISION}
    last = session.send("Note it.", tool_call(name, given))[-1]
    assert tools.found("cents") == [DECISION]
    assert not contains(last, "A decision, recorded")
