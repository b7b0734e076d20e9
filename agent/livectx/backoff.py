"""How long to wait before something that failed is tried again."""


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
