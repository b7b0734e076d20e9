"""What an observer looks like. A new one is a module with such a class, and a line in `daemon/observers`."""

from typing import NamedTuple, Protocol

from livectx.clients.events import HookEvent
from livectx.clients.mentions import PathFinder
from livectx.project.settings import ProjectSettings
from livectx.rules.model import RuleSet
from livectx.sessions.state import Session


class Scene(NamedTuple):
    """Where an event takes place. The session is as the event has left it, before its delta is made."""

    session: Session
    rule_set: RuleSet
    settings: ProjectSettings
    finder: PathFinder


class Observer(Protocol):
    """Sees every event of every session that is served. One that raises is a problem, and stops nothing."""

    name: str

    def observe(self, event: HookEvent, scene: Scene) -> str | None:
        """Return a reason to refuse the event, or None. A reason counts only if the event `can_be_refused`.

        It is called on the worker of the session's project, so for several projects at the same time.
        """
