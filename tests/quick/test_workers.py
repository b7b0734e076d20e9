"""Serial workers, and background tasks."""

import asyncio
import threading
import time

import pytest

from livectx.plumbing import tasks, workers
from livectx.plumbing.retries import Backoff
from livectx.plumbing.tasks import BackgroundTasks
from livectx.plumbing.workers import SerialWorker, StuckError
from support.waiting import eventually


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(workers, "STUCK_SECONDS", 0.1)
    monkeypatch.setattr(workers, "_LEAST_PATIENCE", 1)
    monkeypatch.setattr(workers, "CHECK_SECONDS", 0.01)
    monkeypatch.setattr(tasks, "_FIRST_PAUSE_SECONDS", 0.01)


async def test_jobs_run_in_order_on_one_thread_and_a_failure_costs_only_its_job():
    worker, seen = SerialWorker("test"), []

    def job(number):
        return lambda: seen.append((number, threading.get_ident())) or 1 / (number - 5)

    results = await asyncio.gather(*(worker.run(job(number)) for number in range(50)), return_exceptions=True)
    assert [number for number, _ in seen] == list(range(50))
    assert len({thread for _, thread in seen} - {threading.get_ident()}) == 1
    assert [number for number, result in enumerate(results) if isinstance(result, ZeroDivisionError)] == [5]


async def test_a_blocked_worker_is_stuck_and_drops_the_jobs_that_gave_up():
    worker, release, ran = SerialWorker("test"), threading.Event(), []
    worker.submit(release.wait)
    with pytest.raises(StuckError):
        await worker.run_unless_stuck(lambda: ran.append("late"))
    await asyncio.sleep(0)
    release.set()
    await worker.run(lambda: None)
    assert ran == []
    assert not worker.is_stuck()


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="this system has no clock for another thread")
async def test_a_worker_that_computes_or_waits_for_another_is_not_stuck():
    first, second = SerialWorker("first"), SerialWorker("second")

    def compute():
        ends = time.monotonic() + 0.25
        while time.monotonic() < ends:
            pass
        return "done"

    assert await first.run_unless_stuck(compute) == "done"
    assert await first.run_unless_stuck(lambda: second.call(compute)) == "done"


async def test_a_task_that_fails_is_a_problem_until_it_goes_well():
    background, may_succeed = BackgroundTasks(), asyncio.Event()

    async def work():
        if not may_succeed.is_set():
            raise ValueError("secret")

    task = background.start("work", work)
    (problem,) = await eventually(lambda: background.problems)
    assert str(problem) == "work: failed (ValueError), and is tried again; the log says why"
    may_succeed.set()
    await task
    assert background.problems == []


def test_a_back_off_doubles_up_to_its_limit_and_starts_over():
    backoff = Backoff(1, 5)
    assert [backoff.next_pause() for _ in range(5)] == [1, 2, 4, 5, 5]
    backoff.reset()
    assert backoff.next_pause() == 1
