"""The four topics, against a real mosquitto."""

import json
import subprocess

import pytest

from support import needs
from support.qdrant_server import StandIn
from support.waiting import until


def connected(box):
    until(lambda: box.status()["mqtt"]["state"] == "connected")


@pytest.mark.each_python
def test_status_is_retained_and_goes_offline_on_a_stop_and_on_a_kill(box, broker):
    for end in (box.stop, box.kill):
        connected(box.start("--mqtt", broker.url))
        status = broker.subscribe("livectx/desk/status")
        until(lambda status=status: status == ["online"])
        end()
        until(lambda status=status: status == ["online", "offline"])


def test_refreshes_are_queued_while_the_broker_is_away(box, broker):
    box.configure(mqtt={"url": broker.url, "topic_prefix": "team/a"})
    received = broker.subscribe("team/a/desk/refresh")
    connected(box.start(box.project))
    broker.stop()
    until(lambda: box.status()["mqtt"]["state"] == "reconnecting")
    events = [box.json("refresh-now", "--force")[0] for _ in range(3)]
    broker.start()
    until(lambda: len(received) == 3)
    assert list(map(json.loads, received)) == events
    assert box.problems() == ""


def test_the_queue_is_bounded(box, broker):
    broker.stop()
    box.start(box.project, "--mqtt", broker.url)
    with box.http() as client:
        for _ in range(1005):
            client.post("/v1/refresh", json={"force": True})
    mqtt = box.status()["mqtt"]
    assert (mqtt["queued"], mqtt["dropped"]) == (1000, 5)


def test_the_refresh_command_is_obeyed_unless_it_is_retained(box, broker):
    box.configure(refresh={"debounce_seconds": 3600}, projects=[str(box.project)])
    box.start()
    box.write("CLAUDE.md", "First.")
    broker.publish("livectx/command/refresh", retain=True)
    with box.events() as events:
        box.reload(refresh={"debounce_seconds": 3600}, projects=[str(box.project)], mqtt={"url": broker.url})
        connected(box)
        assert box.status()["stats"]["pending_changes"] == ["CLAUDE.md"]
        box.write(".claude/rules/a.md", "Second.")
        broker.publish("livectx/command/refresh", times=50)
        until(lambda: events)
    assert [(event["mode"], event["rules_updated"]) for event in events] == [("manual", 2)]


def test_rules_changed_is_sent_after_a_write_and_makes_a_node_poll(box, broker):
    server = StandIn()
    box.configure(mqtt={"url": broker.url}, qdrant={"url": server.url, "poll_interval_seconds": 3600})
    announced = broker.subscribe("livectx/rules/changed")
    box.run("rules", "add", "Without the daemon.", "--name", "a")
    connected(box.start())
    box.run("rules", "add", "With it.", "--name", "b")
    until(lambda: len(announced) == 2)
    server.collections["rules"][1] = {"label": "c", "content": "From another machine."}
    before = server.scrolls
    broker.publish("livectx/rules/changed", times=200)
    until(lambda: box.status()["qdrant"]["rules"] == 3)
    assert server.scrolls - before < 50
    server.close()


def test_a_password_is_used_and_never_shown(box, broker):
    broker.stop()
    passwords = broker.folder / "passwords"
    subprocess.run([needs.program("mosquitto_passwd"), "-c", "-b", passwords, "me", "p@ss/word"], check=True)
    broker.start(f"password_file {passwords}")
    box.start("--mqtt", broker.url.replace("//", "//me:wrong-word@"))
    assert "refuses the login" in until(box.problems)
    assert "wrong-word" not in str(box.status()) + (box.home / "data/logs/livectx.log").read_text()
    box.stop()
    connected(box.start("--mqtt", broker.url.replace("//", "//me:p%40ss%2Fword@")))


def test_a_broker_that_wants_a_client_id(box, broker):
    broker.stop()
    broker.start("allow_anonymous true\nallow_zero_length_clientid false")
    connected(box.start("--mqtt", broker.url))


def test_a_refused_subscription_is_a_problem(box, broker):
    broker.stop()
    access = {"defaultACLAccess": {"publishClientSend": True, "subscribe": False}}
    config = box.write(broker.folder / "access.json", json.dumps(access))
    broker.start(f"allow_anonymous true\nplugin mosquitto_dynamic_security.so\nplugin_opt_config_file {config}")
    connected(box.start("--mqtt", broker.url))
    assert "refuses subscriptions to livectx/rules/changed, livectx/command/refresh" in box.problems()
    broker.stop()
    until(lambda: "cannot be reached" in box.problems())
