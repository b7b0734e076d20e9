"""What an observer looks like. A new one is a module with such a class, and a line in `daemon/observers`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

from loguru import logger

from livectx.core.clients.events import Response
from livectx.core.delivery.hook import Hook
from livectx.core.delta.answer import ANSWER_BYTES, Answer
from livectx.plumbing.errors import Problem
from livectx.text.measure import size


class Observer(Protocol):
    """Sees every event of every session that is served."""

    name: str
    sees_skipped_subagents: bool
    """Whether it also sees the tool calls of the subagents in `skip_subagents`, whose sessions are not kept."""

    def observe(self, hook: Hook) -> Response | None:
        """Return a refusal, or nothing. It counts only if the event `can_be_refused`.

        It is called on the worker of the session's project, so for several projects at the same time.
        """


@runtime_checkable
class Reminding(Protocol):
    """An observer that has text for a session which changes nothing in its ledger."""

    def remind(self, hook: Hook, answer: Answer | None, room: int) -> Response:
        """Return at most `room` bytes of text, and a receipt. Both go out with the answer, if the hook has one."""

    def notices(self, hook: Hook) -> list[str]:
        """Return what the session's user has yet to be told, whether or not they want receipts."""


class Observers:
    """Asks each observer in turn. One that raises is a problem, and stops nothing."""

    def __init__(self, observers: Sequence[Observer], on_failure: Callable[[Problem], None]) -> None:
        self._observers, self._on_failure = observers, on_failure
        self._reminding = [(one.name, one) for one in observers if isinstance(one, Reminding)]

    def observe(self, hook: Hook) -> Response | None:
        """Return the first refusal."""
        refusal = None
        for observer in (one for one in self._observers if one.sees_skipped_subagents or not hook.is_skipped):
            with self._failing_alone(observer.name):
                own = observer.observe(hook)
                refusal = refusal or own
        return refusal if hook.event.can_be_refused else None

    def remind(self, hook: Hook, answer: Answer | None) -> Response:
        found, room = list[Response](), ANSWER_BYTES - (size(answer.text) if answer else 0)
        for name, observer in self._reminding if hook.conversation.takes_reminders(hook.event) else ():
            with self._failing_alone(name):
                if (reminder := observer.remind(hook, answer, room)).text:
                    found.append(reminder)
                    room -= size(reminder.text) + 2
        return Response("\n\n".join(one.text for one in found), "; ".join(one.receipt or "" for one in found))

    def notices(self, hook: Hook) -> list[str]:
        found: list[str] = []
        for name, observer in self._reminding if hook.event.is_shown_to_user else ():
            with self._failing_alone(name):
                found += observer.notices(hook)
        return found

    @contextmanager
    def _failing_alone(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            logger.exception("The observer '{}' failed", name)
            self._on_failure(Problem(name, "failed at a hook, which was still answered; the log says why"))
