"""Putting one past session to the guards, by the same step that decides in a hook."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from livectx.audit.history import PastEvent
from livectx.audit.past_disk import IgnoredPaths, PastFinder, PastSurroundings
from livectx.core.clients.actions import Action, Result
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.mentions import FOLDER_KEYS
from livectx.core.clients.tools import PATCH, SHELL
from livectx.core.clients.values import text_at
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.step import GuardState, Situation, Verdict, concerns_guards, step
from livectx.core.guards.triggers import Match
from livectx.core.guards.work import Work
from livectx.text.controls import visible_line, without_surrogates
from livectx.text.measure import one_line
from livectx.text.redaction import redact

Outcome = Literal["kept", "broken", "unknown"]

_EXAMPLE_CHARACTERS = 80
_MOST_REDACTED_CHARACTERS = 4000
_MOST_KEPT_COMMANDS, _LONGEST_KEPT_COMMAND = 2000, 500


class Finding(NamedTuple):
    """What one guard makes of a call that concerns it, or of the end of a turn."""

    guard: int
    key: int
    time: float
    outcome: Outcome
    example: str


@dataclass
class Replayed:
    """It has nothing of the transcript but paths and examples."""

    calls: list[int] = field(default_factory=list)
    """The hash of each one's key."""
    findings: list[Finding] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)
    last_time: float = 0.0
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)


class _Command(NamedTuple):
    action: Action
    matters: bool
    """Whether the step can make anything of it."""


class _OwnGuards(GuardSet):
    """The built-in guards are no rules of the project's."""

    def __init__(self, guards: Iterable[Guard]) -> None:
        super().__init__((), list(guards))
        self.enforced = self.guards


class Replay:
    """Replays the sessions of one client. `numbers` has the guards that hold in it, numbered."""

    def __init__(
        self, root: str, conversation: Conversation, numbers: Mapping[Guard, int], ignored: IgnoredPaths
    ) -> None:
        self._root, self._conversation, self._numbers, self._ignored = root, conversation, numbers, ignored
        self._guards = _OwnGuards(numbers)
        self._commands: dict[tuple[str, ...], _Command] = {}
        """Assistants run the same commands again and again, and reading one is most of the cost."""

    def run(self, events: Iterable[PastEvent], tree: str, since: float, found: Replayed) -> None:
        """`tree` is the session's worktree. What came before `since` is not counted, but `require` knows of it."""
        around, work = PastSurroundings(self._root, tree, self._ignored), Work()
        situation = Situation(self._guards, around)
        for event in events:
            around.branch, found.last_time = event.branch, max(found.last_time, event.time)
            is_counted = event.time >= since
            if is_counted and event.call:
                found.calls.append(hash(event.key))
            if event.result is Result.NOT_RUN_YET:
                continue
            action, matters = self._read(event, tree, situation)
            work, verdict = _take_steps(work, event, action, situation) if matters or event.job else (work, Verdict())
            if is_counted:
                found.findings += (self._finding(guard, verdict, event, action) for guard in verdict.matched)
                found.paths.update(use.path for use in (*action.reads, *action.changes))
                found.paths.update(run.folder for run in action.runs if run.folder)

    def _read(self, event: PastEvent, tree: str, situation: Situation) -> _Command:
        call = event.call
        command = text_at(call.given, "command") if call and self._conversation.tools.get(call.name) is SHELL else ""
        if not (call and 0 < len(command) <= _LONGEST_KEPT_COMMAND):
            return _Command(self._action(event, tree), matters=True)
        folders = (text_at(call.given, key) for key in FOLDER_KEYS)
        if (key := (command, event.cwd, tree, event.branch, *folders)) not in self._commands:
            if len(self._commands) >= _MOST_KEPT_COMMANDS:
                del self._commands[next(iter(self._commands))]
            action = self._action(event, tree)
            matters = bool(action.changes) or concerns_guards(action, situation)
            self._commands[key] = _Command(action, matters)
        return self._commands[key]

    def _action(self, event: PastEvent, tree: str) -> Action:
        if event.call is None:
            return Action("", event.result)
        asking = HookEvent(Moment.BEFORE_TOOL, "", "", event.cwd, event.cwd)
        action = self._conversation.action(event.call, asking, PastFinder(event.cwd or tree, self._root, tree))
        # A file tool that has failed has read and changed nothing.
        return action._replace(reads=(), changes=()) if event.result is Result.FAILED and not action.script else action

    def _finding(self, guard: Guard, verdict: Verdict, event: PastEvent, action: Action) -> Finding:
        match = next((match for match in verdict.objections if match.guard is guard), None)
        outcome: Outcome = (
            "kept" if match is None else "unknown" if self._may_be_old(guard, event, action) else "broken"
        )
        example = _example(match, action) if match and outcome == "broken" else ""
        return Finding(self._numbers[guard], hash(event.key), event.time, outcome, example)

    def _may_be_old(self, guard: Guard, event: PastEvent, action: Action) -> bool:
        """Whether the text that a `write` guard objects to may have stood in a file that was written anew."""
        is_new = event.creates or self._conversation.tools.get(action.tool) is PATCH
        return guard.mark.trigger == "write" and not is_new and any(edit.old is None for edit in action.edits)


def _take_steps(work: Work, event: PastEvent, action: Action, situation: Situation) -> tuple[Work, Verdict]:
    """Nothing was refused, so only the work goes on from one event to the next, and no record of refusals."""

    def take(moment: Moment, *actions: Action) -> tuple[GuardState, Verdict]:
        return step(GuardState(work=work), HookEvent(moment, "", "", "", "", actions=actions), situation)

    if event.moment is not Moment.STEP:
        state, verdict = take(event.moment)
        return replace(state.work, was_asked_to_go_on=False, was_prompted_since=False), verdict
    verdict = take(Moment.BEFORE_TOOL, action)[1] if event.call else Verdict()
    return take(Moment.STEP, action._replace(result=event.result, output=event.output, job=event.job))[0].work, verdict


def _example(match: Match, action: Action) -> str:
    text = (
        " ".join(action.runs[match.position].command.words)
        if action.runs and match.guard.mark.trigger == "run"
        else action.script or match.subject
    )
    masked = redact(without_surrogates(text[:_MOST_REDACTED_CHARACTERS]))
    return visible_line(one_line(masked, _EXAMPLE_CHARACTERS))
