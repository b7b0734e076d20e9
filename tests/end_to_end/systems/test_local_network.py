"""Each connection that a simulated macOS refuses with "No route to host" names the setting that allows it."""

import errno
import os
import socket
from contextlib import aclosing

import pytest

from livectx.core.events.mqtt import Broker
from livectx.core.settings.config import QdrantConfig, TeamConfig
from livectx.core.settings.loading import parse_config
from livectx.core.sources.followed import Followed
from livectx.core.sources.git_fetch import fetch
from livectx.core.sources.qdrant import access
from livectx.plumbing import system
from livectx.plumbing.errors import LivectxError
from livectx.team.etcd import Etcd
from support import needs
from support.waiting import eventually

ADVICE = "Privacy & Security > Local Network"


@pytest.fixture(autouse=True)
def _no_route(monkeypatch):
    def refuse(self, address):
        raise OSError(errno.EHOSTUNREACH, os.strerror(errno.EHOSTUNREACH))

    monkeypatch.setattr(system, "NAME", "macos")
    monkeypatch.setattr(socket.socket, "connect", refuse)


def test_qdrant():
    settings = QdrantConfig(url="http://127.0.0.1:1")
    with pytest.raises(LivectxError, match=ADVICE), access.opened(settings) as client:
        access.read(client, settings)


async def test_mqtt(tmp_path):
    broker = Broker(lambda: None, lambda: None, lambda: None)
    await broker.configure(parse_config({"mqtt": {"url": "mqtt://127.0.0.1:1"}}, tmp_path, "the test"))
    (problem,) = await eventually(broker.problems)
    await broker.stop()
    assert ADVICE in problem.message


async def test_etcd():
    async with aclosing(Etcd("http://127.0.0.1:1", TeamConfig())) as etcd:
        with pytest.raises(LivectxError, match=ADVICE):
            await etcd.grant(1)


def test_redis():
    needs.library("redis")
    from livectx.chat.stores.redis import RedisStore

    with pytest.raises(LivectxError, match=ADVICE):
        RedisStore("redis://127.0.0.1:1").heads()


async def test_git_over_ssh(tmp_path, monkeypatch):
    needs.program("git")
    monkeypatch.setenv("GIT_SSH_COMMAND", "echo 'ssh: connect to host 127.0.0.1 port 22: No route to host' >&2; false")
    with pytest.raises(LivectxError, match=ADVICE):
        await fetch(Followed("ssh://127.0.0.1/rules", "HEAD", "rules", "rules", tmp_path))
