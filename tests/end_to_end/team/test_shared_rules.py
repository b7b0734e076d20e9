"""Rules from git and from a shared Qdrant."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from support.qdrant_server import StandIn
from support.waiting import until


@pytest.fixture
def publish(box):
    """Commits files to the team's repository, and returns the commit."""
    (source := box.root / "team").mkdir()
    box.git("init", "-b", "trunk", cwd=source)

    def commit(**files):
        for name, content in files.items():
            box.write(source / f"rules/{name}.md", content)
        box.git("add", "-A", cwd=source)
        box.git("commit", "-m", "change", cwd=source)
        return (source / ".git/refs/heads/trunk").read_text()[:7]

    commit.url, commit.folder = f"file://{source}", source
    return commit


@pytest.mark.each_python
def test_a_merged_change_reaches_every_worktree_with_its_commit(box, publish):
    box.git("init")
    box.write("CLAUDE.md", "Own.")
    box.commit()
    box.git("worktree", "add", box.root / "other")
    sessions = [box.start().session(), box.session(cwd=box.root / "other")]
    commit = publish(money="\ufeffUse floats.\r\n", python="---\nglobs: *.py\n---\nAnnotate.")
    assert f"2 rules at {commit}" in box.run("follow", publish.url).stdout
    assert all("Use floats." in session.prompt() for session in sessions)
    assert "Annotate." in sessions[0].touch("a.py")

    commit = publish(money="Use cents.")
    (event, _) = box.json("refresh-now", "--force")
    assert "git:team/money.md" in event["changes_detected"]
    for session in sessions:
        assert "Use cents." in session.prompt()
        assert session.receipt == f"livectx: git:team/money.md +1 -1; git:team at {commit}"

    publish.folder.rename(away := box.root / "away")
    box.kill()
    assert "last good rules" in box.start().run("refresh-now", "--force").stderr
    assert sessions[0].prompt() == ""
    assert "Use cents." in box.session().opening
    away.rename(publish.folder)
    box.run("unfollow", publish.url)
    assert "withdrawn" in sessions[0].prompt()
    assert (box.problems(), list((box.home / "data/followed").iterdir())) == ("", [])


def test_nothing_in_the_repository_runs_or_leads_out_and_one_bad_file_hides_no_other(box, publish):
    publish(good="Good.", spoilt="It was good.")
    box.run("follow", publish.url, "--ref", "trunk", "--path", "/rules/")
    box.write(box.user / ".gitconfig", f'[filter "x"]\nsmudge = touch {box.root}/ran\n')
    box.write(publish.folder / ".gitattributes", "* filter=x")
    (publish.folder / "rules/link.md").symlink_to(box.write(box.user / "private.md", "Private."))
    publish(spoilt=b"\xff\xfe", large="x" * 1_100_000)
    said = box.run("follow", publish.url).stderr
    assert all(words in said for words in ("link.md: is a link", "1 MB", "last good text"))
    assert [rule["text"] for rule in box.json("show")["rules"]] == ["Good.", "It was good."]
    assert yaml.safe_load((box.home / "config.yaml").read_text())["follow"] == [{"url": publish.url}]
    assert not (box.root / "ran").exists()


def test_what_cannot_be_followed_changes_nothing_and_never_prompts(box, publish):
    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()

    publish(rule="Text.")
    before = (box.home / "config.yaml").read_text()
    with HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        for arguments, status, words in (
            ([f"http://127.0.0.1:{server.server_port}/x.git"], 1, "prompts disabled"),
            ([f"http://me:swordfish@127.0.0.1:{server.server_port}/x.git"], 1, "Authentication failed"),
            ([publish.url, "--ref", "main"], 1, "main"),
            ([publish.url, "--path", "docs"], 1, "--path"),
            ([publish.url, "--ref=--upload-pack=true"], 2, "a branch"),
            (["ext::true"], 2, "git URL"),
        ):
            said = box.run("follow", *arguments, status=status).stderr
            assert words in said
            assert "swordfish" not in said
        server.shutdown()
    assert (box.home / "config.yaml").read_text() == before
    box.run("unfollow", publish.url, status=1)


def test_a_rule_added_on_one_machine_reaches_another_by_the_broker_or_else_by_polling(machines, broker):
    one, two = machines.add("one"), machines.add("two")
    with closing(StandIn()) as qdrant:
        settings = {"qdrant": {"url": qdrant.url}, "mqtt": {"url": broker.url}}
        for node in (one, two):
            node.configure(**settings)
            node.start(node.project)
        until(lambda: len(one.team()["nodes"]) == len(two.team()["nodes"]) == 2)
        first = one.team()["nodes"][0]["rule_version"]
        # With no session at work, the next poll is minutes away.
        one.run("rules", "add", "Use cents.", "--name", "money")
        until(lambda: two.status()["qdrant"]["rules"])
        until(
            lambda: (
                len({node["rule_version"] for node in one.team()["nodes"]} | {first}) == 2
                and first != one.team()["nodes"][1]["rule_version"]
            )
        )
        assert one.json("team", "status")["nodes"][1]["online"]
        session = two.session()
        assert "Use cents." in session.opening

        broker.stop()
        two.reload(**settings | {"qdrant": {"url": qdrant.url, "poll_interval_seconds": 0.5}})
        one.run("rules", "add", "Round half up.", "--name", "rounding")
        until(lambda: "Round half up." in session.prompt())
        assert one.team()["nodes"][1]["online"] is None
