"""A hundred live chats, each loading and saving once a second, beside a bare Redis round trip."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Awaitable, Iterator
from contextlib import closing
from pathlib import Path

from redis.asyncio import Redis

from figure import Figure
from livectx.chat import Chats
from support.redis_server import RedisServer

CHATS, SECONDS, HISTORY = 100, 15, 40


def message(number: int) -> str:
    code = "".join(f"def step_{number}_{line}(order):\n    return order.total\n" for line in range(5))
    return f"Why does src/shop/m{number}.py:10-20 fail in `checkout`? " * 4 + f"\n```python\n{code}```" * (
        number % 3 == 0
    )


async def measure(chats: Chats, url: str) -> list[float]:
    """The 95th percentiles, in milliseconds, of a load, a save and a round trip."""
    times: list[list[float]] = [[], [], []]

    async def timed(kind: int, call: Awaitable[object]) -> None:
        started = time.perf_counter()
        await call
        times[kind].append((time.perf_counter() - started) * 1000)

    async def talk(user: int, start: float) -> None:
        for second in range(SECONDS):
            await asyncio.sleep(start + second + user / CHATS - time.monotonic())
            await timed(0, chats.get("customer", str(user)))
            await timed(1, chats.add_message("customer", str(user), message(HISTORY + second)))
            await timed(2, bare.ping())

    async with chats, Redis.from_url(url) as bare:
        for number in range(HISTORY):
            await asyncio.gather(*(chats.add_message("customer", str(u), message(number)) for u in range(CHATS)))
        start = time.monotonic()
        await asyncio.gather(*(talk(user, start) for user in range(CHATS)))
    return [statistics.quantiles(own, n=20)[-1] for own in times]


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, closing(RedisServer(folder).start()) as server:
        stores = {"SQLite": Chats(path=Path(folder, "chats.db")), "Redis": Chats(redis_url=server.url, required=True)}
        for name, chats in stores.items():
            load, save, bare = asyncio.run(measure(chats, server.url))
            measured, baseline = f"load {load:.1f} ms, save {save:.1f} ms", f"a bare Redis round trip: {bare:.1f} ms"
            yield Figure(f"{CHATS} live chats in {name}", measured, baseline, "50 ms", max(load, save) <= 50)
