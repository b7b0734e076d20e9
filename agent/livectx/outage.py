"""The reason that is shown while something keeps failing."""

from livectx.backoff import Backoff

_FIRST_GAP_SECONDS = 1
_LONGEST_GAP_SECONDS = 300


class Outage:
    """An outage is a run of failures with no success between them. Its `reason` follows the latest failure.

    Each new reason is logged and sent as an event. So that reasons which take turns do not flood both, the least
    time between two changes doubles with each change.
    """

    def __init__(self) -> None:
        self.reason: str | None = None
        self._gaps = Backoff(_FIRST_GAP_SECONDS, _LONGEST_GAP_SECONDS)
        self._may_change_at = 0.0

    def note_failure(self, reason: str, now: float) -> None:
        if self.reason is None or (reason != self.reason and now >= self._may_change_at):
            self.reason, self._may_change_at = reason, now + self._gaps.next_pause()

    def end(self) -> None:
        self.reason = None
        self._gaps.reset()
