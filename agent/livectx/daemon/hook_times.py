"""How long the daemon takes to answer hooks. Pure: the time is passed in."""

from bisect import bisect_left
from collections import deque
from itertools import accumulate
from typing import Any, NamedTuple

from livectx.plumbing.errors import Problem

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
    """This holds the hooks of one minute."""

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
