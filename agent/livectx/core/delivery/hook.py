"""What is known of one hook on its way through the daemon."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from livectx.core.clients.client import Client
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.values import Environment
from livectx.core.delta.answer import Answer
from livectx.core.project.project import Project
from livectx.core.sessions.state import Session, SessionKey


class HookRequest(NamedTuple):
    """What the hook program has sent."""

    client: Client
    event: HookEvent
    environment: Environment
    asked: float
    """When it came, on the monotonic clock."""
    deadline: float
    """When the hook stops listening, on that clock."""
    began_at: float
    """When the client ran the hook, on the wall clock."""

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.client.name, self.event.session, self.event.agent)


@dataclass
class SessionCache:
    """What is remembered from one hook of a session to the next, and need not survive a restart."""

    real_cwd: str = ""
    saw_every_event: bool = False
    """False after a restart or a hook that was dropped. The transcript must then tell what was missed."""
    last_event: HookEvent | None = None
    last_reset: tuple[object, float] = (None, 0.0)
    """What kind of reset the last event was, if it was one, and when."""
    transcript_read: int = 0
    """How far its transcript has been searched for dropped turns."""
    files_read: int = 0
    """How far it has been searched for the files that the client loaded."""
    compactions_read: int = 0
    """How far it has been searched for compactions."""
    skills_read: int = 0
    """How far it has been searched for skills."""
    composed: tuple[object, Answer] | None = None
    """The last answer and what it was made from. It spares most hooks the work, and a slow one a second try."""


@dataclass(frozen=True)
class Hook:
    """A request with its session, on the worker of that session's project."""

    request: HookRequest
    event: HookEvent
    """That of the request, with all that has been found out about it since."""
    session: Session
    cache: SessionCache
    project: Project
    finder: PathFinder
    is_first: bool
    inherits_from: Session | None
    """A subagent's parent, a fork's original, a conversation that was cleared, or one whose files it is given."""
    is_skipped: bool
    """Whether it is of a subagent that is sent no rules."""

    @property
    def conversation(self) -> Conversation:
        return self.request.client.conversation

    @property
    def guarding_skills(self) -> frozenset[str]:
        """The skills whose guards hold. Handing work to a subagent must not be a way around them."""
        own, parent = self.session.context.skills, self.inherits_from
        return own | parent.context.skills if parent and self.event.is_of_subagent else own

    def is_late(self) -> bool:
        return time.monotonic() > self.request.deadline
