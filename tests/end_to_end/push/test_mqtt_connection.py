"""What a lost, refused or unfinished MQTT connection leaves behind, and what `status` says about it."""

import asyncio
import socket
from contextlib import AsyncExitStack, ExitStack

import pytest

from livectx.core.events.mqtt import Broker
from livectx.core.settings.loading import parse_config
from support.waiting import PATIENCE, eventually


@pytest.fixture
async def service():
    made = Broker(lambda: None, lambda: None, lambda: None)
    yield made
    await made.stop()


async def connect(service, url, tmp_path):
    await service.configure(parse_config({"mqtt": {"url": url}}, tmp_path, "the test"))


def problems(service):
    return "\n".join(map(str, service.problems()))


async def test_a_connection_lost_during_a_publish_does_not_break_later_sockets(service, broker, tmp_path):
    await connect(service, broker.url, tmp_path)
    await eventually(lambda: service.state == "connected" and service.nodes)
    loop = asyncio.get_running_loop()
    with ExitStack() as others:
        # The loop stands still meanwhile, as in a frozen daemon. Its next turn then does three things in this order:
        # it publishes, it finds the connection lost, and it gives the freed descriptor number to another socket.
        broker.process.kill()
        broker.process.wait()
        service.publish_rules_changed()
        loop.call_later(0, lambda: [others.enter_context(socket.socket()) for _ in range(20)])
        for _ in range(3):
            await asyncio.sleep(0)
    async with AsyncExitStack() as servers:
        for listener in [socket.create_server(("127.0.0.1", 0)) for _ in range(20)]:
            server = await servers.enter_async_context(await loop.create_server(asyncio.Protocol, sock=listener))
            assert server.is_serving()


async def test_a_connection_that_is_given_up_before_the_broker_answers_is_closed(service, tmp_path):
    accepted = asyncio.Queue()
    async with await asyncio.start_server(lambda *streams: accepted.put_nowait(streams), "127.0.0.1") as silent:
        await connect(service, f"mqtt://127.0.0.1:{silent.sockets[0].getsockname()[1]}", tmp_path)
        reader, writer = await asyncio.wait_for(accepted.get(), PATIENCE)
        await reader.readuntil(b"MQTT")
        await service.stop()
        await asyncio.wait_for(reader.read(), 10)
        assert reader.at_eof()
        writer.close()


async def test_a_broker_that_returns_and_refuses_the_login_is_reported_as_such(service, broker, tmp_path):
    broker.stop()
    await connect(service, broker.url, tmp_path)
    await eventually(lambda: "cannot be reached" in problems(service))
    broker.start("allow_anonymous false")
    await eventually(lambda: "refuses the login" in problems(service), 15)
    assert "cannot be reached" not in problems(service)
    broker.stop()
    broker.start()
    await eventually(lambda: service.state == "connected")
    assert problems(service) == ""
