from contextlib import closing

import pytest
import redis

from livectx.chat import Chats
from support.redis_server import RedisServer


@pytest.fixture
def redis_server(tmp_path):
    with closing(RedisServer(tmp_path).start()) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def place(request, tmp_path):
    """The arguments that choose a store."""
    if request.param == "redis":
        return {"redis_url": request.getfixturevalue("redis_server").url}
    return {"path": str(tmp_path / "chats.db")}


@pytest.fixture
def raw(place, tmp_path):
    """Every byte that the store holds."""

    def read():
        if "path" in place:
            return b"".join(path.read_bytes() for path in tmp_path.glob("chats.db*"))
        with redis.Redis.from_url(place["redis_url"]) as client:
            readers = {b"hash": client.hgetall, b"string": client.get, b"list": lambda key: client.lrange(key, 0, -1)}
            return repr({key: readers.get(client.type(key), str)(key) for key in client.scan_iter()}).encode()

    return read


@pytest.fixture
async def chats(place):
    async with Chats(**place, ttl_seconds={"customer": 600, "admin": 600, "brief": 0.4}) as opened:
        yield opened
