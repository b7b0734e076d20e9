"""Running the Python API's callbacks so that one which fails or hangs harms nothing."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future

from loguru import logger

from livectx.core.refresh.records import RefreshResult
from livectx.plumbing.tasks import cancel

Callback = Callable[[RefreshResult], object]

_GRACE_SECONDS = 0.25
_MOST_UNFINISHED = 32


class Callbacks:
    def __init__(self) -> None:
        self._running: dict[Callback, set[asyncio.Task[None]]] = {}

    def add(self, callback: Callback) -> None:
        self._running.setdefault(callback, set())

    def remove(self, callback: Callback) -> None:
        for task in self._running.pop(callback, ()):
            task.cancel()

    async def call(self, result: RefreshResult) -> None:
        """Start each callback, and wait just long enough for the quick ones."""
        started = []
        for callback, running in self._running.items():
            if len(running) >= _MOST_UNFINISHED:
                logger.warning("{!r} is skipped, since {} earlier calls have not returned", callback, len(running))
                continue
            started.append(asyncio.create_task(_call(callback, result)))
            running.add(started[-1])
            started[-1].add_done_callback(running.discard)
        if started:
            await asyncio.wait(started, timeout=_GRACE_SECONDS)

    async def close(self) -> None:
        await cancel([task for running in self._running.values() for task in running])


async def _call(callback: Callback, result: RefreshResult) -> None:
    try:
        outcome = callback(result) if inspect.iscoroutinefunction(callback) else await _on_thread(callback, result)
        if inspect.isawaitable(outcome):
            await outcome
    except Exception:
        logger.exception("The callback {!r} failed", callback)


async def _on_thread(callback: Callback, result: RefreshResult) -> object:
    """Not `asyncio.to_thread`: its threads are joined at exit, so one that hangs would hang the program."""
    future: Future[object] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(callback(result))
        except BaseException as error:
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    threading.Thread(target=run, name="livectx callback", daemon=True).start()
    return await asyncio.wrap_future(future)
