"""Yours stays yours: in an excluded project nothing is read, sent or recorded."""


def test_nothing_is_read_sent_or_recorded_in_an_excluded_project(box):
    box.write(box.home / "rules/a.md", "A rule.")
    box.write("sub/CLAUDE.md", "Private words.")
    box.run("off")
    box.start()
    session = box.session(cwd=box.project / "sub")
    assert (session.opening, box.status()["projects"], box.status()["sessions"]) == ("", [], [])
    assert "excluded" in box.run("show", status=1).stderr
    stored = b"".join(path.read_bytes() for path in (box.home / "data").glob("state.db*"))
    assert b"shop" not in stored
    box.run("on")
    assert "A rule." in session.prompt()
    box.reload(exclude=["sho*"])
    box.write("sub/CLAUDE.md", "Changed.")
    assert (session.prompt(), box.status()["projects"]) == ("", [])
    assert "`exclude`" in box.run("on", status=1).stderr
