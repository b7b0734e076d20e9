"""Putting one past session to the guards, by the same step that decides in a hook."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from livectx.audit.history import PastEvent
from livectx.audit.past_calls import PastCalls
from livectx.audit.past_disk import IgnoredPaths, PastSurroundings
from livectx.core.clients.actions import Action, Result
from livectx.core.clients.conversation import Conversation
from livectx.core.clients.events import HookEvent, Moment
from livectx.core.clients.tools import PATCH
from livectx.core.guards.guard import Guard
from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.step import GuardState, Situation, Verdict, step
from livectx.core.guards.triggers import Match
from livectx.core.guards.work import Work

Outcome = Literal["kept", "broken", "unknown"]

_MOST_REDACTED_CHARACTERS = 4000
_MOST_UNREAD = 100
_OF_A_CALL = (Moment.BEFORE_TOOL, Moment.STEP)


class Finding(NamedTuple):
    """What one guard makes of a call that concerns it, or of the end of a turn."""

    guard: int
    key: int
    time: float
    outcome: Outcome
    example: str
    """It is not masked yet, since few are shown."""


@dataclass
class Replayed:
    """It has nothing of the transcript but folders and examples."""

    calls: list[int] = field(default_factory=list)
    """The hash of each one's key."""
    findings: list[Finding] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)
    """Those with instruction files in which it worked."""
    last_time: float = 0.0
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)


class _OwnGuards(GuardSet):
    """The built-in guards are no rules of the project's."""

    def __init__(self, guards: Iterable[Guard]) -> None:
        super().__init__((), list(guards))
        self.enforced = self.guards


class Replay:
    """Replays the sessions of one client. `numbers` has the guards that hold in it, numbered.

    Few calls concern a guard, and reading one is most of the cost. So a call is read only if a guard may match it, and
    the work is brought up to date only when a `require` asks about it.
    """

    def __init__(
        self,
        root: str,
        conversation: Conversation,
        numbers: Mapping[Guard, int],
        ignored: IgnoredPaths,
        folders: Iterable[str],
    ) -> None:
        self._root, self._conversation, self._numbers, self._ignored = root, conversation, numbers, ignored
        self._guards = _OwnGuards(numbers)
        self._calls = PastCalls(root, conversation, self._guards, folders)

    def run(self, events: Iterable[PastEvent], tree: str, since: float, found: Replayed) -> None:
        """`tree` is the session's worktree. What came before `since` is not counted, but `require` knows of it."""
        around = PastSurroundings(self._root, tree, self._ignored)
        work, unread = Work(), list[PastEvent]()
        for event in events:
            around.branch, found.last_time = event.branch, max(found.last_time, event.time)
            concern, folders = self._calls.glance(event, around, found.folders)
            if event.time >= since:
                found.folders.update(folders)
                if event.call:
                    found.calls.append(hash(event.key))
                if concern.may_match and (event := event.with_result()).result is not Result.NOT_RUN_YET:
                    if concern.may_need_work:
                        work, unread = self._work_after(work, unread, around), []
                    found.findings += self._findings(event, work, around)
            if self._guards.by_requirement and (concern.may_change_work or event.job):
                unread.append(event)
            if len(unread) >= _MOST_UNREAD:
                work, unread = self._work_after(work, unread, around), []

    def _work_after(self, work: Work, unread: Sequence[PastEvent], around: PastSurroundings) -> Work:
        """Go back only as far as an event that settles every requirement, whatever came before it."""
        later = list[PastEvent]()
        for event in (one.with_result() for one in reversed(unread)):
            if self._is_settled(alone := self._after(Work(), event, around)):
                work = alone
                break
            later.append(event)
        for event in reversed(later):
            work = self._after(work, event, around)
        return work

    def _is_settled(self, work: Work) -> bool:
        """An edit makes a requirement due, and a good run meets it. A turn's end also asks whether it edited at all."""
        met = () if self._guards.on_stop else (one for one, attempt in work.attempts.items() if attempt == "succeeded")
        return self._guards.by_requirement.keys() <= {*work.edited_in_turn, *met}

    def _after(self, work: Work, event: PastEvent, around: PastSurroundings) -> Work:
        if event.result is Result.NOT_RUN_YET:
            return work
        action = self._action(event, around)._replace(result=event.result, output=event.output, job=event.job)
        return self._step(work, event.moment, action, around)[0].work

    def _findings(self, event: PastEvent, work: Work, around: PastSurroundings) -> list[Finding]:
        action = self._action(event, around)
        verdict = self._step(work, Moment.BEFORE_TOOL if event.call else event.moment, action, around)[1]
        return [self._finding(guard, verdict, event, action) for guard in verdict.matched]

    def _action(self, event: PastEvent, around: PastSurroundings) -> Action:
        action = self._calls.action(event, around)
        # A file tool that has failed has read and changed nothing.
        return action._replace(reads=(), changes=()) if event.result is Result.FAILED and not action.script else action

    def _step(self, work: Work, moment: Moment, action: Action, around: PastSurroundings) -> tuple[GuardState, Verdict]:
        """Nothing was refused, so only the work goes on from one event to the next, and no record of refusals."""
        event = HookEvent(moment, "", "", "", "", actions=(action,) if moment in _OF_A_CALL else ())
        return step(GuardState(work=work), event, Situation(self._guards, around))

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


def _example(match: Match, action: Action) -> str:
    text = (
        " ".join(action.runs[match.position].command.words)
        if action.runs and match.guard.mark.trigger == "run"
        else action.script or match.subject
    )
    return text[:_MOST_REDACTED_CHARACTERS]
