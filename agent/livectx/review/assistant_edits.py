"""Telling an assistant's own change to a rule file from the user's, and whether it weakens what holds it."""

import threading
import time
from collections.abc import Iterable

from livectx.clients.events import Edit
from livectx.guards.in_force import guard_set
from livectx.rules.model import MOST_RULE_BYTES, RuleSet

# The user may take long to answer a client's prompt. If it is longer, the hook after the tool reports the edit again.
KEPT_SECONDS = 600
_MOST_KEPT = 100


class AssistantEdits:
    """Remembers the edits that assistants have lately asked for. All projects share it, as they share some files."""

    def __init__(self) -> None:
        self.revision = 0
        self._lock, self._recent = threading.Lock(), tuple[tuple[float, Edit], ...]()

    def note(self, edits: Iterable[Edit]) -> None:
        """Each must have the real path of its file."""
        now = time.monotonic()
        new = [(now, edit) for edit in edits if len(edit.old or "") + len(edit.new) <= 2 * MOST_RULE_BYTES]
        with self._lock:
            self._recent = (*(one for one in self._recent if now - one[0] < KEPT_SECONDS), *new)[-_MOST_KEPT:]
            self.revision += 1

    def of(self, *real_paths: str) -> list[Edit]:
        return [edit for at, edit in self._recent if edit.path in real_paths and time.monotonic() - at < KEPT_SECONDS]


def explains(edit: Edit, before: str | None, after: str | None) -> bool:
    """Whether a change has this edit in it. Clients forgive differences in spaces, so those do not count."""
    old, new, earlier, later = (" ".join((text or "").split()) for text in (edit.old, edit.new, before, after))
    if not old:
        # The file may also hold a mirror, which review leaves out.
        return later == new or (bool(new) and (later in new if edit.old is None and "<!-- livectx:begin" in new else new in later and new not in earlier))
    if old == new:
        return edit.new in (after or "") and edit.new not in (before or "")
    is_old_gone, is_new_added = earlier.count(old) > later.count(old), later.count(new) > earlier.count(new)
    return old in earlier and new in later and (is_old_gone or (bool(new) and is_new_added))


def protections(rule_set: RuleSet) -> set[object]:
    """Return a value for each guard and each absolute rule of each client, which changes if that does."""
    found = set[object]()
    for launch in rule_set.native:
        own = guard_set(rule_set, launch)
        found.update((launch, guard.wording_id, guard.rule.scope) for guard in own.guards)
        found.update((launch, rule.item.terms, tuple(block.id for block in rule.blocks)) for rule in own.absolute_rules)
    return found
