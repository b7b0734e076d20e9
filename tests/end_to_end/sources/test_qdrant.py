"""Rules in Qdrant. With LIVECTX_TEST_QDRANT_URL, the `server` cases run against that server."""

import os
import uuid
from contextlib import closing, contextmanager

import psutil
import pytest
from qdrant_client import QdrantClient, models

from support.forks import Forks
from support.qdrant_server import StandIn, violations
from support.waiting import until


class Store:
    """A user's own script, beside livectx."""

    def __init__(self, box, url):
        self.box, self.url = box, url
        self.collection = f"livectx-test-{uuid.uuid4().hex}"
        self.settings = {"url": url, "collections": [self.collection, "never-made"], "poll_interval_seconds": 0.2}
        box.configure(qdrant=self.settings)

    @contextmanager
    def client(self):
        def opened():
            try:
                if self.url:
                    return QdrantClient(self.url, api_key=self.box.env.get("QDRANT_API_KEY"), check_compatibility=False)
                return QdrantClient(path=str(self.box.home / "data/qdrant"))
            except RuntimeError:
                return None

        with closing(until(opened)) as client:
            yield client

    def put(self, payloads):
        with self.client() as client:
            if not client.collection_exists(self.collection):
                vectors = {"dense": models.VectorParams(size=384, distance=models.Distance.COSINE)}
                client.create_collection(self.collection, vectors_config=vectors)
            points = [models.PointStruct(id=n, vector={}, payload=payload) for n, payload in payloads.items()]
            client.upsert(self.collection, points)


@pytest.fixture(scope="module")
def forks():
    """Importing the client takes over a second."""
    with closing(Forks("qdrant_client")) as forks:
        yield forks


@pytest.fixture
def stand_in():
    server = StandIn()
    yield server
    server.close()
    assert server.violations == []


@pytest.fixture(params=["embedded", "server"])
def store(request, box):
    real = os.environ.get("LIVECTX_TEST_QDRANT_URL") if request.param == "server" else None
    if real and (key := os.environ.get("LIVECTX_TEST_QDRANT_KEY")):
        box.env["QDRANT_API_KEY"] = key
    made = Store(box, real or (request.getfixturevalue("stand_in").url if request.param == "server" else None))
    yield made
    if real:
        with made.client() as client:
            client.delete_collection(made.collection)


@pytest.fixture
def remote(box, stand_in):
    made = Store(box, stand_in.url)
    made.put({1: {"label": "money", "content": "Use cents."}})
    return made


def test_the_stand_ins_check_can_fail(stand_in):
    scroll = stand_in.paths["/collections/{collection_name}/points/scroll"]["post"]
    assert violations(scroll["requestBody"], {"limit": "many"})
    assert violations(scroll["responses"]["200"], {"result": {"points": [{"id": None}]}})


def test_add_list_and_remove_with_and_without_the_daemon(box, store):
    said = box.run("rules", "add", "Use cents.", "--name", "money", "--absolute", "--priority", "73").stdout
    assert (store.url or "embedded") in said
    session = box.start().session()
    assert "[qdrant:money (absolute)]\nUse cents." in session.opening
    assert "Replaced" in box.run("rules", "add", "-", "--name", "money", "--priority", "73", stdin="Use pence.").stdout
    assert "Use pence." in session.prompt()
    assert [(r["name"], r["text"], r["priority"]) for r in box.json("rules", "list")] == [("money", "Use pence.", 73)]
    box.run("rules", "rm", "money")
    assert "withdrawn: all of qdrant:money" in session.prompt()
    assert "no rule named 'money'" in box.run("rules", "rm", "money", status=1).stderr
    assert box.problems() == ""


def test_both_layouts_many_pages_and_project_rules(box, store):
    box.git("init")
    box.git("remote", "add", "origin", "git@github.com:Acme/Shop.git")
    ours = [
        {"name": "a1", "rule": "A1.", "authority": "absolute", "scope": ["python"], "metadata": {"priority": 80}},
        {"name": "a2", "rule": "A2.", "metadata": {"project_id": "github.com/Acme/Shop"}},
        {"name": "a3", "rule": "A3.", "metadata": {"project_id": "github_com_acme_shop"}},
        {"name": "a4", "rule": "A4.", "metadata": {"project_id": str(box.project)}},
        {"label": "b1", "content": "B1.", "scope": "project", "project_id": "c566806a55dc", "priority": 8},
        {"content": "RULE\nlabel:b2\nscope:project:c566806a55dc\n---\nB2."},
        {"label": "b3", "content": "B3.", "tenant_id": "global", "scope": "language", "tags": ["x"]},
    ]
    others = [
        {"name": "x1", "rule": "X.", "metadata": {"project_id": "github.com/Acme/Other"}},
        {"label": "x2", "content": "X.", "tenant_id": "000000000000"},
        {"label": "x3", "content": "X.", "enabled": False},
    ]
    bad = [{"text": "?"}, {"label": "empty", "content": 7}, {"content": "X.", "priority": "high"}]
    many = [{"label": f"n{n}", "content": f"N{n}."} for n in range(600)]
    store.put(dict(enumerate([*bad, *ours, *others, *many])))
    report = box.json("show")
    rules = {rule["name"]: rule for rule in report["rules"]}
    assert set(rules) == {"a1", "a2", "a3", "a4", "b1", "b2", "b3", *(f"n{n}" for n in range(600))}
    assert (rules["a1"]["authority"], rules["a1"]["priority"], rules["b1"]["priority"]) == ("absolute", 80, 80)
    assert rules["b2"]["text"] == "B2."
    assert [problem.split(": ")[0] for problem in report["problems"]] == [
        f"qdrant:{store.collection}/{n}" for n in (0, 1, 2)
    ]


def test_another_programs_write_is_noticed(box, store):
    session = box.start(box.project).session()
    with box.events() as events:
        store.put({1: {"label": "money", "content": "Use cents.", "globs": ["*.py"]}})
        until(lambda: events)
    assert (events[0]["triggers"], events[0]["changes_detected"]) == (["on_rule_update"], ["qdrant:money"])
    assert session.prompt() == ""
    assert "Use cents." in session.touch("a.py")


@pytest.mark.new_interpreters
def test_the_daemon_never_loads_the_client_for_the_embedded_store(box):
    Store(box, None).put({1: {"label": "money", "content": "Use cents."}})
    box.start()
    until(lambda: box.status()["qdrant"]["rules"] == 1)
    assert not any("numpy" in mapped.path for mapped in psutil.Process(box.daemon.pid).memory_maps())


@pytest.mark.each_python
def test_a_project_rule_follows_the_configured_id_and_is_exported(box):
    box.configure(projects=[{"path": str(box.project), "id": "mine"}])
    box.run("rules", "add", "Use cents.", "--name", "../money", "--project", ".", "--glob", "*.{py,pyi}")
    (box.root / "other").mkdir()
    assert box.json("show", "--project", box.root / "other")["rules"] == []
    box.run("rules", "export", box.root / "other/.livectx/rules")
    (rule,) = box.json("show", "--project", box.root / "other")["rules"]
    assert (rule["origin"], rule["name"], rule["globs"]) == (".livectx/rules/mine/money.md", "../money", ["*.{py,pyi}"])


def test_a_failed_read_keeps_the_last_good_rules_across_a_restart(box, stand_in, remote):
    def keeps_the_rules():
        until(lambda: box.status()["qdrant"]["state"] == "unreachable")
        assert stand_in.url in box.problems()
        assert session.prompt() == ""
        assert box.status()["projects"][0]["rules"] == 299

    remote.put({n: {"label": f"n{n}", "content": "Other."} for n in range(2, 300)})
    session = box.start().session()
    session.drain()
    for failure in [(500, b'{"status": {"error": "down"}}'), (429, b"{}"), (200, b"<html>"), (200, b"{}")]:
        stand_in.interfere = lambda action, body, failure=failure: failure if body and body.get("offset") else None
        keeps_the_rules()
        box.kill()
        box.start()
        keeps_the_rules()
        stand_in.interfere = lambda action, body: None
        until(lambda: box.status()["qdrant"]["state"] == "ok")


def test_a_rate_limit_is_named(box, stand_in, remote, monkeypatch):
    def limited(handler, status):
        handler.send_response_only(429)
        handler.send_header("Retry-After", "1")

    monkeypatch.setattr(stand_in.RequestHandlerClass, "send_response", limited)
    assert "it answered HTTP 429" in box.run("rules", "list", status=1).stderr


def test_a_collection_that_vanishes_keeps_its_rules(box, stand_in, remote):
    session = box.start().session()
    stand_in.collections.clear()
    until(lambda: "the collection is gone" in box.problems())
    assert session.prompt() == ""


def test_an_update_by_delete_and_insert_is_one_edit(box, stand_in, remote):
    box.start(box.project)
    until(lambda: box.status()["qdrant"]["rules"] == 1 and not box.status()["stats"]["pending_changes"])
    points = stand_in.collections[remote.collection]
    steps = [points.clear, lambda: points.update({2: {"label": "money", "content": "Use pence."}})]
    with box.events() as events:
        stand_in.interfere = lambda action, body: steps.pop(0)() if steps and action == "/points/scroll" else None
        until(lambda: events)
    assert events[0]["tokens_used"] == box.status()["projects"][0]["tokens"] > 0
    assert box.json("show")["rules"][0]["text"] == "Use pence."


def test_a_capped_page_size_and_a_key_that_stays_secret(box, stand_in, remote):
    stand_in.key, stand_in.largest_page = "right-key", 20
    key_file = box.write(box.home / "key", "wrong-key\n")
    box.configure(qdrant=remote.settings | {"api_key_file": "key"})
    box.start()
    until(lambda: "refused the API key" in box.problems())
    said = box.run("rules", "list", status=1).stderr
    assert "wrong-key" not in said + str(box.status()) + (box.home / "data/logs/livectx.log").read_text()
    key_file.write_text("\ufeffright-key\r\n")
    until(lambda: box.status()["qdrant"]["rules"] == 1)
