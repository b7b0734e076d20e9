"""When a refresh may start. Pure: every time is passed in, in seconds on one monotonic clock."""

import math
from collections import deque
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class RefreshThrottleConfig:
    """A refresh waits for `debounce_seconds` of quiet, but after the first edit no longer than that
    plus `change_aggregation_window_seconds`. Then the minimum interval and the rate limit apply.
    """

    debounce_seconds: float = 2.0
    change_aggregation_window_seconds: float = 3.0
    min_refresh_interval_seconds: float = 5.0
    max_refresh_rate_per_minute: int = 10

    def __post_init__(self) -> None:
        for field in fields(self):
            least = 1 if field.name == "max_refresh_rate_per_minute" else 0
            if not least <= getattr(self, field.name) < math.inf:
                raise ValueError(f"{field.name} must be at least {least}, and finite")


class Throttle:
    def __init__(self, config: RefreshThrottleConfig) -> None:
        self.config = config
        self._edits: tuple[float, float] | None = None
        self._starts: deque[float] = deque()

    def edited(self, now: float) -> None:
        self._edits = (self._edits[0] if self._edits else now, now)

    def settled(self) -> None:
        """No change is pending any more."""
        self._edits = None

    def refreshed(self, now: float) -> None:
        self._starts.append(now)
        while self._starts[0] <= now - 60:
            self._starts.popleft()

    def allowed_at(self) -> float:
        """The earliest start that the minimum interval and the rate limit allow."""
        if not self._starts:
            return -math.inf
        rate = self.config.max_refresh_rate_per_minute
        by_rate = self._starts[-rate] + 60 if len(self._starts) >= rate else -math.inf
        return max(self._starts[-1] + self.config.min_refresh_interval_seconds, by_rate)

    def due_at(self) -> float:
        """When the pending changes are to be published; infinity if there are none."""
        if self._edits is None:
            return math.inf
        first, last = self._edits
        quiet = min(last, first + self.config.change_aggregation_window_seconds) + self.config.debounce_seconds
        return max(quiet, self.allowed_at())
