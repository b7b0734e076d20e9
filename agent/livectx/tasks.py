"""Background tasks that never die unnoticed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from loguru import logger

T = TypeVar("T")

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0

# As a library livectx is silent until its caller enables it, as the daemon does.
logger.disable("livectx")


def keep_running(name: str, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
    """Run `work` until it returns or is cancelled. A failure is logged, and it starts again after a pause."""

    async def guard() -> None:
        pause = _FIRST_PAUSE
        while True:
            started = time.monotonic()
            try:
                return await work()
            except Exception:
                if time.monotonic() - started > _LONGEST_PAUSE:
                    pause = _FIRST_PAUSE
                logger.exception("The task '{}' failed and starts again in {:g} s", name, pause)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    return asyncio.create_task(guard(), name=name)


async def cancel(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Cancel the tasks and wait until they have ended."""
    others = [task for task in tasks if task is not asyncio.current_task()]
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[[], None]) -> None:
    """From any thread, also one that outlives the loop."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback)


def put_newest(queue: asyncio.Queue[T], item: T) -> None:
    """Never waits: in a full queue, the oldest makes room."""
    if queue.full():
        queue.get_nowait()
    queue.put_nowait(item)


async def doze(alarm: asyncio.Event, seconds: float | None) -> None:
    """Wait until the alarm is set or the time has passed, and clear the alarm."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await alarm.wait()
    alarm.clear()
