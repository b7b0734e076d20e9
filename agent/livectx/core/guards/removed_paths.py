"""The reminder for a session that has itself moved or deleted a path which a rule names."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from livectx.core.clients.actions import Action, Edit
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.guards import wording
from livectx.core.guards.guard import Surroundings
from livectx.core.guards.record import NamedPath, Record, Reminder, with_waiting
from livectx.core.rules.model import Rule
from livectx.core.rules.references import base_folders, is_of_project, possible_paths, references_in
from livectx.text.measure import digest
from livectx.text.paths import is_within

_MOST_AT_RISK = 100


class RemovedPaths:
    """Before a call, it notes the named paths that the call may remove. After the call, it looks which are gone."""

    def __init__(self, rules: Sequence[Rule], around: Surroundings, is_there: Callable[[str], bool]) -> None:
        self._rules, self._around, self._is_there = rules, around, is_there

    def after(self, record: Record, event: HookEvent) -> Record:
        """The event is any but a call that has been refused."""
        if event.moment is Moment.BEFORE_TOOL:
            named = [one for action in event.actions[:1] for one in self._at_risk(action)]
            return replace(record, at_risk=(*record.at_risk, *named)[-_MOST_AT_RISK:]) if named else record
        if not record.at_risk:
            return record
        ids = {action.call_id for action in event.actions}
        ended = [one for one in record.at_risk if ids and ({one.call_id, ""} & ids or not one.call_id)]
        # At a prompt, the calls that are left never came to a result.
        left = () if event.moment is Moment.PROMPT else tuple(one for one in record.at_risk if one not in ended)
        places = sorted({place for one in ended if not self._is_there(one.path) for place in self._places(one)})
        record = replace(record, at_risk=left)
        if not places:
            return record
        reminder_id = digest("removed", *(f"{origin} {name}" for origin, _, name in places))
        return with_waiting(record, [Reminder(reminder_id, *wording.removed_paths(places))])

    def _at_risk(self, action: Action) -> Iterator[NamedPath]:
        """A call that writes a known text removes nothing, so an ordinary edit costs nothing here."""
        root = self._around.root
        changes = (one for one in action.changes if not one.edits or Edit(one.path, None, "") in one.edits)
        paths = {one.path for one in changes if is_within(one.path, root) and not one.is_excluded}
        names = set(map(posixpath.basename, paths))
        for rule in self._rules if paths else ():
            if self._around.is_late():
                return
            if not (any(name in rule.text for name in names) and is_of_project(rule, root)):
                continue
            bases = base_folders(rule, root)
            for reference in {one.name: one for one in references_in(rule.text) if one.is_path}.values():
                meanings = possible_paths(reference, bases)
                if any(is_within(meaning, path) for meaning in meanings for path in paths):
                    meant = next(filter(self._is_there, meanings), "")
                    if any(is_within(meant, path) for path in paths):
                        yield NamedPath(action.call_id, meant, rule, reference.name)

    def _places(self, named: NamedPath) -> list[tuple[str, int, str]]:
        """The file has the lines, and the same call may have mended it. What git ignores comes and goes."""
        text = self._around.text_of(named.rule.path or "") or ""
        places = [(named.rule.origin, one.line, one.name) for one in references_in(text) if one.name == named.name]
        # git knows a folder that is gone only by a file in it.
        return [] if not places or any(map(self._around.is_ignored, (named.path, f"{named.path}/file"))) else places
