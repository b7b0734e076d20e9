"""Announcing each problem once, and the problems that hooks themselves show."""

import asyncio
import time
from collections.abc import Callable, Iterable

from loguru import logger

from livectx.daemon.hook_times import SLOW_SECONDS, HookTimes
from livectx.plumbing.errors import Problem
from livectx.plumbing.tasks import call_soon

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
