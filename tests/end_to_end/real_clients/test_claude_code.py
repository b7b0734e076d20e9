"""The real Claude Code against a scripted model: what counts is the text in its model requests."""

import json

import pytest

from driver import ClaudeSession, ClaudeTerminalSession, contains, count, tool_call
from support import needs
from support.installing import install_without_memory_tools
from support.waiting import until

RULES = """# Shop

## Style

- Indent with tabs, as the formatter does.
- Name things after what they mean to a customer.
- Keep functions short enough to read without scrolling.

## Releases

Cut a release on the first Monday of the month, and write its notes on the Friday before.
"""
EDITED = RULES.replace("with tabs", "with four spaces")


@pytest.fixture
def claude(box):
    binary = needs.client("claude-code")
    box.git("init")
    box.write("CLAUDE.md", RULES)
    return lambda kind=ClaudeSession: kind(binary, box.project, box.user)


@pytest.fixture
def live(box, claude):
    install_without_memory_tools(box, "claude-code")
    box.start()
    return claude


def next_request(session):
    return session.send("Go on.")[0]


def test_each_change_arrives_once_and_each_refresh_reaches_mqtt(box, claude, broker):
    old_rule = box.write(".claude/rules/legacy.md", "Support Internet Explorer.\n")
    box.configure(mqtt={"url": broker.url})
    received = broker.subscribe("livectx/desk/refresh")
    box.run("install", "claude-code", "--no-service")
    box.start()

    def published(name):
        return until(lambda: [event for event in map(json.loads, received) if name in event["changes_detected"]])

    with claude() as session:
        first = next_request(session)
        assert count(first, "Indent with tabs") == 1
        assert not contains(first, "livectx: ")

        box.write("CLAUDE.md", EDITED)
        request = next_request(session)
        assert count(request, "Indent with four spaces") == 1
        assert count(request, "Name things after") == 1
        assert published("CLAUDE.md")[0]["triggers"] == ["on_file_change"]

        box.write(".claude/rules/money.md", "Store money as integer cents.\n")
        assert count(next_request(session), "Store money as integer cents.") == 1
        published(".claude/rules/money.md")

        old_rule.unlink()
        assert count(next_request(session), "withdrawn: all of .claude/rules/legacy.md") == 1
        published(".claude/rules/legacy.md")

        box.run("rules", "add", "Never log card numbers.", "--name", "cards")
        assert count(next_request(session), "Never log card numbers.") == 1
        assert published("qdrant:cards")[0]["triggers"] == ["on_rule_update"]

        news = ("Indent with four spaces", "Store money as", "all of .claude/rules/legacy.md", "Never log card")
        request = next_request(session)
        assert [count(request, text) for text in news] == [1, 1, 1, 1]

        session.compact()
        for _ in range(2):
            request = next_request(session)
            # The rewording is told once more beside the client's own copy, since the summary may have the old words.
            assert [count(request, text) for text in news] == [2, 1, 1, 1]
            assert not contains(request, "Support Internet Explorer.")

    assert [len(json.loads(event)["changes_detected"]) for event in received] == [1, 1, 1, 1]


def test_without_livectx_the_session_is_stale(box, claude):
    old_rule = box.write(".claude/rules/legacy.md", "Support Internet Explorer.\n")
    with claude() as session:
        next_request(session)
        box.write("CLAUDE.md", EDITED)
        box.write(".claude/rules/money.md", "Store money as integer cents.\n")
        old_rule.unlink()
        box.run("rules", "add", "Never log card numbers.", "--name", "cards")
        request = next_request(session)
        assert contains(request, "Indent with tabs")
        assert contains(request, "Support Internet Explorer.")
        assert not any(contains(request, text) for text in ("four spaces", "integer cents", "card numbers"))
        session.compact()
        assert not contains(next_request(session), "card numbers")


def test_an_edit_in_mid_turn_arrives_with_the_next_tool_step_and_the_receipt_does_not(box, live):
    with live() as session:
        steps = (lambda: box.write("CLAUDE.md", EDITED), session.shell(), session.shell("false"))
        requests = session.send("Go.", *steps)
        assert [count(request, "four spaces") for request in requests] == [0, 1, 1]
        assert not contains(requests[-1], "CLAUDE.md +1 -1")


def test_a_subagent_gets_what_it_lacks(box, live):
    box.write(".livectx/rules/team.md", "Ask before adding a dependency.\n")
    with live() as session:
        next_request(session)
        box.write("CLAUDE.md", EDITED)
        task = tool_call("Agent", {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"})
        _, first, second, parent = session.send("Go.", task, session.shell(), "Looked.", "Done.")
        for request in (first, second, parent):
            assert [count(request, text) for text in ("four spaces", "Ask before", "Name things")] == [1, 1, 1]


def test_resume_and_clear(box, live):
    box.write(".livectx/rules/team.md", "Ask before adding a dependency.\n")
    with live() as session:
        next_request(session)
        session.resume()
        box.write("CLAUDE.md", EDITED)
        request = next_request(session)
        assert [count(request, text) for text in ('In place of "tabs"', "Ask before")] == [1, 1]

        session.clear()
        box.write("CLAUDE.md", RULES.replace("with tabs", "with two spaces"))
        request = next_request(session)
        assert [count(request, text) for text in ("two spaces", "Ask before", "four spaces")] == [1, 1, 0]


def test_in_the_terminal_ui_a_rule_added_just_before_a_prompt_is_never_missed(box, live):
    with live(ClaudeTerminalSession) as session:
        for number, step in enumerate((lambda: None, session.resume, session.compact, session.clear)):
            with box.events("delivery") as deliveries:
                box.write(".livectx/rules/team.md", f"Team rule {number}.")
                if number:
                    step()
                    until(lambda deliveries=deliveries: deliveries)
            until(lambda: box.status()["sessions"])
            box.write(f".claude/rules/{number}.md", f"Late rule {number}.")
            # The client may not have finished reading when the file appears, and then both bring it.
            assert count(next_request(session), f"Late rule {number}.") in (1, 2)
        session.process.wait_for(r"livectx:\s*\.livectx/rules/team\.md\s*\+1", 0)


def test_automatic_compaction_in_mid_turn_restores_managed_rules(box, live):
    box.write(".livectx/rules/team.md", "Ask before adding a dependency.\n")
    with live() as session:
        for _ in range(3):
            next_request(session)
        session.model.report_usage(990_000)
        last = session.send("Go.", session.shell())[-1]
        assert any(message.get("subtype") == "compact_boundary" for message in session.process.messages)
        assert count(last, "Ask before") == 1
        box.write("CLAUDE.md", EDITED)
        assert count(next_request(session), "four spaces") == 1


@pytest.mark.parametrize("way", ["read", "create", "cat", "mention"])
def test_scoped_rules_arrive_once_when_a_matching_path_is_touched(box, live, way):
    native = box.write(".claude/rules/python.md", "---\npaths: src/**/*.py\n---\nAnnotate every function.\n")
    box.write("src/CLAUDE.md", "This folder is the public API.\n")
    box.write(".livectx/rules/logging.md", "---\nglobs: *.py\n---\nLog with loguru.\n")
    app = box.write("src/app.py", "x = 1\n")
    texts = ("Annotate every function.", "the public API", "Log with loguru.")
    with live() as session:
        request = next_request(session)
        assert [count(request, text) for text in texts] == [0, 0, 0]
        prompt, step = {
            "read": ("Go.", tool_call("Read", {"file_path": str(app)})),
            "create": ("Go.", tool_call("Write", {"file_path": str(app.with_name("new.py")), "content": "y = 2\n"})),
            "cat": ("Go.", session.shell("cat src/app.py")),
            "mention": ("Explain @src/app.py please.", session.shell()),
        }[way]
        _, second, _, last = session.send(prompt, step, session.shell("sleep 0.3"), session.shell())
        assert [count(second, text) for text in texts] == [1, 1, 1]
        assert [count(last, text) for text in texts] == [1, 1, 1]

        # The client passes on the first edit of such a file by itself, and no later one.
        for text in ("Annotate public functions.", "Annotate nothing at all."):
            native.write_text(f"---\npaths: src/**/*.py\n---\n{text}\n")
            request = next_request(session)
        assert count(request, "Annotate nothing at all.") == 1


def test_a_session_that_began_before_the_daemon(box, claude):
    box.write(".claude/rules/money.md", "Store money as integer cents.\n")
    old_rule = box.write(".claude/rules/legacy.md", "Support Internet Explorer.\n")
    box.run("install", "claude-code", "--no-service")
    with claude() as session:
        assert not contains(next_request(session), "daemon is not running")
        box.write("CLAUDE.md", EDITED)
        old_rule.unlink()
        box.start()
        for _ in range(2):
            request = next_request(session)
            texts = (
                "four spaces",
                "CLAUDE.md now reads as follows",
                "integer cents",
                "all of .claude/rules/le",
            )
            assert [count(request, text) for text in texts] == [1, 1, 1, 1]


@pytest.mark.parametrize("hook_runs", [True, False])
def test_a_compaction_while_the_daemon_is_down_loses_nothing(box, live, hook_runs):
    box.write(".livectx/rules/team.md", "Ask before adding a dependency.\n")
    with live() as session:
        next_request(session)
        box.kill()
        launcher = box.home / "bin/hook"
        launcher.chmod(0o755 if hook_runs else 0o644)
        session.compact()
        assert count(next_request(session), "Ask before") == hook_runs
        launcher.chmod(0o755)
        box.start()
        assert count(next_request(session), "Ask before") == 1
        box.kill()
        box.start()
        assert count(next_request(session), "Ask before") == 1


def test_a_nested_file_that_was_loaded_while_the_daemon_was_down(box, live):
    nested, app = box.write("src/CLAUDE.md", "First nested."), box.write("src/app.py", "x = 1")
    with live() as session:
        next_request(session)
        box.kill()
        session.send("Go.", tool_call("Read", {"file_path": str(app)}))
        for text in ("Second nested.", "Third nested."):
            next_request(session)
            nested.write_text(text)
        box.start()
        assert count(next_request(session), "Third nested.") == 1


def test_a_full_answer_reaches_the_model_uncut(box, live):
    lines = [f"Règle numéro {number:04}: 日本語のコメントは使わない。" for number in range(400)]
    with live() as session:
        next_request(session)
        box.write(".claude/rules/long.md", "\n\n".join(lines))
        last = session.send("Go.", session.shell(), session.shell(), session.shell())[-1]
        assert {count(last, line) for line in lines} == {1}


def test_livectx_reads_the_files_that_the_client_loads(box, claude):
    files = {
        box.user / ".claude/CLAUDE.md": "@~/notes.md",
        box.user / "notes.md": "",
        box.user / ".claude/rules/mine.md": "",
        box.root / "CLAUDE.md": "",
        "CLAUDE.md": "See @docs/a.md, `@docs/code.md` and (@docs/bracket.md).\n\n- @docs/sp\\ ace.md#top",
        "docs/a.md": "@b.txt",
        "docs/b.txt": "",
        "docs/code.md": "",
        "docs/bracket.md": "",
        "docs/sp ace.md": "",
        "CLAUDE.local.md": "",
        "AGENTS.md": "",
        ".claude/CLAUDE.md": "",
        ".claude/rules/deep/.hidden.md": "",
        ".claude/rules/other.mdc": "",
        ".claude/rules/skipped.md": "",
        ".claude/rules/cursor-style.md": "---\nglobs: '*.py'\n---",
        ".claude/rules/scoped.md": "\ufeff---\r\npaths: **/*.py\r\n---\r\n@../../docs/from-scoped.md",
        "docs/from-scoped.md": "",
        ".claude/rules/broken.md": "---\npaths:\n  - *.py\n bad: [\n---",
        "sub/CLAUDE.md": "",
    }
    marks = {f"Mark {number} ends.": name for number, name in enumerate(files)}
    for mark, name in marks.items():
        box.write(name, f"{files[name]}\n\n{mark}\n")
    box.write(".claude/settings.json", json.dumps({"claudeMdExcludes": ["**/skipped.md"]}))
    always = "".join(rule["text"] for rule in box.json("show", "--client", "claude-code")["rules"] if not rule["scope"])
    with claude() as session:
        request = next_request(session)
    loaded = {name for mark, name in marks.items() if contains(request, mark)}
    assert {name for mark, name in marks.items() if mark in always} == loaded
    assert len(loaded) == 14


def test_after_a_compaction_the_session_gets_its_working_set_back(box, live):
    cart = str(box.write("src/cart.py", "def total(prices):\n    return 0\n"))
    edit = {"file_path": cart, "old_string": "return 0", "new_string": "return sum(prices)"}
    line = "Edited `src/cart.py` (total)"
    with live() as session:
        requests = session.send("Mend it.", tool_call("Read", {"file_path": cart}), tool_call("Edit", edit))
        assert not contains(requests[-1], line)
        session.compact()
        assert [count(next_request(session), line) for _ in range(2)] == [1, 1]
        box.reload(chat={"working_set": False})
        session.compact()
        assert not contains(next_request(session), line)
