"""An exclusion holds at once, in every process, and for every way to a project's notes."""

import json
from contextlib import closing

import httpx
import pytest

from livectx.core.settings.config import Config
from livectx.core.settings.loading import with_refused_limits
from livectx.memory.database import Memory
from livectx.plumbing.home import Home
from support.tools import ToolError, Tools
from support.waiting import until

REMOTE = "https://example.com/acme/secret.git"


def repository(box, name, **remotes):
    (folder := box.root / name).mkdir()
    box.git("init", cwd=folder)
    for remote, url in remotes.items():
        box.git("remote", "add", remote, url, cwd=folder)
    return folder


def dashboard(box):
    address, _, token = box.start().dashboard().partition("#")
    headers = {"Authorization": f"Bearer {token.rpartition('=')[2]}"}
    return httpx.Client(base_url=address, headers=headers, trust_env=False)


def test_a_running_server_follows_every_kind_of_exclusion(box, tools):
    tools.note(text="Use cents.")
    for exclude, let_in in (
        (lambda: box.configure(exclude=[str(box.project)]), box.configure),
        (lambda: box.configure(exclude=[str(box.project)], recipts=False), box.configure),
        (lambda: box.run("off"), lambda: box.run("on")),
    ):
        exclude()
        for call in (lambda: tools.note(text="Never stored."), tools.whereami, lambda: tools.rows("SELECT 1")):
            with pytest.raises(ToolError, match="livectx is off"):
                call()
        let_in()
        assert tools.found("cents stored") == ["Use cents."]


def test_no_way_leads_to_the_notes_of_an_excluded_project(box):
    secret = repository(box, "secret", origin=REMOTE)
    fork = repository(box, "fork", origin="https://example.com/me/fork.git", upstream=REMOTE)
    theirs, tools = Tools(box, cwd=secret), Tools(box, cwd=fork)
    started = theirs.start_thread(name="Zebra work")
    thread, project = started["thread_id"], started["project_id"]
    theirs.log(thread, "Zebra decision.", "decision")
    theirs.set_context(key="db", value={"host": "zebra"}, pinned=True)
    tools.note(text="Our own decision.")
    page = dashboard(box)

    def copied_by_sql():
        tools.write(sql="REPLACE INTO infra_events (id, data) SELECT 1, group_concat(content) FROM timeline_thoughts")
        return tools.rows("SELECT data FROM infra_events")

    ways = {
        "all projects": lambda: tools.search(query="zebra", project="*"),
        "name": lambda: tools.search(query="zebra", project="secret"),
        "project id": lambda: tools.search(query="zebra", project=str(project)),
        "thread id": lambda: tools.search(query="zebra", thread_id=thread),
        "threads": lambda: tools.list_threads(project_id=project),
        "key": lambda: tools.get_context(key="db"),
        "entries": tools.get_context,
        "whereami": tools.whereami,
        "thoughts by SQL": lambda: tools.rows("SELECT * FROM main.timeline_thoughts"),
        "entries by SQL": lambda: tools.rows("SELECT * FROM timeline_context"),
        "threads by SQL": lambda: tools.rows("SELECT * FROM timeline_threads"),
        "copied by SQL": copied_by_sql,
        "recall": lambda: box.run("recall", "zebra", "--project", "*").stdout,
        "session": lambda: box.session(cwd=fork).opening,
        "page": lambda: page.get("/page/memory").text,
        "page's search": lambda: page.get("/page/search", params={"q": "zebra", "project": project}).text,
        "page's thread": lambda: page.get("/page/thread", params={"thread": thread}).text,
    }

    def finds(way):
        try:
            return "zebra" in json.dumps(way()).lower()
        except ToolError:
            return False

    assert [name for name, way in ways.items() if not finds(way)] == []
    box.reload(exclude=[str(secret)])
    assert [name for name, way in ways.items() if finds(way)] == []
    assert tools.found("decision", project="*") == ["Our own decision."]
    for write in (
        lambda: tools.log(thread, "More."),
        lambda: tools.thread(project="secret"),
        lambda: tools.write(sql="REPLACE INTO timeline_context (key, value) VALUES ('db', '{}')"),
    ):
        with pytest.raises(ToolError):
            write()
    assert tools.write(sql="DELETE FROM timeline_thoughts")["changes"] == 1
    box.reload()
    assert [name for name, way in ways.items() if not finds(way)] == []
    assert box.json("memory", "check")["faults"] == []
    page.close()


def test_a_conflict_that_was_just_resolved_is_hidden_with_its_project(box, tools):
    tools.set_context(key="db", value={"host": "zebra"})
    with closing(Memory(elsewhere := box.root / "elsewhere.db")) as memory, memory.writing() as writer:
        writer.put("timeline_context", {"key": "db", "value": "{}"})
    box.run("memory", "import", elsewhere)
    with closing(dashboard(box)) as page:
        times = [value["time"] for value in page.get("/page/memory").json()["conflicts"][0]["values"]]
        page.post("/page/resolve", json={"key": "db", "keep": 1, "times": times}).raise_for_status()
        assert "zebra" in page.get("/page/memory").text
        box.run("off")
        assert "zebra" not in page.get("/page/memory").text


def test_off_names_the_worktrees_that_stay_on(box):
    box.git("init")
    box.write("CLAUDE.md", "Use tabs.")
    box.commit()
    box.git("worktree", "add", "-b", "inside", "inside")
    box.git("worktree", "add", "-b", "beside", beside := box.root / "beside")
    assert box.run("off").stdout.endswith(f"still on in other worktrees, which share the notes: {beside}.\n")
    assert "still on" not in box.run("off", beside).stdout


def test_a_project_is_hidden_also_when_another_clone_wrote_its_first_note(box, tools):
    first, second = (repository(box, name, origin=REMOTE) for name in ("first", "second"))
    for clone in (first, second):
        box.run("memory", "add", f"Zebra in {clone.name}.", cwd=clone)
    box.run("off", second)
    assert tools.found("zebra", project="*") == []
    assert "Zebra in first." in box.run("recall", "zebra", cwd=first).stdout


@pytest.mark.parametrize("remotes", [{}, {"origin": REMOTE}])
@pytest.mark.parametrize("sign", ["off", "tool", "command", "session", "session without the daemon"])
def test_a_project_that_was_moved_into_an_excluded_folder_is_hidden_once_it_is_seen_there(box, tools, sign, remotes):
    box.run("memory", "add", "Zebra.", cwd=(secret := repository(box, "secret", **remotes)))
    (clients := box.root / "clients").mkdir()
    box.configure(exclude=[f"{clients}/*"])
    if sign == "session":
        box.start()
    assert tools.found("zebra", project="*") == ["Zebra."]
    moved = secret.rename(clients / "renamed")
    if sign == "off":
        box.run("off", moved)
    elif sign == "tool":
        with pytest.raises(ToolError, match="livectx is off"):
            Tools(box, cwd=moved).whereami()
    elif sign == "command":
        box.run("memory", "list", cwd=moved, status=1)
    else:
        assert box.session(cwd=moved).opening == ""
    until(lambda: tools.found("zebra", project="*") == [])
    # Only the user's own `off` may name the folder.
    assert any("renamed" in path.read_text() for path in box.home.glob("data/project-ids/*")) == (sign == "off")
    box.run("memory", "list", cwd=moved.rename(box.root / "back"))
    assert tools.found("zebra", project="*") == ["Zebra."]


def test_a_clone_that_was_moved_and_used_is_excluded_by_its_new_path(box, tools):
    box.git("commit", "--allow-empty", "-m", "first", cwd=(source := repository(box, "source")))
    box.git("clone", source, clone := box.root / "secret")
    box.run("memory", "add", "Zebra.", cwd=clone)
    box.run("memory", "list", cwd=(moved := clone.rename(box.root / "moved")))
    box.configure(exclude=[str(moved)])
    assert tools.found("zebra", project="*") == []


def test_a_repository_is_turned_off_under_a_refused_configuration(box):
    box.configure(bogus=1)
    box.run("off", secret := repository(box, "secret"))
    assert Home(box.home).folders_off() == {str(secret)}


def test_a_repository_that_was_always_excluded_gets_no_record(box):
    box.run("off", secret := repository(box, "secret"))
    box.run("memory", "list", cwd=secret, status=1)
    box.session(cwd=secret)
    assert not (box.home / "data/project-ids").exists()


@pytest.mark.parametrize(
    "text",
    [
        "exclude: [/srv/a, '/srv/{b,c}']\nrecipts: false",
        "budget: {tokens\nexclude:\n- /srv/a  # theirs\n- /srv/{b,c}\nnode: desk",
        "exclude: /srv/a\nexclude: /srv/{b,c}",
        "\ufeffExcludes:\r\n  - /srv/a\r\n  - /srv/{b,c}\r\n",
        "node: desk\n  exlude: [/srv/a,\n    '/srv/{b,c}']",
        "exclude\n  - /srv/a\n  - /srv/{b,c}",
        "exclude:\n\t- /srv/a\nexclude: ['/srv/{b,c}']",
        "exclude: [\"/srv/a\"\nexclude: ['/srv/{b,c}']\n# exclude: [/srv/d]",
    ],
)
def test_what_a_wrong_file_excludes_is_read(tmp_path, text):
    (tmp_path / "config.yaml").write_bytes(text.encode())
    assert with_refused_limits(Config(), Home(tmp_path)).exclude == ("/srv/a", "/srv/{b,c}")


def test_an_exclude_beside_a_typo_holds_and_each_session_is_told_once(box):
    secret = repository(box, "secret")
    rule = box.write(secret / ".livectx/rules/a.md", "First.")
    box.start()
    inside, others = box.session(cwd=secret), [box.session(), box.session()]
    box.configure(exclude=[str(secret)], recipts=False)
    until(lambda: "recipts" in box.problems())
    rule.write_text("Second.")
    assert inside.prompt() == ""
    assert inside.receipt is None
    for session in others:
        session.prompt()
        assert "the configuration is refused" in session.receipt
        assert "`recipts` is not a known key" in session.receipt
        session.prompt()
        assert session.receipt is None
    box.stop()
    box.run("start", status=2)
    assert box.hook(inside.payload("SessionStart")) == {}
    assert "the configuration is refused" in box.hook(others[0].payload("SessionStart"))["systemMessage"]
