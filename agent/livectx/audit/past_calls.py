"""Reading past tool calls as actions, and telling with less work which of them are worth that."""

import os
from collections.abc import Collection, Container, Hashable, Iterable
from typing import TypeVar

from livectx.audit.history import PastEvent
from livectx.audit.past_disk import PastFinder, PastSurroundings
from livectx.audit.sieve import EVERY_CONCERN, Concern, Sieve
from livectx.core.clients.actions import Action, ToolCall
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.mentions import FOLDER_KEYS, PATH_KEYS
from livectx.core.clients.tools import SHELL, ToolKind
from livectx.core.clients.values import text_at
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.triggers import find_matches
from livectx.text.paths import folders_down_to

T = TypeVar("T")

_MOST_KEPT, _LONGEST_KEPT_COMMAND = 2000, 500
_WITH_ONE_PATH = (ToolKind.READ, ToolKind.EDIT, ToolKind.DELETE)


Glance = tuple[Concern, Collection[str]]
"""What an event may be to the guards if it has run, and the folders with instruction files in which it works."""


class PastCalls:
    """For the sessions of one client. Assistants run the same commands and edit the same files again and again."""

    def __init__(self, root: str, conversation: Conversation, guards: GuardSet, folders: Iterable[str]) -> None:
        self._root, self._conversation, self._guards = root, conversation, guards
        self._folders = {folder: os.path.basename(folder) for folder in folders if folder != root}
        self._judges_text = any(guard.mark.trigger == "write" for guard in guards.guards)
        self._sieve = Sieve(guards)
        self._actions: dict[Hashable, Action] = {}
        self._glances: dict[Hashable, Glance] = {}

    def glance(self, event: PastEvent, around: PastSurroundings, visited: Container[str]) -> Glance:
        """Of the folders, it may leave out those that the session has `visited` already."""
        if (call := event.call) is None:
            is_end, has_turns = event.moment is Moment.TURN_END, bool(self._guards.on_stop)
            return Concern(has_turns and is_end, has_turns and not is_end, is_end), ()
        tool = self._conversation.tools.get(call.name)
        if tool is SHELL:
            return self._glance_at_command(event, call, around, visited)
        if not (tool and tool.kind in _WITH_ONE_PATH):
            return self._glance_at_action(event, around)
        arguments = [(name, str(value) if name in PATH_KEYS else bool(value)) for name, value in call.given.items()]
        key = (call.name, event.cwd, event.branch, around.tree, *arguments)
        return self._glances.get(key) or _kept(self._glances, key, self._glance_at_action(event, around))

    def action(self, event: PastEvent, around: PastSurroundings) -> Action:
        """The call as the hook before it would have read it."""
        if (call := event.call) is None:
            return Action("", event.result)
        command = text_at(call.given, "command") if self._conversation.tools.get(call.name) is SHELL else ""
        if not 0 < len(command) <= _LONGEST_KEPT_COMMAND:
            return self._read(call, event.cwd, around.tree)
        key = (command, event.cwd, around.tree, *(text_at(call.given, name) for name in FOLDER_KEYS))
        return self._actions.get(key) or _kept(self._actions, key, self._read(call, event.cwd, around.tree))

    def _read(self, call: ToolCall, cwd: str, tree: str) -> Action:
        asking = HookEvent(Moment.BEFORE_TOOL, "", "", cwd, cwd)
        return self._conversation.action(call, asking, PastFinder(cwd or tree, self._root, tree))

    def _glance_at_command(
        self, event: PastEvent, call: ToolCall, around: PastSurroundings, visited: Container[str]
    ) -> Glance:
        concern = self._sieve.concern(text_at(call.given, "command"))
        text = f"{event.cwd} {call.given}" if self._folders else ""
        if text and any(name in text and folder not in visited for folder, name in self._folders.items()):
            return concern, self._folders_of(self.action(event, around))
        return concern, ()

    def _glance_at_action(self, event: PastEvent, around: PastSurroundings) -> Glance:
        action, guards = self.action(event, around), self._guards
        if action.runs:
            return EVERY_CONCERN, self._folders_of(action)
        may_match = bool((self._judges_text and action.changes) or find_matches(guards.enforced, action, around))
        return Concern(may_match, bool(action.changes), may_need_work=False), self._folders_of(action)

    def _folders_of(self, action: Action) -> set[str]:
        paths = {use.path for use in (*action.reads, *action.changes)} | {run.folder for run in action.runs}
        return {one for path in paths if path and self._folders for one in folders_down_to(path)} & self._folders.keys()


def _kept(cache: dict[Hashable, T], key: Hashable, value: T) -> T:
    if len(cache) >= _MOST_KEPT:
        cache.clear()
    cache[key] = value
    return value
