"""What the two editors do alike. Starting code-server is slow, so each test follows a whole story."""

import signal

from end_to_end.editors.expecting import has_said, shows
from support.review import TAGS, TAGS_SPELT_OUT, propose
from support.sandbox import NO_THROTTLE
from support.waiting import until

NO_AUTOMATIC_REFRESH = NO_THROTTLE | {"debounce_seconds": 3600}
DOWN = "the daemon does not answer; run `livectx start`."


def test_the_indicator_follows_the_sessions_of_its_own_project(shop, editor):
    shop.configure(refresh=NO_AUTOMATIC_REFRESH)
    other = shop.write(shop.root / "other/CLAUDE.md", "- Be brief.\n")
    shop.start().session(cwd=other.parent)
    first, second = shop.session(), shop.session()
    editor.open()
    shows(editor, "2 current")

    # There is no refresh and no poll, so only the save can make it look.
    editor.add_line("CLAUDE.md", "- Write tests.")
    shows(editor, "2 of 2 behind")
    assert "Write tests." in first.prompt()
    shows(editor, "1 of 2 behind")
    second.prompt()
    shows(editor, "2 current")

    # A guard's event is not announced, and the events after it are still heard.
    shop.write("CLAUDE.md", '- Never yarn. <!-- livectx: deny run "yarn" -->')
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "yarn"}}
    assert shop.hook(first.fields | call)["hookSpecificOutput"]["permissionDecision"] == "deny"
    first.prompt()
    shows(editor, "1 of 2 behind")
    assert editor.messages() == []


def test_polling_finds_what_no_event_tells(shop, editor):
    home = shop.home = shop.user / "elsewhere"
    shop.env["LIVECTX_HOME"] = str(home)
    shop.configure(refresh=NO_AUTOMATIC_REFRESH)
    shop.start()
    editor.open(env={"LIVECTX_HOME": str(home)}, poll_seconds=1)
    shows(editor, "no sessions")
    session = shop.session()
    shows(editor, "1 current")
    earlier = shop.status()["projects"][0]["version"]
    shop.write("CLAUDE.md", "- Use spaces.\n")
    shows(editor, "1 of 1 behind")
    session.prompt()

    shop.run("pause")
    shows(editor, "1 current, paused")
    shop.run("resume")
    shop.run("rollback", earlier)
    shows(editor, "1 of 1 behind, rolled back")
    shop.run("resume")
    shop.write("CLAUDE.md", b"\0binary")
    shows(editor, "1 current, 1 problem")


def test_a_refresh_is_announced_and_its_diff_is_shown(shop, editor):
    # The editor is opened through a link, in a folder below a project whose name needs quoting in a URL.
    shop.project = shop.project.rename(shop.root / "caf\u00e9 & a+b#1")
    below = shop.write("src/main.py", "").parent
    (shop.root / "link").symlink_to(below)
    other = shop.write(shop.root / "other/.livectx/rules/other.md", "- Be brief.\n").parents[2]
    shop.start()
    editor.open(shop.root / "link")
    shows(editor, "no sessions")
    editor.show_diff()
    has_said(editor, "no change to show")

    shop.run("refresh-now", "--force", "--project", other)
    shop.write("CLAUDE.md", "- Use spaces.\n")
    has_said(editor, "no change to show", "refreshed CLAUDE.md")
    editor.show_diff()
    until(lambda: "\n-- Use tabs.\n+- Use spaces." in editor.text())

    shop.write("CLAUDE.md", "- Use both \u2713.\n")
    has_said(editor, "no change to show", "refreshed CLAUDE.md", "refreshed CLAUDE.md")
    editor.show_diff()
    until(lambda: "\n-- Use spaces.\n+- Use both \u2713." in editor.text())


def test_what_waits_for_review_is_announced_once(shop, editor):
    shop.start().session()
    shop.write("CLAUDE.md", f"- Use tabs.{TAGS}\n")
    assert shop.json("review")
    editor.open()
    held, proposed = (f"run `livectx review` to decide on {name}" for name in ("CLAUDE.md", "a proposed rule"))
    has_said(editor, held)
    shows(editor, "1 current, 1 to review")

    shop.write("CLAUDE.md", f"- Use spaces.{TAGS}\n")
    change, *_ = shop.json("review")
    propose(shop, "Never use npm.")
    shows(editor, "1 current, 2 to review")
    has_said(editor, held, proposed)

    shop.run("accept", change["id"])
    shows(editor, "1 of 1 behind, 1 to review")
    has_said(editor, held, proposed, "refreshed CLAUDE.md")
    editor.show_diff()
    until(lambda: f"+- Use spaces.{TAGS_SPELT_OUT}" in editor.text())


def test_refresh_now_reports_each_outcome_once(shop, editor):
    shop.configure(refresh=NO_AUTOMATIC_REFRESH | {"min_refresh_interval_seconds": 3600})
    shop.start()
    editor.open()
    shows(editor, "no sessions")
    editor.refresh()
    has_said(editor, "nothing changed")

    shop.write("CLAUDE.md", "- Use spaces.\n")
    editor.refresh()
    has_said(editor, "nothing changed", "refreshed CLAUDE.md")

    for name in "abcde":
        shop.write(f".livectx/rules/{name}.md", f"Rule {name}.\n")
    editor.refresh()
    throttled = until(lambda: editor.messages()[2:])[0].removeprefix("livectx: ")
    assert throttled.startswith("throttled for another")

    editor.refresh(force=True)
    names = "refreshed .livectx/rules/a.md, .livectx/rules/b.md, .livectx/rules/c.md and 2 more"
    has_said(editor, "nothing changed", "refreshed CLAUDE.md", throttled, names)

    shop.run("off")
    editor.refresh()
    excluded = f"{shop.project} is excluded; let it back in with `livectx on`."
    has_said(editor, "nothing changed", "refreshed CLAUDE.md", throttled, names, excluded)


def test_it_is_quiet_while_the_daemon_is_down_and_reconnects(shop, editor):
    editor.open()
    shows(editor, "down")
    for end in (shop.stop, shop.kill):
        shop.start()
        shows(editor, "no sessions")
        end()
        shows(editor, "down")
    assert editor.messages() == []
    editor.refresh()
    has_said(editor, DOWN)

    shop.start()
    shows(editor, "no sessions")
    shop.write("CLAUDE.md", "- Use spaces.\n")
    has_said(editor, DOWN, "refreshed CLAUDE.md")

    shop.daemon.send_signal(signal.SIGSTOP)
    editor.refresh()
    editor.add_line("CLAUDE.md", "- Typed meanwhile.")
    until(lambda: "Typed meanwhile." in (shop.project / "CLAUDE.md").read_text())
    assert len(editor.messages()) == 2
    shop.daemon.send_signal(signal.SIGCONT)
    has_said(editor, DOWN, "refreshed CLAUDE.md", "refreshed CLAUDE.md")


def test_a_refresh_that_keeps_failing_is_announced_once(shop, editor):
    shop.configure(projects=[{"path": str(shop.project), "output": "out/context.md"}])
    shop.start()
    editor.open()
    shows(editor, "no sessions")
    (shop.project / "out").rename(shop.root / "out")
    in_the_way = shop.write("out", "")
    with shop.events() as events:
        shop.write("CLAUDE.md", "- Use spaces.\n")
        until(lambda: len(events) >= 2)
    shows(editor, "no sessions, 1 problem")
    in_the_way.unlink()
    until(lambda: "livectx: refreshed CLAUDE.md" in editor.messages())
    failure, _ = editor.messages()
    assert failure.startswith("livectx: refresh failed: out/context.md")
