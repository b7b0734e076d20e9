"""What happens in a session, in terms that are the same for every client."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal, NamedTuple, Self

from livectx.core.clients.actions import Action, FileUse, ToolCall


class Moment(Enum):
    """The points in a session at which a client runs its hook."""

    START = auto()
    """A conversation begins, or is cleared."""
    RESUME = auto()
    PROMPT = auto()
    BEFORE_TOOL = auto()
    """A tool call is about to run, and can still be refused."""
    STEP = auto()
    """A tool step has finished."""
    TURN_END = auto()
    """The model has finished its answer, and can still be asked to go on."""
    COMPACTED = auto()
    NOTICE = auto()
    """Something worth knowing, at which the client takes no text."""
    END = auto()


class Reset(Enum):
    """What a session's ledger becomes."""

    DISK = auto()
    """The native files as they are now, and nothing else."""
    DISK_ADDED = auto()
    """What it was, plus the native files as they are now."""
    BASELINE = auto()
    PARENT_BASELINE = auto()
    PARENT_LEDGER = auto()
    PREDECESSOR = auto()
    """The user's files as they are now, and the rest as the conversation that was cleared had them."""
    EMPTY = auto()
    """Nothing, since the client leaves out the native files that always load."""


class Sent(NamedTuple):
    """A delivery, as a client's module needs it to tell whether it is still in the conversation."""

    time: float
    moment: Literal["start", "prompt", "step"]
    transcript: str
    size: int
    """That of the transcript at the time. The delivery is written somewhere after it."""
    text_hash: str
    """Empty for a step at which the session changed a rule itself."""


@dataclass(frozen=True)
class HookEvent:
    """One hook's payload, in terms that are the same for every client."""

    moment: Moment
    name: str
    """The client's own name for the event."""
    session: str
    cwd: str
    folder: str
    """Where the client was started, as well as can be told."""
    launch_extras: tuple[str, ...] = ()
    """What else decides the files that it loads, for the `extras` of a new session's launch."""
    agent: str = ""
    agent_type: str = ""
    transcript: str = ""
    prompt: str = ""
    calls: tuple[ToolCall, ...] = ()
    reset: Reset | None = None
    loaded: str | None = None
    """The instructions that the client has put into this request by itself, if it says."""
    takes_text: bool = True
    uncertain: bool = False
    """Whether the text may be discarded, or go to some other session than this one."""
    repeats_uncertain: bool = False
    """At a tool step: whether such text is to be sent again now. Otherwise that happens at the next prompt."""
    last: bool = False
    """Whether no more will be heard of the session."""
    rereads: bool = False
    """Whether the client reads its native files again at the next prompt."""
    opened: tuple[str, ...] = ()
    """Paths for which the client loads its scoped native files by itself."""
    named: tuple[str, ...] = ()
    """Paths that were only mentioned."""
    actions: tuple[Action, ...] = ()
    """What each of its calls does. These and the paths need the disk, so `Conversation.with_actions` adds them."""
    is_clear: bool = False
    """Whether it opens a new session in place of one that the user has cleared."""
    is_fork: bool = False
    """Whether it opens a new session with a copy of another's conversation."""
    seconds_since_reply: float | None = None
    top_session: str = ""
    """For a subagent that has a session id of its own: the id of the conversation that it works for."""
    ends_batch: bool = False
    """Whether all the tool calls of one reply of the model have now finished."""
    is_continued: bool = False
    """At the end of a turn: whether a hook has already asked this turn to go on."""
    may_hide_refusal: bool = False
    """Whether the call comes from a script of the model's, which can catch a refusal and so hide its reason."""
    reported_tokens: int | None = None
    """The size of the latest request to the model, where the payload has it."""

    @property
    def can_be_answered(self) -> bool:
        """Whether text that is given in reply reaches the model."""
        return self.takes_text and self.moment not in (Moment.NOTICE, Moment.TURN_END, Moment.END)

    @property
    def is_shown_to_user(self) -> bool:
        """Whether a message in the reply is."""
        return self.can_be_answered or self.moment is Moment.BEFORE_TOOL

    @property
    def is_of_subagent(self) -> bool:
        return bool(self.agent or self.top_session)

    @property
    def can_be_refused(self) -> bool:
        return self.moment in (Moment.BEFORE_TOOL, Moment.TURN_END)

    def without_paths(self, is_excluded: Callable[[str], bool]) -> Self:
        """A session may touch an excluded project from outside it, as one that was started in the home folder does."""
        if not (self.opened or self.named or self.actions):
            return self

        def kept(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(path for path in paths if not is_excluded(path))

        def marked(uses: tuple[FileUse, ...]) -> tuple[FileUse, ...]:
            """Guards still hold there, but must not repeat or store the path."""
            return tuple(
                one._replace(known_part="", is_excluded=True) if is_excluded(one.path) else one for one in uses
            )

        def outside(action: Action) -> Action:
            return action._replace(
                reads=marked(action.reads), changes=marked(action.changes), may_change=marked(action.may_change)
            )

        return replace(
            self, opened=kept(self.opened), named=kept(self.named), actions=tuple(map(outside, self.actions))
        )


@dataclass(frozen=True)
class Past:
    """What a transcript tells of a conversation that livectx did not see."""

    loaded_at: float | None = None
    """The earliest moment at which the client may have loaded the native files that it now holds."""
    compacted_at: float | None = None
    files: tuple[str, ...] | None = None
    """The native files that it loaded then."""
    opened: Mapping[str, float | None] | None = None
    """The scoped native files that it has loaded since, and when."""
    replied_at: float | None = None
    """When the model last replied."""


class Response(NamedTuple):
    """What livectx has to say at an event. A client's module gives it the shape that the client reads."""

    text: str = ""
    """For the model."""
    receipt: str | None = None
    """For the user."""
    refusal: str | None = None
    """The reason, for the model, why a tool call must not run or a turn must not end yet."""
    asks: bool = False
    """Whether the client is to show the user that reason, and run the call if they agree."""
