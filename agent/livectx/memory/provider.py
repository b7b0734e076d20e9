"""The notes that a session gets unasked."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from livectx.core.rules.items import Item
from livectx.core.rules.model import RuleSet
from livectx.core.sessions.state import Session
from livectx.memory import notes
from livectx.memory.arrivals import Arrivals, arrivals, forgotten
from livectx.memory.branches import Branch, Branches
from livectx.memory.database import Memory
from livectx.memory.project_notes import ProjectNotes
from livectx.memory.projects import ProjectRef
from livectx.memory.schema import stamp
from livectx.memory.versions import Row
from livectx.plumbing.errors import Problem

_MOST_REMEMBERED = 5000
_MOST_WITHDRAWN = 30


class _Note(NamedTuple):
    item: Item
    fingerprint: str | None
    """If it is newer than the session's context, and so may be the session's own."""


class _Found(NamedTuple):
    forgotten: Mapping[str, str]
    opening: Item | None = None
    handoff: _Note | None = None
    notes: Sequence[_Note] = ()


class NoteProvider:
    """While the memory is unchanged, providing notes costs one pragma and a few `stat` calls."""

    def __init__(
        self,
        memory: Memory,
        project_at: Callable[[str], ProjectRef],
        written_by: Callable[[Session], Collection[str]],
        push_notes: Callable[[], bool],
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_change` is called when the memory turns out to have been written."""
        self.problem: Problem | None = None
        self._memory, self._project_at, self._written_by = memory, project_at, written_by
        self._push_notes, self._on_change = push_notes, on_change
        self._lock = threading.Lock()
        self._state: object = None
        self._branches = Branches()
        self._found: dict[tuple[ProjectRef, Branch, float], _Found] = {}
        self._forgotten: dict[ProjectRef, Mapping[str, str]] = {}
        self._checked: dict[str, tuple[float, ProjectRef | None, Branch]] = {}
        """When the memory was last looked at for each root, and its project and branch if there is a memory."""

    def provide(self, session: Session, rule_set: RuleSet, asked: float) -> Iterable[Item]:
        try:
            found = self._find_notes(session.project, max(session.began_at, session.compacted_at), asked)
        except Exception as error:
            # Rules must arrive whatever state the memory is in.
            self.problem = Problem("memory", f"cannot be read ({error}), so sessions get no notes")
            return [item for item in session.context.ledger.values() if item.topic == "memory"]
        self.problem = None
        offered = [found.handoff, *found.notes] if found.handoff and not session.key.agent else found.notes
        own = self._written_by(session) if any(fingerprint for _, fingerprint in offered) else ()
        # It is said once, and does not follow later changes.
        opening = session.context.ledger.get(notes.OPENING) or found.opening
        items = [item for item, fingerprint in offered if fingerprint not in own]
        items += _withdrawals(session, found.forgotten)
        return [opening, *items] if opening and not session.key.agent else items

    def _find_notes(self, root: str, since: float, asked: float) -> _Found:
        # Hooks that come together share one look at the files.
        checked_at, project, branch = self._checked.get(root, (-1.0, None, Branch()))
        if must_check := checked_at < asked:
            checked_at, project = time.monotonic(), self._project_at(root) if self._memory.path.exists() else None
            branch = self._branches.at(root) if project else Branch()
        with self._lock:
            push_notes = self._push_notes()
            if must_check:
                state = (project is not None and self._memory.revision(), push_notes)
                if state != self._state or len(self._found) + len(self._checked) > _MOST_REMEMBERED:
                    self._state, self._found, self._checked, self._forgotten = state, {}, {}, {}
                    self._on_change()
                self._checked[root] = checked_at, project, branch
            if project is None:
                return _Found({})
            if (key := (project, branch, since)) not in self._found:
                with self._memory.reading() as connection:
                    own = ProjectNotes(connection, project)
                    if project not in self._forgotten:
                        self._forgotten[project] = forgotten(own)
                    rows = arrivals(own, branch, stamp(since), push_notes)
                    self._found[key] = _as_items(rows, self._forgotten[project])
            return self._found[key]


def _withdrawals(session: Session, gone: Mapping[str, str]) -> list[Item]:
    """A session may know a note that its ledger lacks: from a search, from a summary, or as its author."""
    if not gone:
        return []
    began = stamp(session.began_at)
    since_it_began = (name for name in islice(gone, _MOST_WITHDRAWN) if gone[name] >= began)
    held = (name for name in session.context.ledger if name in gone)
    return [notes.withdrawal_item(name) for name in sorted({*since_it_began, *held})]


def _as_items(rows: Arrivals, gone: Mapping[str, str]) -> _Found:
    def note(item: Item, row: Row) -> _Note:
        return _Note(item, notes.fingerprint(row) if row["is_new"] else None)

    found = [
        *(note(notes.decision_item(row, notes.SHORT_QUOTE_BYTES), row) for row in rows.earlier_decisions),
        *(note(notes.decision_item(row, notes.QUOTE_BYTES), row) for row in rows.new_decisions),
        *(note(notes.pinned_item(row), row) for row in rows.pinned),
    ]
    handoff = note(notes.handoff_item(latest, latest["branch"]), latest) if (latest := rows.handoff) else None
    return _Found(gone, notes.opening_item(rows.threads), handoff, found)
