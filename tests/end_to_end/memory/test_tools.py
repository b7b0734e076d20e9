"""The MCP tools."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from mcp import Client, StdioServerParameters

from livectx.memory import model
from support import needs
from support.sandbox import BIN
from support.tools import ToolError, Tools
from support.waiting import until

KEY = "ghp_" + "a1B2" * 9


@pytest.mark.each_python
async def test_the_official_client_sees_every_tool_and_prompt(box):
    server = StdioServerParameters(command=str(BIN / "livectx"), args=["mcp"], env=box.env, cwd=box.project)
    async with Client(server) as client:
        required = {t.name: t.input_schema.get("required", []) for t in (await client.list_tools()).tools}
        assert len(required) == 17
        named = {name for names in required.values() for name in names}
        assert named == {"name", "thread_id", "content", "query", "sql", "key", "value", "text"}
        assert {prompt.name for prompt in (await client.list_prompts()).prompts} == {
            "recall",
            "handoff",
            "check-memory",
            "guard",
        }
        assert "the cache" in (await client.get_prompt("recall", {"question": "the cache"})).messages[0].content.text
        thread = (await client.call_tool("memory_start_thread", {"name": "a"})).structured_content["thread_id"]
        assert not (await client.call_tool("memory_log_thought", {"thread_id": thread, "content": "b"})).is_error
        assert (await client.call_tool("memory_log_thought", {"thread_id": 1, "content": "b"})).is_error


def test_thoughts_chain_and_a_handoff_moves_the_thread_on(tools):
    thread = tools.thread()
    first, second = tools.log(thread, "One."), tools.log(thread, "Two.", "decision")
    tangent = tools.thread("Aside", parent_thought_id=first)
    handoff = tools.handoff(thread_id=thread, done=["Cart"], next_steps=["Tax", "Ship"], update_status="paused")
    assert (handoff["status"], handoff["classification"], handoff["warning"]) == ("paused", "public", None)
    chain = tools.rows("SELECT id, parent_thought_id AS parent, author FROM timeline_thoughts")
    assert {row["id"]: row["parent"] for row in chain} == {first: None, second: first, handoff["thought_id"]: second}
    assert all(2**20 < row["id"] < 2**53 and row["author"] == "tester" for row in chain)
    (listed,) = tools.list_threads(status="paused")["threads"]
    assert (listed["thought_count"], listed["tangent_count"], listed["current_thought_id"]) == (
        3,
        1,
        handoff["thought_id"],
    )
    open_threads = {found["id"]: found["latest_thought"] for found in tools.whereami()["active_threads"]}
    assert open_threads == {thread: "Done: Cart\nNext steps: Tax; Ship", tangent: None}
    with pytest.raises(ToolError, match="memory_start_thread"):
        tools.log(1, "Lost.")
    with pytest.raises(ToolError, match="256 KB"):
        tools.log(thread, "x" * 300_000)


def test_context_entries(box, tools):
    tools.set_context(key="db", value={"port": 5432}, pinned=True, label="Database")
    assert tools.set_context(key="db", value={"port": 5433})["classification"] == "internal"
    entry = tools.get_context(key="db")
    assert (entry["value"], entry["pinned"], entry["label"]) == ({"port": 5433}, True, "Database")
    old = "INSERT INTO timeline_context (key, category, expires_at, updated_at) VALUES (?, ?, ?, '2020-01-01')"
    for row in (["old", "fact", None], ["awaited", "waiting", None], ["expired", "waiting", "2020-01-02"]):
        tools.write(sql=old, params=row)
    assert [entry["key"] for entry in tools.whereami()["pinned_context"]] == ["db", "awaited"]
    assert [tools.get_context(**more)["count"] for more in ({}, {"since_days": 9999}, {"category": "pr"})] == [1, 3, 0]


@pytest.mark.parametrize(("value", "classification"), [("5432", "internal"), ("ghp_" + "a1B2" * 9, "local")])
def test_a_project_keeps_its_entry_when_another_takes_the_key(box, tools, value, classification):
    def pinned(caller):
        return [(one["value"], one["label"]) for one in caller.get_context(pinned_only=True)["entries"]]

    (box.root / "other").mkdir()
    other = Tools(box, box.root / "other")
    tools.set_context(key="db", value={"a": value}, pinned=True, label="Ours")
    taken = other.set_context(key="db", value={"b": 1})
    assert "another project's" in taken["warning"]
    assert (taken["classification"], "looks like" in taken["warning"]) == ("internal", False)
    assert tools.get_context(key="db")["value"] == {"b": 1}
    assert pinned(tools) == [({"a": value}, "Ours")]
    assert other.whereami()["pinned_context"][0]["pinned"] is False

    assert tools.set_context(key="db", value={"a": 2})["classification"] == classification
    assert pinned(tools) == [({"a": 2}, "Ours")]
    assert [one["value"] for one in other.whereami()["pinned_context"]] == [{"b": 1}]
    assert box.run("memory", "check").returncode == 0


def test_a_project_follows_its_repository_and_not_its_name(box, tools):
    clones = {box.project: "git@example.com:acme/shop.git", box.root / "clone": "https://example.com/Acme/shop"}
    for folder, remote in (clones | {box.root / "x/shop": "git@example.com:rival/shop.git"}).items():
        folder.mkdir(parents=True, exist_ok=True)
        box.git("init", cwd=folder)
        box.git("remote", "add", "origin", remote, cwd=folder)
    tools.log(tools.thread(), "Our margins.")
    assert Tools(box, box.root / "clone").found("margins") == ["Our margins."]
    rival = Tools(box, box.root / "x/shop")
    rival.thread("Theirs")
    assert rival.found("margins") == rival.found("margins", project="shop") == []
    assert [thread["name"] for thread in rival.whereami()["active_threads"]] == ["Theirs"]
    assert rival.found("margins", project="*") == ["Our margins."]


def test_any_plain_question_finds_its_note(tools):
    questions = {
        "Why were we caching prices?": "We cached the price list.",
        'foo-bar "AND" (NOT) NEAR* ^col: \0': "Use foo-bar here.",
        "CAFE": "Ein Café öffnen.",
        "数据库用什么？": "我们的数据库是甲。",
        "Где ключ?": "Ключ в сейфе.",
        "डेटाबेस": "यह डेटाबेस है।",
        "to be": "To be or not.",
    }
    thread = tools.thread()
    for note in questions.values():
        tools.log(thread, note)
    assert {question: tools.found(question)[0] for question in questions} == questions
    assert tools.found("") == tools.found("?!") == tools.found("zebra") == []


def test_filters_and_context_in_search(box, tools):
    here, there = tools.thread(), tools.thread(project="blog")
    tools.log(here, "Deploy one.", metadata={"tags": ["Ops", "ci"]})
    tools.log(there, "Deploy two.")
    old = "INSERT INTO timeline_thoughts (thread_id, content, created_at) VALUES (?, ?, ?)"
    tools.write(sql=old, params=[here, "Deploy old.", "2020-05-05 23:59:59"])
    tools.set_context(key="how", value={"steps": ["deploying by hand"]})
    assert tools.found("deploy", tags=["ops", "ci"]) == ["Deploy one."]
    assert tools.found("deploy", project="blog") == tools.found("deploy", thread_id=there) == ["Deploy two."]
    assert tools.found("deploy", since="2020-05-05", until="2020-05-05") == ["Deploy old."]
    assert [entry["key"] for entry in tools.search(query="deploy")["context"]["results"]] == ["how"]
    assert "Deploy two." in box.run("recall", "how do we deploy?", "--project", "blog").stdout
    with pytest.raises(ToolError, match="ISO date"):
        tools.found("deploy", since="yesterday")


def test_among_many_notes_a_common_word_neither_hides_a_rare_one_nor_finds_nothing(box, tools):
    thread, small = tools.thread(), tools.thread()
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000)"
    tools.log(small, "A common note, long ago.")
    tools.write(
        sql=f"{many} INSERT INTO timeline_thoughts (thread_id, content) SELECT {thread}, 'common note ' || i FROM n"
    )
    tools.log(thread, "A common zebra.")
    assert tools.found("common zebra note")[0] == "A common zebra."
    assert len(tools.found("common")) == 20
    assert tools.found("common", thread_id=small) == ["A common note, long ago."]


def test_with_the_extra_a_note_is_found_that_shares_no_word(box):
    if not model.is_available() or not os.environ.get("LIVECTX_TEST_DOWNLOADS"):
        needs.lacking("it needs the `semantic` extra, and LIVECTX_TEST_DOWNLOADS=1 to fetch its model")
    box.configure(memory={})
    box.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "REQUESTS_"))}
    box.run("memory", "add", "The compiler emits a warning.")
    assert "Downloading Xenova/all-MiniLM-L6-v2" in box.run("recall", "compiler").stderr
    tools = Tools(box)
    thread = tools.thread()
    wanted = "Filler about invoices. " * 40 + "\n" * 400 + "My puppy chewed through the sofa."
    for note in (wanted, "Quarterly taxes are due in April."):
        tools.log(thread, note)
    until(lambda: tools.stats()["embeddings"] == {"state": "ready", "pending": 0}, 120)
    assert tools.found("dog damaged furniture") == [wanted]
    again = box.run("recall", "dog damaged furniture", "--json")
    assert json.loads(again.stdout)["thoughts"]["results"][0]["content"] == wanted
    assert "Downloading" not in again.stderr


def test_a_credential_anywhere_makes_a_row_local_for_good(box, tools):
    thread = tools.thread()
    results = [
        tools.log_thought(thread_id=thread, content="Fine.", metadata={"deep": [f"line\n{KEY}"]}),
        tools.set_context(key="db", value={"password": "hunter2024"}),
        tools.write(sql="INSERT INTO infra_events (data) VALUES ('gh' || ?)", params=[KEY[2:]]),
    ]
    assert all(result["classification"] == "local" and KEY not in result["warning"] for result in results)
    assert tools.write(sql="UPDATE infra_events SET data = 'clean'")["classification"] == "local"
    with closing(sqlite3.connect(box.home / "data/memory.db")) as database:
        assert "ghp_" not in str(database.execute("SELECT * FROM _lx_versions").fetchall())


def test_user_tables_and_classes(tools):
    made = tools.write(
        sql="CREATE TABLE shop_items (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT DEFAULT 'x', b BLOB)"
    )
    assert made["classification"] == "internal"
    tools.write(sql="CREATE INDEX by_name ON shop_items (name)")
    added = tools.write(sql="INSERT INTO shop_items (b) VALUES (x'00ff')", classification="local")
    assert (added["changes"], added["classification"], added["last_id"] > 2**20) == (1, "local", True)
    assert tools.rows("SELECT * FROM shop_items") == [{"id": added["last_id"], "name": "x", "b": {"$blob": "AP8="}}]
    assert [table["name"] for table in tools.schema(domain="shop")["tables"]] == ["shop_items"]
    assert [column["name"] for column in tools.schema(table="shop_items")["columns"]] == ["id", "name", "b"]
    assert tools.write(sql="CREATE TABLE IF NOT EXISTS shop_items (id INT PRIMARY KEY)")["changes"] == 0
    assert tools.stats()["row_counts"]["shop_items"] == 1
    with pytest.raises(ToolError, match="only narrow"):
        tools.write(sql="INSERT INTO shop_items (name) VALUES ('y')", classification="public")


def test_network_lookup(tools):
    tools.write(
        sql="INSERT INTO network_clients (hostname, ip_address, mac_address) VALUES ('NAS', '10.0.0.7', 'AA:BB:CC:01')"
    )
    queries = ("nas", "0.0.7", "bb:cc", "aa-bb", "%", "printer")
    assert [tools.network_lookup(query=query)["count"] for query in queries] == [1, 1, 1, 1, 0, 0]


def test_rules_and_refresh_and_an_excluded_project(box, tools):
    box.write("CLAUDE.md", "Use tabs.")
    assert tools.call("rules_current")["rules"][0]["text"] == "Use tabs."
    with pytest.raises(ToolError, match="livectx start"):
        tools.call("refresh_now")
    box.start()
    assert tools.call("refresh_now").items() >= {"success": True, "classification": None, "warning": None}.items()
    box.run("off")
    with pytest.raises(ToolError, match="livectx on"):
        tools.thread()


def test_credentials_are_recognised_whatever_is_around_them(tools):
    texts = [
        f"令牌是{KEY}",
        f'got {{"out":"x\\n{KEY}"}}',
        f"_{KEY}_",
        f'{{"a": "{KEY}", "a": 1}}',
        "password=Tr0ub4dor$3x",
        "The password for the staging database is Tr0ub4dor&3. Ask Ops for a new one.",
    ]
    texts += ["-----BEGIN PGP PRIVATE KEY BLOCK-----", "SECRET_KEY=a8f3a8f3a8f3a8f3b2", "redis://:s3cretpw99@db"]
    thread = tools.thread()
    classes = [tools.log_thought(thread_id=thread, content=text)["classification"] for text in texts]
    assert classes == ["local"] * len(texts)
    assert tools.log_thought(thread_id=thread, content="The password: $DB_PASSWORD1")["classification"] == "public"


def test_a_row_keeps_its_class_under_a_new_key_and_loses_its_label_to_a_new_project(box, tools):
    tools.write(sql="INSERT INTO timeline_context (key) VALUES ('a')", classification="local")
    tools.write(sql="UPDATE timeline_context SET key = 'b'")
    assert "never widens" in tools.write(sql="UPDATE timeline_context SET label = 'x'")["warning"]
    tools.set_context(key="db", value={}, label="Ours", pinned=True)
    (box.root / "other").mkdir()
    Tools(box, box.root / "other").set_context(key="db", value={})
    assert tools.rows("SELECT label, pinned FROM timeline_context WHERE key = 'db'") == [{"label": None, "pinned": 0}]


def test_honest_sql_works_and_odd_values_break_nothing(tools):
    tools.write(sql="CREATE TABLE b (id INTEGER PRIMARY KEY, a)")
    assert tools.write(sql="INSERT INTO b VALUES (NULL, 'x')")["last_id"] > 2**20
    assert tools.rows("SELECT name FROM pragma_table_info('b')") == [{"name": "id"}, {"name": "a"}]
    assert tools.rows("SELECT 1 AS id, 2 AS id") == [{"id": 1, "id:2": 2}]
    tools.write(sql="INSERT INTO timeline_thoughts (content) VALUES (CAST('zebra ' || x'ff' AS BLOB))")
    assert len(tools.found("b")) == 1
    for statement in ("CREATE TABLE json_each (id INT PRIMARY KEY)", "INSERT INTO b VALUES (1.5, 'x')"):
        with pytest.raises(ToolError, match="must"):
            tools.write(sql=statement)
