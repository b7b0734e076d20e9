"""The commands `share` and `unshare`, and what `status` and `doctor` say without them."""

from support.waiting import until

HINT = "claude-code works here without GEMINI.md; run `livectx share GEMINI.md`"


def test_the_hint_is_followed_and_the_next_hook_has_the_change(box):
    box.write("GEMINI.md", "Use tabs.")
    box.configure()
    config = box.home / "config.yaml"
    config.write_text(before := config.read_text() + "# Mine.\n")
    session = box.start().session()
    assert HINT in box.run("status").stdout
    assert HINT in box.run("doctor", status=None).stdout
    assert "plain file name" in box.run("share", "docs/*.md", status=1).stderr
    assert "is not shared" in box.run("unshare", "GEMINI.md", status=1).stderr
    assert config.read_text() == before

    box.run("share", "GEMINI.md")
    assert "Use tabs." in session.prompt()
    assert config.read_text() == before + "share:\n  - GEMINI.md\n"
    assert box.run("share").stdout == "GEMINI.md\n"
    assert box.status()["projects"][0]["unshared_files"] == []
    box.run("unshare", "GEMINI.md")
    assert "Now withdrawn: all of GEMINI.md" in session.prompt()


def test_any_name_is_shared_without_the_daemon_and_watched_with_it(box):
    box.write("CONVENTIONS.md", "Use tabs.")
    box.write("x/a.py", "")
    box.configure(share=["CONVENTIONS.md"])
    session = box.session()
    assert "Use tabs." in session.opening
    box.start()
    assert session.touch("x/a.py") == ""
    box.write("x/CONVENTIONS.md", "Use cents.")
    assert "Use cents." in until(session.tool)

    box.write("CONVENTIONS.md", "Use spaces. \U000e0041\U000e0042")
    assert "Use spaces." not in session.prompt()
    assert "review" in session.receipt
