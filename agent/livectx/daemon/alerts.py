"""Announcing each problem once, and the problems that hooks themselves show: failures, and how long they take."""

import asyncio
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from loguru import logger

from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import call_soon

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0)
# A hook may wait a quarter of a second for a save, and that is no fault.
SLOW_SECONDS = 0.5
MINUTES = 60

_SAMPLES = 1000
_ALERT_MINUTES = 5
_ALERT_COUNT = 3
_ALERT_SHARE = 0.05
_SLOW = Problem("hooks", f"several took over {SLOW_SECONDS:g} s lately; look for a busy machine or a slow file system")


class _Minute(NamedTuple):
    number: int
    counts: list[int]
    """Of all hooks, and of the slow ones."""
    samples: deque[float]


class HookTimes:
    """Counts the times of hooks, since the start and by the minute."""

    def __init__(self) -> None:
        self.total_seconds = 0.0
        self._counts = [0] * (len(BOUNDS) + 1)
        self._minutes: deque[_Minute] = deque(maxlen=MINUTES)

    @property
    def buckets(self) -> list[tuple[str, float]]:
        """Since the start, as a Prometheus histogram has them."""
        return list(zip((*map(str, BOUNDS), "+Inf"), accumulate(self._counts), strict=True))

    def add(self, seconds: float, now: float) -> None:
        self.total_seconds += seconds
        self._counts[bisect_left(BOUNDS, seconds)] += 1
        if not self._minutes or self._minutes[-1].number != now // 60:
            self._minutes.append(_Minute(int(now // 60), [0, 0], deque(maxlen=_SAMPLES)))
        minute = self._minutes[-1]
        minute.counts[0] += 1
        if seconds > SLOW_SECONDS:
            minute.counts[1] += 1
        minute.samples.append(seconds)

    def problem(self, now: float) -> Problem | None:
        recent = self._last(_ALERT_MINUTES, now)
        count, slow = (sum(minute.counts[at] for minute in recent) for at in (0, 1))
        return _SLOW if slow >= max(_ALERT_COUNT, _ALERT_SHARE * count) else None

    def by_minute(self, now: float) -> list[dict[str, Any]]:
        """The minutes of the last hour that had any hook. Of a very busy one, the last hooks stand for all."""
        found = []
        for minute in self._last(MINUTES, now):
            ordered = sorted(minute.samples)
            median, p95 = (round(ordered[int(share * len(ordered))] * 1000, 1) for share in (0.5, 0.95))
            age = int(now // 60) - minute.number
            found.append({"minutes_ago": age, "count": minute.counts[0], "median_ms": median, "p95_ms": p95})
        return found

    def _last(self, minutes: int, now: float) -> list[_Minute]:
        return [minute for minute in self._minutes if 0 <= now // 60 - minute.number < minutes]


Alert = tuple[str | None, Problem]
"""A problem, with its project if it has one."""

# Another session's good hook says nothing about the one that failed.
_FAILURE_SECONDS = 300


class Alerts:
    """Compares the problems that there are with those that it has announced. It lives on the event loop."""

    def __init__(self, find: Callable[[], Iterable[Alert]], announce: Callable[[str | None, Problem], None]) -> None:
        self.standing: dict[Alert, float] = {}
        """Those that have been announced, and since when each stands."""
        self.hook_times = HookTimes()
        self._find, self._announce = find, announce
        self._failures: dict[Problem, float] = {}
        self._is_review_due = False
        self._loop = asyncio.get_running_loop()

    def hook_problems(self) -> list[Problem]:
        failures = [problem for problem, until in list(self._failures.items()) if time.monotonic() < until]
        return failures or list(filter(None, [self.hook_times.problem(time.time())]))

    def review(self) -> None:
        before, now, self._is_review_due = self.standing, time.time(), False
        self.standing = {alert: before.get(alert, now) for alert in self._find()}
        for root, problem in (alert for alert in self.standing if alert not in before):
            logger.warning("{}{}", f"{root}: " if root else "", problem)
            self._announce(root, problem)

    def review_soon(self) -> None:
        """This may be called on any thread. Any number of calls before the next review make one."""
        if not self._is_review_due:
            self._is_review_due = True
            call_soon(self._loop, self.review)

    def hook_failed(self, problem: Problem) -> None:
        """This may be called on any thread."""
        now = time.monotonic()
        standing = {other: until for other, until in self._failures.items() if now < until}
        self._failures = standing | {problem: now + _FAILURE_SECONDS}
        self.review_soon()

    def hook_took(self, seconds: float) -> None:
        # Before it counts too, so that an alert which has lapsed is announced anew.
        if slow := seconds > SLOW_SECONDS:
            self.review()
        self.hook_times.add(seconds, time.time())
        if slow:
            self.review()
