"""How long to wait before something that failed is tried again, and the reason that is shown meanwhile."""


class Backoff:
    """The pause doubles with each failure in a row, from `first` seconds up to `longest`."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest, self._next = first, longest, first

    def next_pause(self) -> float:
        """Count a failure, and return the seconds to wait after it."""
        pause, self._next = self._next, min(self._next * 2, self._longest)
        return pause

    def reset(self) -> None:
        self._next = self._first


class Outage:
    """An outage is a run of failures with no success between them. Its `reason` follows the latest failure.

    Each new reason is logged and sent as an event. So that reasons which take turns do not flood both, the least
    time between two changes doubles with each change.
    """

    def __init__(self) -> None:
        self.reason: str | None = None
        self._gaps = Backoff(first=1, longest=300)
        self._may_change_at = 0.0

    def note_failure(self, reason: str, now: float) -> None:
        if self.reason is None or (reason != self.reason and now >= self._may_change_at):
            self.reason, self._may_change_at = reason, now + self._gaps.next_pause()

    def end(self) -> None:
        self.reason = None
        self._gaps.reset()
