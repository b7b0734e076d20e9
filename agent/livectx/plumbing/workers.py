"""Threads that each own one piece of state, and work through their jobs one at a time."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sized
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from livectx.plumbing import system

T = TypeVar("T")

STUCK_SECONDS = 1.0
CHECK_SECONDS = 0.1
_IDLE_SECONDS = 5.0
_BATCH_SECONDS = 0.02
# macOS does not tell one thread of another's processor time, so there a large job cannot be told from a stuck one.
_HAS_THREAD_CLOCKS = hasattr(time, "pthread_getcpuclockid")
_LEAST_PATIENCE = 1 if _HAS_THREAD_CLOCKS else 10
_this_thread = threading.local()


class StuckError(Exception):
    """A worker is in a call that does not return, as on a file system that has stopped answering."""


class _Outbox:
    """Hands the outcomes of a worker's jobs to the event loop, several at a time while more jobs are waiting.

    If the loop woke for each, the two threads would pass the interpreter's lock back and forth at every system call.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._outcomes = deque[tuple[asyncio.Future[Any], Any, BaseException | None]]()
        self._is_timed = False

    def add(self, future: asyncio.Future[Any], result: object, error: BaseException | None, *, may_wait: bool) -> None:
        self._outcomes.append((future, result, error))
        # The loop may have ended while the job ran.
        with suppress(RuntimeError):
            if not may_wait:
                self.loop.call_soon_threadsafe(self._hand_over)
            elif not self._is_timed:
                self._is_timed = True
                self.loop.call_soon_threadsafe(self.loop.call_later, _BATCH_SECONDS, self._hand_over)

    def _hand_over(self) -> None:
        self._is_timed = False
        while self._outcomes:
            future, result, error = self._outcomes.popleft()
            if future.done():
                continue
            if error is None:
                future.set_result(result)
            else:
                future.set_exception(error)


class _LoopResult:
    """Stands for the future of a caller on the event loop. It has the methods of `Future` that a worker uses."""

    def __init__(self, future: asyncio.Future[Any], outbox: _Outbox, later_jobs: Sized) -> None:
        self._future, self._outbox, self._later_jobs = future, outbox, later_jobs

    def set_running_or_notify_cancel(self) -> bool:
        return not self._future.cancelled()

    def set_result(self, result: object) -> None:
        self._outbox.add(self._future, result, None, may_wait=len(self._later_jobs) > 0)

    def set_exception(self, error: BaseException) -> None:
        self._outbox.add(self._future, None, error, may_wait=False)


class SerialWorker:
    """Runs jobs in the order in which they came, on one thread.

    The thread is started when there is work, and ends when there has been none for a while. Unlike an
    executor's thread, it is not joined at exit, so one that is stuck does not keep the process from ending.
    """

    def __init__(self, name: str, *, patience: float = 1) -> None:
        """With a `patience` above 1, its jobs may wait that many times as long before it counts as stuck."""
        self._name, self._patience = name, patience
        self._jobs = deque[tuple[Callable[[], Any], Future[Any] | _LoopResult]]()
        self._condition = threading.Condition(threading.Lock())
        self._thread: threading.Thread | None = None
        self._outbox: _Outbox | None = None
        self._progress: tuple[float, float] | None = None
        """While a job runs: when it was last seen to get on, and the thread's processor time then."""

    @property
    def is_idle(self) -> bool:
        return self._thread is None

    def is_stuck(self) -> bool:
        """Whether the current job has used no processor time for a while. A job that is only large is not stuck."""
        with self._condition:
            if self._progress is None or self._thread is None:
                return False
            now, used = time.monotonic(), _processor_seconds(self._thread)
            if used != self._progress[1]:
                self._progress = now, used
            return now - self._progress[0] >= STUCK_SECONDS * max(self._patience, _LEAST_PATIENCE)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        self._add(job, future := Future[T]())
        return future

    def _add(self, job: Callable[[], object], result: "Future[Any] | _LoopResult") -> None:
        with self._condition:
            self._jobs.append((job, result))
            if self._thread is None:
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                thread.start()
                self._thread = thread
            self._condition.notify()

    async def run(self, job: Callable[[], T]) -> T:
        """The caller holds no thread while it waits. If it is cancelled, a job that has not begun is dropped."""
        loop = asyncio.get_running_loop()
        if self._outbox is None or self._outbox.loop is not loop:
            self._outbox = _Outbox(loop)
        result: asyncio.Future[T] = loop.create_future()
        self._add(job, _LoopResult(result, self._outbox, self._jobs))
        return await result

    def call(self, job: Callable[[], T]) -> T:
        """Run a job from another thread, and wait for it. Called from a job of this worker, it runs at once."""
        caller: SerialWorker | None = getattr(_this_thread, "worker", None)
        if caller is self:
            return job()
        if caller is None:
            return self.submit(job).result()
        # A worker that waits for another one is not stuck itself.
        caller._note_progress(is_working=False)
        try:
            return self.submit(job).result()
        finally:
            caller._note_progress(is_working=True)

    async def run_unless_stuck(self, job: Callable[[], T]) -> T:
        if self.is_stuck():
            raise StuckError
        work = asyncio.wrap_future(self.submit(job))
        try:
            return await unless_stuck(work, self)
        finally:
            work.cancel()

    def _work(self) -> None:
        _this_thread.worker = self
        while self._run_next_job():
            pass
        system.return_free_memory()

    def _run_next_job(self) -> bool:
        with self._condition:
            self._progress = None
            if not self._condition.wait_for(lambda: self._jobs, _IDLE_SECONDS):
                self._thread = None
                return False
            job, future = self._jobs.popleft()
            self._progress = time.monotonic(), -1.0
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
        return True

    def _note_progress(self, *, is_working: bool) -> None:
        with self._condition:
            self._progress = (time.monotonic(), -1.0) if is_working else None


class FolderWorkers:
    """Gives a worker for each folder that is not yet known to be in a project, since looking at it may get stuck."""

    def __init__(self) -> None:
        self._workers: dict[str, SerialWorker] = {}

    def of(self, folder: str) -> SerialWorker:
        if folder not in self._workers:
            self._workers = {other: worker for other, worker in self._workers.items() if not worker.is_idle}
            self._workers[folder] = SerialWorker("folder")
        return self._workers[folder]

    def stuck_folders(self) -> list[str]:
        return [folder for folder, worker in self._workers.items() if worker.is_stuck()]


async def unless_stuck(work: asyncio.Future[T], *workers: SerialWorker) -> T:
    """Wait for work that depends on those workers. If one is stuck, `StuckError` is raised, and the work goes on."""
    while not work.done():
        if any(worker.is_stuck() for worker in workers):
            raise StuckError
        await asyncio.wait([work], timeout=CHECK_SECONDS)
    return work.result()


def _processor_seconds(thread: threading.Thread) -> float:
    return time.clock_gettime(time.pthread_getcpuclockid(thread.ident or 0)) if _HAS_THREAD_CLOCKS else 0.0
