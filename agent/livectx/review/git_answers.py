"""Waiting a little for git, and taking its answer later if it is slow."""

from concurrent.futures import Future, wait

from livectx.review.inquiry import Answers, Inquiry
from livectx.workers import SerialWorker


class GitAnswers:
    """Has one inquiry open at most. It belongs to the project's worker."""

    def __init__(self, patience_seconds: float) -> None:
        self._patience, self._worker = patience_seconds, SerialWorker("git")
        self._open: tuple[Inquiry, Future[Answers]] | None = None

    @property
    def is_waiting(self) -> bool:
        return self._open is not None

    @property
    def has_late_answer(self) -> bool:
        return self._open is not None and self._open[1].done()

    def ask(self, inquiry: Inquiry) -> Answers | None:
        """Return None if there is no answer yet. Asking the same again then gives it, once it is there."""
        earlier = self._open
        if earlier and earlier[0] == inquiry:
            future = earlier[1]
        else:
            is_slow = earlier is not None and not earlier[1].done()
            self.give_up()
            future = self._worker.submit(inquiry.answer)
            wait([future], 0 if is_slow else self._patience)
        is_done = future.done()
        self._open = None if is_done else (inquiry, future)
        return future.result() if is_done else None

    def give_up(self) -> None:
        if self._open:
            self._open[1].cancel()
        self._open = None
