"""Background tasks that never die unnoticed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from loguru import logger

from livectx.plumbing.errors import Problem
from livectx.plumbing.retries import Backoff

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30.0
# A task that has run this long since it was started again is taken to be well.
_RECOVERY_SECONDS = 30.0

# As a library livectx is silent until its caller enables it, as the daemon does.
logger.disable("livectx")


class BackgroundTasks:
    """Runs named tasks. One that fails is logged, is a problem, and is started again after a pause."""

    def __init__(self, on_problems: Callable[[], None] = lambda: None) -> None:
        self._on_problems = on_problems
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: dict[object, Problem] = {}

    @property
    def problems(self) -> list[Problem]:
        return list(self._failures.values())

    def start(self, name: str, work: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        """Run `work` until it returns or is cancelled."""
        task = asyncio.create_task(self._keep_running(name, work), name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stop(self) -> None:
        await cancel(list(self._tasks))

    async def _keep_running(self, name: str, work: Callable[[], Awaitable[object]]) -> None:
        backoff = Backoff(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)

        def recovered() -> None:
            backoff.reset()
            if self._failures.pop(backoff, None):
                self._on_problems()

        try:
            while True:
                recovery = asyncio.get_running_loop().call_later(_RECOVERY_SECONDS, recovered)
                try:
                    await work()
                    return
                except Exception as error:
                    pause = backoff.next_pause()
                    logger.exception("The task '{}' failed and starts again in {:g} s", name, pause)
                    # The error's own text may hold a secret, such as a password in a URL.
                    message = f"failed ({type(error).__name__}), and is tried again; the log says why"
                    self._failures[backoff] = Problem(name, message)
                    self._on_problems()
                finally:
                    recovery.cancel()
                await asyncio.sleep(pause)
        finally:
            recovered()


async def cancel(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Cancel the tasks and wait until they have ended."""
    others = [task for task in tasks if task is not asyncio.current_task()]
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


def call_soon(loop: asyncio.AbstractEventLoop, callback: Callable[..., None], *arguments: object) -> None:
    """Run a callback on the loop. It may be called from any thread, also one that outlives the loop."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *arguments)


def put_newest(queue: asyncio.Queue[T], item: T) -> None:
    """Add an item without waiting. In a full queue, the oldest makes room."""
    if queue.full():
        queue.get_nowait()
    queue.put_nowait(item)


async def wait_for_alarm(alarm: asyncio.Event, seconds: float | None) -> None:
    """Wait until the alarm is set or the time has passed, and clear the alarm."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await alarm.wait()
    alarm.clear()
