"""Waiting a little for git, and taking its answer later if it is slow."""

import time
from concurrent.futures import Future, wait

from livectx.core.review.inquiry import Answers, Inquiry
from livectx.plumbing.workers import SerialWorker


class GitAnswers:
    """Keeps an inquiry open for as long as each scan asks the same. It belongs to the project's worker."""

    def __init__(self, patience_seconds: float) -> None:
        self._patience, self._worker, self._deadline = patience_seconds, SerialWorker("git"), 0.0
        self._open: dict[Inquiry, Future[Answers]] = {}
        self._earlier: dict[Inquiry, Future[Answers]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._open)

    @property
    def has_late_answer(self) -> bool:
        return any(future.done() for future in self._open.values())

    def begin_scan(self) -> None:
        """A git that is still at work on the last scan's inquiry is not waited for again."""
        is_slow = not all(future.done() for future in self._open.values())
        self._earlier, self._open = self._open, {}
        self._deadline = time.monotonic() + (0 if is_slow else self._patience)

    def ask(self, inquiry: Inquiry) -> Answers | None:
        """Return None if there is no answer yet. Asking the same in a later scan gives it, once it is there."""
        future = self._earlier.pop(inquiry, None) or self._worker.submit(inquiry.answer)
        wait([future], max(0, self._deadline - time.monotonic()))
        if future.done():
            return future.result()
        self._open[inquiry] = future
        return None

    def end_scan(self) -> None:
        while self._earlier:
            self._earlier.popitem()[1].cancel()
