"""Guards and reminders, through the hook program and the daemon, with Claude Code's payloads."""

import json

from support.texts import FILLER
from support.tool_calls import call
from support.waiting import until

DENY = '- Install packages with pnpm. <!-- livectx: deny run "npm install" -->\n'
REQUIRE = '- Test before you commit. <!-- livectx: require "make test" before "git commit" -->\n'


def write(session, name="a.py"):
    return call(session, "Write", file_path=str(session.box.project / name), content="x")


def grow(session, tokens):
    usage = {"input_tokens": 10, "cache_read_input_tokens": tokens - 10}
    entry = {"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "message": {"role": "assistant", "usage": usage}}
    with session.transcript.open("a") as file:
        file.write(json.dumps(entry, separators=(",", ":")) + "\n")
    return session.tool()


def test_a_mark_is_live_is_no_delta_and_is_held_by_a_pause(box):
    plain = f"---\nname: Tools\n---\n# Packages\n\n- Install packages with pnpm.\n{FILLER}"
    marked = plain.replace("- Install packages with pnpm.\n", DENY)
    box.configure(projects=[{"path": str(box.project), "output": "out.md", "mirrors": ["cursor", "agents"]}])
    box.write("CLAUDE.md", plain)
    box.write(".livectx/rules/other.md", DENY.replace("npm install", "yarn").replace("Install", "Add"))
    session = box.start().session()
    assert session.opening == "livectx: rules updated.\n[.livectx/rules/other.md]\n- Add packages with pnpm."
    for name in ("out.md", "AGENTS.md", ".cursor/rules/other.mdc"):
        until((box.project / name).exists)
        assert "with pnpm.\n" in (text := (box.project / name).read_text())
        assert "deny run" not in text

    box.write("CLAUDE.md", "\ufeff" + marked.replace("\n", "\r\n"))
    with box.events("guard") as events:
        assert "[CLAUDE.md > Packages]\n- Install packages with pnpm.\n" in call(session, command="npm install s3cret")
        (event,) = until(lambda: events)
    assert (session.text, session.receipt) == ("", "livectx: refused `npm install` (CLAUDE.md:6)")
    assert [event[key] for key in ("session", "origin", "line", "outcome")] == [session.id, "CLAUDE.md", 6, "refused"]
    assert not call(session, command="echo npm install")

    box.run("pause")
    box.write("CLAUDE.md", plain)
    box.stop()
    stored = b"".join(path.read_bytes() for path in (box.home / "data").rglob("*") if path.is_file())
    assert b"s3cret" not in stored + json.dumps(event).encode()
    box.start()
    assert call(session, command="npm install")
    assert "(CLAUDE.md:6)" in session.receipt
    box.run("resume")
    assert (call(session, command="npm install"), session.text) == ("", "")

    box.write("CLAUDE.md", marked.replace("deny", "denny"))
    assert not call(session, command="npm install")
    assert "CLAUDE.md:6: the mark has `denny`" in box.problems()


def test_a_guard_holds_where_its_rule_goes_before_the_text_has(box):
    box.configure(skip_subagents=["Plan"])
    box.write("CLAUDE.md", DENY + REQUIRE)
    box.write("GEMINI.md", DENY.replace("npm install", "yarn"))
    box.write(box.user / ".codex/AGENTS.md", DENY.replace("npm install", "ls"))
    box.write(".livectx/rules/codex.md", "---\nclients: codex\n---\n" + DENY.replace("npm install", "ls"))
    session = box.start().session()
    box.write("web/CLAUDE.md", '- Leave it. <!-- livectx: deny edit "gen/**" -->')
    (box.project / "link.ts").symlink_to("web/gen/a.ts")
    assert "Leave it." in write(session, "web/gen/a.ts")
    assert write(session, "link.ts")
    assert not call(session, command="ls")
    assert "[GEMINI.md]" in call(session, command="yarn")

    explorer, skipped = session.subagent("Explore"), session.subagent("Plan")
    assert call(explorer, command="npm install")
    assert call(skipped, command="npm install")
    assert not call(session, command="git commit")
    assert not write(skipped)
    box.stop()
    box.start()
    assert "Run `make test` first" in call(session, command="git commit")
    assert not call(box.session(), command="git commit")
    assert not call(explorer, command="make test")
    assert not call(session, command="git commit")
    assert skipped.fields["agent_id"] not in json.dumps(box.status())


def test_reminders_and_interruptions_come_once_until_a_compaction(box):
    marks = (
        '- Back up first. <!-- livectx: interrupt run "migrate" -->\n- Log well. <!-- livectx: remind edit "*.py" -->'
    )
    box.write("CLAUDE.md", marks)
    session = box.start().session()
    for _ in range(2):
        assert "try again" in call(session, command="migrate a", ends_batch=False)
        assert call(session, command="migrate b")
        assert not call(session, command="migrate a")
        assert not write(session)
        assert (
            session.text == "livectx: a reminder of a rule that concerns an edit of `a.py`.\n[CLAUDE.md]\n- Log well."
        )
        assert (write(session), session.text) == ("", "")
        session.compact()
    assert "- Log well." in box.run("sent").stdout


def test_a_fork_keeps_what_its_original_edited_and_was_told(box):
    box.write("AGENTS.md", REQUIRE + '- Back up first. <!-- livectx: interrupt run "migrate" -->')
    box.start()

    def send(session, name, **fields):
        place = {"session_id": session, "cwd": str(box.project), "transcript_path": str(box.root / session)}
        return json.dumps(box.hook(place | {"hook_event_name": name, "turn_id": "1"} | fields, "codex"))

    def run(session, command, name="PreToolUse"):
        return send(session, name, tool_name="Bash", tool_input={"command": command})

    send("original", "SessionStart", source="startup")
    assert "Back up first." in run("original", "migrate")
    run("original", "echo x > a.py", "PostToolUse")
    opening = {"type": "session_meta", "payload": {"id": "fork", "forked_from_id": "original"}}
    box.write(box.root / "fork", json.dumps(opening) + "\n")
    send("fork", "SessionStart", source="fork")
    assert "Run `make test` first" in run("fork", "git commit")
    assert run("fork", "migrate") == "{}"


def test_a_turn_is_asked_to_go_on_once(box):
    box.write("CLAUDE.md", '- Leave it formatted. <!-- livectx: require "make fmt" before stop -->')
    session = box.start().session()

    def stop(*, is_continued=False):
        return box.hook(session.fields | {"hook_event_name": "Stop", "stop_hook_active": is_continued})

    assert stop() == {}
    write(session)
    reply = stop()
    assert reply["decision"] == "block"
    assert "Run `make fmt` first" in reply["reason"]
    assert stop(is_continued=True) == {}
    session.prompt()
    assert stop() == {}
    session.prompt()
    write(session)
    call(session, command="make fmt")
    assert stop() == {}


def test_a_replaced_command_is_recalled_once_to_those_who_held_it(box):
    rules = "# Testing\n\n- Run `{}` before each commit.\n- Lint with `{}`.\n- CI runs `uv run ruff`.\n" + FILLER
    box.write("CLAUDE.md", rules.format("pytest -q", "ruff check"))
    session = box.start().session()
    box.write("CLAUDE.md", rules.format("make test", "make lint"))
    assert "now reads" in session.prompt()
    for command in ("echo pytest", "ruff check"):
        assert (call(session, command=command), session.text) == ("", "")
    assert not call(session, command="cd src && pytest tests/a.py")
    assert session.text == (
        "livectx: the rules no longer name `pytest`. The rule that did now reads:\n"
        "[CLAUDE.md > Testing]\n- Run `make test` before each commit."
    )
    for one in (session, box.session()):
        assert (call(one, command="pytest"), one.text) == ("", "")


def test_rules_are_repeated_by_distance_those_seen_longest_ago_first(box):
    box.configure(reminders={"every_tokens": 10_000, "most_tokens": 70})
    box.write("CLAUDE.md", f"- Be British. <!-- livectx: repeat -->\n- Ordinary.\n{DENY}")
    absolute = [
        "Keep passwords and keys out of the code and the logs.",
        "Ask before deleting any file that is not in git.",
    ]
    box.write(".livectx/rules/safe.md", "---\nauthority: absolute\n---\n" + "".join(f"- {one}\n" for one in absolute))
    box.write(".livectx/rules/scoped.md", "---\nauthority: absolute\nglobs: '*.rs'\n---\nOut of scope.")
    session = box.start().session()
    assert (grow(session, 20_000), grow(session, 29_000)) == ("", "")
    assert call(session, command="npm install")
    first = grow(session, 30_000)
    assert first.startswith("livectx: a reminder of rules that are still in force.\n[CLAUDE.md]\n- Be British.\n")
    assert session.receipt == "livectx: reminded of CLAUDE.md, .livectx/rules/safe.md"
    assert absolute[0] in first
    assert absolute[1] not in first
    assert grow(session, 39_000) == ""
    second = grow(session, 40_000)
    assert absolute[1] in second
    later = first + second + grow(session, 50_000)
    assert "with pnpm" in later
    assert "Ordinary" not in later
    assert "Out of scope" not in later
    session.compact()
    assert (session.tool(), grow(session, 5_000), grow(session, 14_000)) == ("", "", "")
    box.reload(reminders={"every_tokens": None})
    assert grow(session, 900_000) == ""
