"""What an observer looks like. A new one is a module with such a class, and a line in `daemon/observers`."""

import time
from typing import NamedTuple, Protocol, runtime_checkable

from livectx.clients.events import HookEvent, Response
from livectx.clients.mentions import PathFinder
from livectx.project.settings import ProjectSettings
from livectx.rules.answer import Answer
from livectx.rules.model import RuleSet
from livectx.sessions.state import Session, SessionKey


class Scene(NamedTuple):
    """Where an event takes place. The session is as the event has left it, before its delta is made."""

    session: Session
    rule_set: RuleSet
    settings: ProjectSettings
    finder: PathFinder
    deadline: float
    """When the hook stops listening, on the monotonic clock."""
    forked_from: SessionKey | None = None
    """At the first event of a fork: the conversation that it is a copy of."""

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline


class Refusal(NamedTuple):
    """A refusal says why a tool call must not run, or a turn must not end yet."""

    reason: str
    """For the model."""
    receipt: str = ""
    """For the user."""


class Observer(Protocol):
    """Sees every event of every session that is served. One that raises is a problem, and stops nothing."""

    name: str
    sees_skipped_subagents: bool
    """Whether it also sees the tool calls of the subagents in `skip_subagents`, whose sessions are not kept."""

    def observe(self, event: HookEvent, scene: Scene) -> Refusal | None:
        """A refusal counts only if the event `can_be_refused`.

        It is called on the worker of the session's project, so for several projects at the same time.
        """


@runtime_checkable
class Reminding(Protocol):
    """An observer that has text for a session which changes nothing in its ledger."""

    def remind(self, event: HookEvent, scene: Scene, answer: Answer | None, room: int) -> Response:
        """Return at most `room` bytes of text, and a receipt. Both go out with the answer, if the hook has one."""
