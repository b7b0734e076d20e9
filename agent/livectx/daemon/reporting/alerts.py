"""Announcing each problem once, and the problems that hooks themselves show."""

import asyncio
import time
from collections.abc import Callable, Iterable

from loguru import logger

from livectx.daemon.reporting.hook_times import SLOW_SECONDS, HookTimes
from livectx.problems import Problem
from livectx.tasks import call_soon

Alert = tuple[str | None, Problem]
"""A problem, with its project if it has one."""

# Another session's good hook says nothing about the one that failed.
_FAILURE_SECONDS = 300


class Alerts:
    def __init__(self, find: Callable[[], Iterable[Alert]], announce: Callable[[str | None, Problem], None]) -> None:
        self.standing: dict[Alert, float] = {}
        """Those that have been announced, and since when each stands."""
        self.hook_times = HookTimes()
        self._find, self._announce = find, announce
        self._failure: tuple[Problem | None, float] = (None, 0.0)
        self._loop = asyncio.get_running_loop()

    @property
    def problem(self) -> Problem | None:
        failure, until = self._failure
        return failure if time.monotonic() < until else self.hook_times.problem(time.time())

    def review(self) -> None:
        before, now = self.standing, time.time()
        self.standing = {alert: before.get(alert, now) for alert in self._find()}
        for root, problem in (alert for alert in self.standing if alert not in before):
            logger.warning("{}{}", f"{root}: " if root else "", problem)
            self._announce(root, problem)

    def review_soon(self) -> None:
        """Safe on any thread."""
        call_soon(self._loop, self.review)

    def hook_failed(self, problem: Problem) -> None:
        """Safe on any thread."""
        self._failure = problem, time.monotonic() + _FAILURE_SECONDS
        self.review_soon()

    def hook_took(self, seconds: float) -> None:
        # Before it counts too, so that an alert which has lapsed is announced anew.
        if slow := seconds > SLOW_SECONDS:
            self.review()
        self.hook_times.add(seconds, time.time())
        if slow:
            self.review()
