"""The dashboard's port: who may use it, and its figures."""

import os
import re
import socket
import stat
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import livectx
from support.broker import free_port
from support.pages import examples
from support.waiting import until


def client_of(url, **headers):
    base, _, token = url.partition("#token=")
    return httpx.Client(base_url=base, headers={"authorization": f"Bearer {token}"} | headers, trust_env=False)


def ports(box):
    return [one.laddr for one in psutil.Process(box.daemon.pid).net_connections("tcp") if one.status == "LISTEN"]


@pytest.mark.each_python
def test_data_needs_the_token_and_the_dashboards_own_host_and_origin(box):
    url = box.start().dashboard()
    scripts = "".join(path.read_text() for path in Path(livectx.__file__).parent.glob("daemon/dashboard/**/*.js"))
    routes = {*re.findall(r'"(/(?:v1|page)/[\w/-]+)"', scripts), "/metrics", "/openapi.json"}
    assert len(routes) > 15
    token, port = url.partition("=")[2], httpx.URL(url).port
    refused = (
        ({"authorization": "", "cookie": f"token={token}"}, 401),
        ({"authorization": f"Bearer {token[:-1]}"}, 401),
        ({"authorization": "Bearer é".encode()}, 401),
        ({"host": f"example.com:{port}"}, 403),
        ({"origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"origin": "null"}, 403),
    )
    for headers, status in refused:
        with client_of(url, **headers) as client:
            assert {client.request(way, route).status_code for route in routes for way in ("GET", "POST")} == {status}
            page = client.get("/")
            assert page.status_code == (200 if status == 401 else 403)
            assert "default-src 'none'" in page.headers["content-security-policy"]
            assert token not in page.text
    with client_of(url, host=f"localhost:{port}", origin=f"http://localhost:{port}") as client:
        assert "set-cookie" not in client.get("/v1/status").raise_for_status().headers
        for route in ("/v1/hooks/claude-code", "/v1/chats/admin/a/messages", "/v1/dashboard", "/v1/reload"):
            assert client.post(route, json={}).status_code == 404
    assert token not in (box.home / "data/logs/livectx.log").read_text() + box.run("status", "--json").stdout


def test_the_port_is_open_only_when_asked_and_each_opening_has_its_token(box):
    box.run("dashboard", status=3)
    assert ports(box.start()) == []
    box.env["BROWSER"] = str(box.write(box.root / "browser", f'#!/bin/sh\necho "$1" > {box.root}/opened\n'))
    (box.root / "browser").chmod(0o700)
    url = box.run("dashboard").stdout
    until(lambda: (box.root / "opened").exists() and (box.root / "opened").read_text() == url)
    assert box.dashboard() == url.strip()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in box.run("dashboard", "--port", taken.getsockname()[1], status=1).stderr
    port = httpx.URL(url.strip()).port
    assert ports(box) == [("127.0.0.1", port)]
    with client_of(url.strip()) as client, client.stream("GET", "/v1/events"):
        box.run("dashboard", "--stop")
        assert ports(box) == []
        box.dashboard("--port", port)
        assert client.get("/v1/status").status_code == 401


def test_stalled_viewers_hold_up_neither_hooks_nor_the_daemons_end(box):
    box.write(".livectx/rules/large.md", "word " * 200_000)
    box.write("CLAUDE.md", "Before.")
    session = box.start().session()
    url = httpx.URL(box.dashboard())
    head = f"HTTP/1.1\r\nHost: {url.netloc.decode()}\r\nAuthorization: Bearer {url.fragment[6:]}\r\n\r\n"
    requests = [""] * 300 + [f"GET /v1/events {head}", f"GET /v1/rules?project={box.project} {head}" * 20]
    with ExitStack() as viewers:
        for request in requests:
            viewers.enter_context(socket.create_connection((url.host, url.port))).sendall(request.encode())
        until(lambda: psutil.Process(box.daemon.pid).num_fds() < 150)
        box.write("CLAUDE.md", "After.")
        until(lambda: "After." in session.prompt())
        box.stop()


def test_a_configured_port_serves_the_figures_that_the_example_alerts_use(box):
    box.configure(dashboard={"port": (port := free_port())}, mqtt={"url": f"mqtt://127.0.0.1:{free_port()}"})
    box.start().session()
    file = box.home / "data/dashboard-token"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    until(box.problems)
    with box.http() as client:
        client.get("/v1/chats/admin/a"), client.get("/v1/chats/admin/a")
    with client_of(f"http://127.0.0.1:{port}/#token={file.read_text()}") as client:
        text, health = client.get("/metrics").text, client.get("/page/health").json()
    samples = {
        (s.name, *s.labels.values()): s.value for one in text_string_to_metric_families(text) for s in one.samples
    }
    assert set(re.findall(r"livectx_\w+", examples("docs/dashboard.md", "yaml")[1])) <= {name for name, *_ in samples}
    assert (samples["livectx_source_up", "mqtt"], samples["livectx_source_up", "qdrant"]) == (0, 1)
    assert (samples["livectx_chats_active",], samples["livectx_chat_hit_ratio",]) == (1, 0.5)
    assert samples["livectx_hook_seconds_count",] == sum(minute["count"] for minute in health["hooks"]["minutes"]) == 2
    assert [alert["source"] for alert in health["alerts"]] == ["mqtt"]
    box.reload()
    assert ports(box) == []
    assert not file.exists()


def test_slow_hooks_go_out_as_one_problem_event(box):
    session = box.start().session()
    with box.events("problem") as events, box.http() as client:
        # An answer that is never confirmed makes the next hook wait for a second.
        box.write("CLAUDE.md", "A rule.")
        for _ in range(5):
            client.post("/v1/hooks/claude-code", json=session.payload("UserPromptSubmit"))
        until(lambda: events)
        assert [event["source"] for event in events] == ["hooks"]
    assert "hooks: several took" in box.problems()


def test_a_session_keeps_its_version_until_it_has_all_of_the_next(box):
    box.write("CLAUDE.md", "Short.")
    session = box.start().session()
    first = box.status()["projects"][0]["version"]
    box.write("CLAUDE.md", "".join(f"- Point {number} says how one part is done.\n" for number in range(400)))
    assert session.prompt()
    box.stop()
    with closing(box.start().http()) as client:
        assert len(client.get("/v1/sent", params={"last": 1}).json()) == 1
    (listed,) = box.status()["sessions"]
    assert listed["current"] is False
    assert listed["version"] == first
    assert f"behind: CLAUDE.md (at {first})" in box.run("status").stdout
    session.drain()
    second = box.status()["projects"][0]["version"]
    box.write("CLAUDE.md", "Short again.")
    assert box.status()["sessions"][0]["version"] == second != first


def test_a_project_whose_name_is_not_utf8_is_an_alert_and_harms_no_other(box):
    box.write("CLAUDE.md", "Before.")
    with box.start(box.project).events() as events:
        (folder := box.root / os.fsdecode(b"caf\xe9")).mkdir()
        (box.root / "link").symlink_to(folder)
        box.session(cwd=box.root / "link")
        assert r"caf\xe9: is not served" in box.problems()
        (box.project / folder.name).mkdir()
        box.write("CLAUDE.md", "After.")
        until(lambda: events)
        assert "watcher" not in box.problems()
