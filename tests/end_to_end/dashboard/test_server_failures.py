"""The dashboard's server counts as started only when it serves."""

import asyncio
import socket

import httpx
import pytest
from starlette.responses import PlainTextResponse

from livectx.core.settings.loading import parse_config
from livectx.daemon.http_server import HttpServer
from livectx.daemon.services.dashboard import Dashboard
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.plumbing.tasks import cancel
from support.broker import free_port, listens
from support.waiting import eventually


@pytest.fixture
async def dashboard(tmp_path):
    service = Dashboard(Home(tmp_path), lambda port, token: PlainTextResponse("served"), lambda: None)
    running = asyncio.create_task(service.run())
    yield service
    await cancel([running])
    await service.stop()


async def configure(dashboard, port, tmp_path):
    await dashboard.configure(parse_config({"dashboard": {"port": port}}, tmp_path, "the test"))


async def page(url):
    async with httpx.AsyncClient(trust_env=False) as client:
        return (await client.get(url)).text


async def test_a_server_that_cannot_start_gives_no_url_and_is_a_problem(dashboard, monkeypatch):
    async def fail(*_, **__):
        raise FileNotFoundError

    with monkeypatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "create_server", fail)
        with pytest.raises(LivectxError, match="failed"):
            await dashboard.open(port := free_port())
    assert f"port {port} failed" in str(dashboard.problems())
    assert not listens(port)
    assert await page(await dashboard.open(port)) == "served"
    assert dashboard.problems() == []


async def test_a_server_that_dies_is_a_problem_until_the_configured_port_serves_again(dashboard, monkeypatch, tmp_path):
    die = asyncio.Event()

    async def serve_until_told(_):
        await die.wait()
        raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr(HttpServer, "main_loop", serve_until_told)
        await configure(dashboard, port := free_port(), tmp_path)
    assert dashboard.problems() == []
    die.set()
    await eventually(dashboard.problems)
    await eventually(lambda: not dashboard.problems())
    assert await page(f"http://127.0.0.1:{port}") == "served"


async def test_a_configured_port_that_is_taken_is_served_once_it_is_free(dashboard, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        await configure(dashboard, port := taken.getsockname()[1], tmp_path)
        assert "in use" in str(dashboard.problems())
    await eventually(lambda: not dashboard.problems())
    assert await page(f"http://127.0.0.1:{port}") == "served"
