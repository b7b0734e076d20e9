"""One child of the daemon runs every session's tools, and each session's `livectx mcp` only relays."""

import json
import shutil
import signal
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import pytest

from livectx.mcp.server import CATALOG
from livectx.memory.database import Memory
from support.catalog import catalog
from support.tools import ToolError, Tools
from support.waiting import until

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def hosts(box):
    return [child for child in psutil.Process(box.daemon.pid).children() if "livectx.mcp.host" in child.cmdline()]


def has_open(pid, name):
    return any(file.path.endswith(name) for file in psutil.Process(pid).open_files())


def only_relays(tools):
    return not has_open(tools.process.pid, "memory.db")


@contextmanager
def write_under_way(box, tools):
    """The host has begun a note, and waits for the write lock."""
    tools.note(text="First.")
    (host,) = hosts(box)
    with closing(Memory(box.home / "data/memory.db")) as memory, memory.write_lock():
        tools.begin("memory_note", text="Second.")
        until(lambda: has_open(host.pid, "memory.lock"))
        yield host


def notes(tools):
    return sorted(row["content"] for row in tools.rows("SELECT content FROM timeline_thoughts"))


def test_the_server_gives_the_installed_version(box):
    assert Tools(box).greeting["serverInfo"]["version"] == box.run("--version").stdout.split()[1]


def test_the_catalog_describes_the_tools_as_they_are():
    assert Path(CATALOG).read_text() == catalog(), "run `make docs`"


def test_sessions_share_one_host_and_keep_their_own_project_client_and_tools(box):
    (other := box.root / "other").mkdir()
    box.start()
    here = Tools(box, name="claude-code")
    there = Tools(box, name="codex-mcp-client", options=("--tools", "core", "--project", other))
    assert [len(one.request("tools/list")["tools"]) for one in (here, there)] == [17, 5]
    assert hosts(box) == []
    here.note(text="Ours.")
    there.note(text="Theirs.")
    written = here.rows(
        """SELECT content, author, p.name FROM timeline_thoughts JOIN timeline_threads t ON t.id = thread_id
        JOIN timeline_projects p ON p.id = project_id ORDER BY content"""
    )
    assert [tuple(row.values()) for row in written] == [("Ours.", "claude-code", "shop"), ("Theirs.", "codex", "other")]
    with pytest.raises(ToolError, match="no such tool"):
        there.stats()
    assert len(hosts(box)) == 1
    assert only_relays(here)
    assert only_relays(there)
    assert (box.home / "mcp.sock").stat().st_mode & 0o777 == 0o600

    box.run("off", other)
    with pytest.raises(ToolError, match="is off in"):
        there.whereami()
    assert notes(here) == ["Ours."]
    assert here.found("theirs", project="*") == []
    box.run("memory", "forget", here.note(text="The zebra crossing.")["thought_id"])
    assert here.found("zebra") == []
    assert [path for path in box.home.rglob("*") if path.is_file() and b"zebra" in path.read_bytes()] == []


def test_a_session_with_another_home_folder_runs_its_own_tools(box):
    box.configure(exclude=["~/shop"])
    box.start()
    box.env |= {"HOME": str(box.root), "LIVECTX_HOME": str(box.home)}
    with pytest.raises(ToolError, match="is off in"):
        Tools(box).whereami()


def test_a_home_with_a_long_path_is_relayed_to(box):
    home = box.root / ("long" * 30)
    box.write(home / "config.yaml", "memory: {semantic: false}")
    box.env["LIVECTX_HOME"] = str(home)
    box.spawn("run", "--quiet")
    until((home / "mcp.sock").exists)
    tools = Tools(box)
    tools.note(text="Far away.")
    assert only_relays(tools)


def test_a_slow_call_holds_up_no_other_call_and_no_hook(box):
    box.write(".livectx/rules/a.md", "A rule.")
    box.start()
    slow, other = Tools(box), Tools(box)
    other.note(text="Already here.")
    slow.begin("memory_query", sql=ENDLESS)
    other.note(text="Meanwhile.")
    assert "A rule." in box.session().opening
    # The slow call's answer would come first, had anything waited for it.
    assert slow.found("meanwhile") == ["Meanwhile."]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_write_is_finished_once_when_the_daemon_ends_and_the_next_daemon_serves(box, tools, how):
    box.start()
    with write_under_way(box, tools) as host:
        box.daemon.send_signal(how)
        box.daemon.wait()
    assert tools.finish()["thought_id"]
    until(lambda: not host.is_running() or host.status() == psutil.STATUS_ZOMBIE)
    box.start()
    assert notes(tools) == ["First.", "Second."]
    assert only_relays(tools)


def test_a_write_is_not_repeated_when_the_host_is_killed(box, tools):
    box.start()
    with write_under_way(box, tools) as host:
        host.kill()
        with pytest.raises(ToolError, match="Check whether this was stored"):
            tools.finish()
    assert notes(tools) == ["First."]
    assert only_relays(tools)


def test_a_read_is_made_again_when_the_host_is_killed(box, tools):
    box.write("CLAUDE.md", "Use tabs.")
    box.start()
    tools.note(text="First.")
    (host,) = hosts(box)
    box.daemon.send_signal(signal.SIGSTOP)
    tools.begin("rules_current")
    # This tool asks the daemon, so the host now has that connection, the relay's and its listener.
    until(lambda: len(host.net_connections("unix")) >= 4)
    host.kill()
    box.kill()
    assert [rule["text"] for rule in tools.finish()["rules"]] == ["Use tabs."]


def test_without_a_daemon_tools_work_and_start_none(box, tools):
    tools.note(text="Alone.")
    assert psutil.Process(tools.process.pid).children() == []
    box.run("status", status=3)
    box.start()
    assert tools.found("alone") == ["Alone."]
    assert len(hosts(box)) == 1
    (host,) = hosts(box)
    box.kill()
    until(lambda: not host.is_running() or host.status() == psutil.STATUS_ZOMBIE)
    assert tools.found("alone") == ["Alone."]


def test_wrong_messages_are_answered_and_a_cancelled_call_is_not(box, tools):
    wrong = {
        b"{": -32700,
        b"[" * 100_000: -32700,
        b"[]": -32600,
        b'{"id": {}, "method": "ping"}': -32600,
        b'{"id": 7, "method": "logging/setLevel"}': -32601,
        b'{"id": 7, "method": "prompts/get", "params": {"name": []}}': -32602,
        b'{"id": 7, "method": "tools/call", "params": {"name": "memory_note", "arguments": [1]}}': -32602,
        b'{"id": 7, "method": "ping", "params": {"_meta": {"io.modelcontextprotocol/protocolVersion": "1"}}}': -32022,
    }
    for line, code in wrong.items():
        tools.process.stdin.write(line + b"\n")
        tools.process.stdin.flush()
        assert tools.receive()["error"]["code"] == code, line[:80]
    tools.handoff(done=json.dumps(["A list, written as text."]))
    with closing(Memory(box.home / "data/memory.db")) as memory, memory.write_lock():
        number = tools.begin("memory_note", text="Never mind.")
        tools.send({"method": "notifications/cancelled", "params": {"requestId": number}})
        assert tools.request("ping") == {}
    assert tools.process.communicate()[0] == b""


def test_an_open_session_gets_the_new_tools_after_an_upgrade(box):
    package = box.root / "site/livectx"
    shutil.copytree(Path(CATALOG).parent.parent, package)
    box.env["PYTHONPATH"] = str(package.parent)
    tools = Tools(box.start())
    tools.note(text="Before.")
    source = package / "mcp/tools.py"
    source.write_text(source.read_text().replace("Proposed. It is", "Upgraded. It is"))
    (package / "__init__.py").touch()
    until(lambda: (box.home / "data/logs/livectx.log").read_text().count("livectx is running") == 2, 60)
    until((box.home / "mcp.sock").exists)
    assert tools.call("propose_rule", text="Use pnpm.")["message"].startswith("Upgraded.")
    assert notes(tools) == ["Before."]
    assert only_relays(tools)
