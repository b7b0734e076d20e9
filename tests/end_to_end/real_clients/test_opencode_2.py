"""Rules in the real OpenCode 2, against a scripted model. Most of its guards are in `test_guards.py`."""

import pytest

from driver import SESSIONS, contains, count, tool_call
from end_to_end.real_clients import past_sessions
from end_to_end.real_clients.test_guards import REFUSED, mark, news
from end_to_end.real_clients.test_other_clients import TEAM, counts
from end_to_end.real_clients.test_qwen_code_and_pi import an_interrupt_refuses_once
from support import needs
from support.installing import install_without_memory_tools
from support.waiting import until


@pytest.fixture
def unopened(box):
    binary = needs.client("opencode-2")
    box.git("init")
    box.write(TEAM, "Ask first.")
    install_without_memory_tools(box, "opencode")
    box.start()
    return SESSIONS["opencode-2"](binary, box.project, box.user)


def test_each_rule_arrives_once_through_edits_compactions_and_a_resume(box, unopened):
    box.write("AGENTS.md", "Use tabs.")
    box.write(".livectx/rules/python.md", "---\nglobs: src/*.py\n---\nAnnotate everything.")
    nested, app = box.write("src/AGENTS.md", "Nested one."), box.write("src/app.py", "x = 1\n")
    read = tool_call("read", {"path": str(app)})
    with unopened as session:
        assert counts(session, "Use tabs.", "Ask first.", "Nested one.", "Annotate") == [1, 1, 0, 0]
        last = session.send("Read.", lambda: box.write(TEAM, "Ask twice."), read)[-1]
        assert [count(last, text) for text in ("Ask first.", "Ask twice.", "Nested one.", "Annotate")] == [0, 1, 1, 1]

        box.write("AGENTS.md", "Use spaces.")
        nested.write_text("Nested two.")
        until(lambda: contains(session.send("Any news?")[0], "<system-update>\nThe instructions changed"))
        assert counts(session, "Use spaces.", "Nested two.") == [1, 1]

        requests = session.send("Delegate it.", session.delegate("Look around."))
        (subagents,) = (request for request in requests if not contains(request, "Delegate it."))
        assert [count(subagents, text) for text in ("Ask twice.", "Use spaces.")] == [1, 1]
        until(lambda: len(box.json("status")["sessions"]) == 1)

        session.compact()
        assert counts(session, "Use tabs.", "Use spaces.", "Ask twice.", "Nested one.") == [0, 1, 1, 0]
        assert count(session.send("Read.", read)[-1], "Nested two.") == 1

        box.write("AGENTS.md", "Use both.")
        session.resume()
        assert counts(session, "Use both.", "Ask twice.", "Nested two.") == [1, 1, 1]
        assert "never fired" not in box.run("doctor", status=None).stdout
    (events,) = past_sessions.read(box, "opencode")
    assert [event.moment.name for event in events].count("COMPACTED") == 1


def test_a_compaction_in_mid_turn_brings_no_stale_change_with_it(box, unopened):
    nested, app = box.write("src/AGENTS.md", "Nested one."), box.write("src/app.py", "x = 1\n")
    read = tool_call("read", {"path": str(app)})
    with unopened as session:
        session.send("Read.", read)
        nested.write_text("Nested two.")
        session.model.report_usage(990_000)
        *_, first, last = session.send("Go on.", session.shell(), session.SUMMARY, read)
        assert [count(first, text) for text in ("Ask first.", "Nested one.")] == [1, 0]
        assert [count(last, text) for text in ("Ask first.", "Nested two.")] == [1, 1]


def test_guards_see_a_batch_a_patch_and_a_run_in_the_background(box, unopened):
    unopened.model_name = "gpt-5.5"
    with unopened as session:
        an_interrupt_refuses_once(box, session, whole_batch=True)

        mark(box, "Leave it alone.", 'deny edit "a.txt"')
        patches = (f"*** Begin Patch\n*** Add File: {name}\n+1\n*** End Patch" for name in ("a.txt", "b.txt"))
        requests = session.send("Patch.", *(tool_call("patch", {"patchText": patch}) for patch in patches))
        assert news(requests, REFUSED) == [1, 0]
        assert [path.name for path in box.project.glob("*.txt")] == ["b.txt"]

        mark(box, "Test first.", 'require "sleep 2" before "touch shipped"')
        patch = tool_call("patch", {"patchText": "*** Begin Patch\n*** Add File: c.py\n+1\n*** End Patch"})
        tests = tool_call("shell", {"command": "sleep 2", "background": True})
        requests = session.send("Ship.", patch, tests, session.shell("touch shipped"))
        assert news(requests, REFUSED) == [0, 0, 1]
        assert not contains(requests[-1], "`sleep 2` failed")


def test_it_does_not_load_claude_codes_file_so_a_shared_one_is_sent(box, unopened):
    box.write("CLAUDE.md", "Use tabs.")
    with unopened as session:
        assert counts(session, "Use tabs.", "Ask first.") == [0, 1]
        box.configure(share=["CLAUDE.md"])
        until(lambda: counts(session, "Use tabs.") == [1])


def test_a_session_of_version_1_that_goes_on_in_version_2_is_audited_once(box, unopened):
    with SESSIONS["opencode"](needs.client("opencode"), box.project, box.user) as earlier:
        earlier.send("Begin.", earlier.shell("echo one"))
    with unopened as session:
        session.send("Hello.")
        assert past_sessions.results(box, "opencode", "echo one") == ["SUCCEEDED"]
        session.switch_to(earlier.session_id)
        assert count(session.send("Go on.", session.shell("echo two"))[-1], "Ask first.") == 1
    for command in ("echo one", "echo two"):
        assert past_sessions.results(box, "opencode", command) == ["SUCCEEDED"], command
