"""What livectx needs to know about a client. A new client is a subclass and a line in the registry."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

from livectx.rules.answer import ANSWER_BYTES
from livectx.rules.front_matter import FrontMatter
from livectx.rules.globs import is_within
from livectx.rules.model import Launch

Json = dict[str, Any]
Environment = Mapping[str, str]


class Moment(Enum):
    START = auto()
    """A conversation begins, or is cleared."""
    RESUME = auto()
    PROMPT = auto()
    STEP = auto()
    """A tool step has finished."""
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


class Edit(NamedTuple):
    """A change that a tool call makes to a file."""

    path: str
    old: str | None
    """The text that it replaces, or None for the whole file."""
    new: str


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
    """A client's payload, in neutral terms."""

    moment: Moment
    name: str
    """The client's own name for the event."""
    session: str
    cwd: str
    folder: str
    """Where the client was started, as well as can be told."""
    agent: str = ""
    agent_type: str = ""
    transcript: str = ""
    reset: Reset | None = None
    loaded: str | None = None
    """The instructions that the client has put into this request by itself, if it says."""
    takes_text: bool = True
    uncertain: bool = False
    """Whether the text may go to some other session than this one."""
    last: bool = False
    """Whether no more will be heard of the session."""
    rereads: bool = False
    """Whether the client reads its native files again at the next prompt."""
    opened: tuple[str, ...] = ()
    """Paths for which the client loads its scoped native files by itself."""
    named: tuple[str, ...] = ()
    """Paths that were only mentioned."""
    perhaps_opened: tuple[str, ...] = ()
    """Paths for which the client may load them. If it does, a notice follows before the next step."""
    edits: tuple[Edit, ...] = ()
    is_fork: bool = False
    """Whether it opens a new session with a copy of another's conversation."""
    seconds_since_reply: float | None = None

    def without_paths(self, is_excluded: Callable[[str], bool]) -> Self:
        """A session may touch an excluded project from outside it, as one that was started in the home folder does."""

        def kept(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(path for path in paths if not is_excluded(path))

        edits = tuple(edit for edit in self.edits if not is_excluded(edit.path))
        return replace(
            self,
            opened=kept(self.opened),
            named=kept(self.named),
            perhaps_opened=kept(self.perhaps_opened),
            edits=edits,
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


@dataclass(frozen=True)
class NativeFile:
    path: str
    owner: str | None
    """The folder whose file it is, or None for the user's own. It decides how far links may reach."""
    nested_in: str | None = None
    """The folder that a session must touch for the file to load, unless it always loads."""
    glob_base: str | None = None
    """The folder that its globs count from, if it may have any."""
    live: bool = False
    displaced: bool = False
    """Whether the client would load it but for a mirror, so that livectx must send it."""
    importers: tuple[str, ...] = ()


@dataclass(frozen=True)
class McpPlace:
    """Where a client registers an MCP server, and what livectx's entry there is."""

    path: Path
    entry: Json
    section: str = "mcpServers"
    comments: bool = False


class Files(Protocol):
    """The disk, as a client's module sees it. Whatever is looked at is watched from then on."""

    def exists(self, path: str) -> bool: ...

    def first_of(self, folder: str, names: Iterable[str]) -> list[str]:
        """The path of the first of these names that the folder has, or nothing."""

    def holds_only_mirrors(self, path: str, owner: str) -> bool: ...

    def walk(self, folder: str, wanted: Callable[[str], bool], owner: str | None) -> Iterator[str]:
        """The files under a folder whose names are wanted, in a fixed order."""

    def settings(self, path: str) -> Json:
        """A JSON settings file; empty if there is none."""

    def main_work_tree(self, root: str) -> str | None:
        """The repository's first work tree, if `root` is one that was added to it."""


class Client(ABC):
    name: ClassVar[str]
    markers: ClassVar[tuple[str, ...]]
    """The names by which a folder may hold native files."""
    program: ClassVar[str]
    """The command by which it is found on `PATH`."""
    allows_comments: ClassVar[bool] = False
    """Whether it reads a settings file that has comments."""
    cap: ClassVar[int] = ANSWER_BYTES
    persists: ClassVar[bool] = True
    """Whether injected text stays in the conversation. If not, the whole view is sent each time."""
    reloads_scoped: ClassVar[bool] = True
    """Whether, after a compaction, it loads a scoped file again at the next touch."""
    globs_at_any_depth: ClassVar[bool] = False
    native_cap: ClassVar[int | None] = None
    """The bytes after which it cuts a project's files off."""
    preamble: ClassVar[tuple[tuple[str, int], ...]] = ()
    """The keys that its hook file must have."""
    advice: ClassVar[str] = ""
    """What is left for the user to do after installing."""

    @abstractmethod
    def event(self, payload: Json, environment: Environment) -> HookEvent | None:
        """None for an event of no interest, or one that is not this client's."""

    def reply(self, event: HookEvent, text: str, receipt: str | None) -> Json:
        """By default, in the shape that Claude Code began."""
        context = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
        return (context if text else {}) | ({"systemMessage": receipt} if receipt else {})

    @abstractmethod
    def settings_folder(self, environment: Environment) -> str: ...

    @abstractmethod
    def native_files(self, launch: Launch, root: str, nested: Iterable[str], files: Files) -> Iterator[NativeFile]:
        """The files that the client may load, in its order. `nested` is the folders that hold a marker."""

    def skips(self, launch: Launch, root: str, files: Files) -> Callable[[str], bool]:
        """Which paths the client's own settings keep it from loading."""
        return lambda path: False

    def read(self, text: str, file: NativeFile) -> tuple[FrontMatter, str]:
        """A native file's settings, and the text that reaches the model."""
        return FrontMatter(), text

    def imports(self, text: str) -> tuple[str, ...]:
        return ()

    def loads(self, file: NativeFile, real_path: str, launch: Launch) -> bool:
        """Whether the client can be counted on to load the file unasked. If not, livectx sends it."""
        return not file.displaced

    def subagent_reset(self, agent_type: str, launch: Launch) -> Reset:
        return Reset.DISK

    def forked_from(self, event: HookEvent, now: float) -> str | None:
        """The id of the session that a fork is a copy of, if that can be told."""
        return None

    def dropped(self, event: HookEvent, sent: Sequence[Sent], start: int, launch: Launch) -> tuple[list[Sent], int]:
        """The deliveries that have left the conversation with their turn, and the `start` for the next call.

        `start` is how far the transcript has been read for this, and 0 at first.
        """
        return [], start

    def recall(self, transcript: str) -> Past:
        return Past()

    def read_on(self, transcript: str, offset: int | None) -> tuple[bool, int | None]:
        """Whether the transcript shows a compaction after the offset (None for its end), and the next offset."""
        return False, offset

    def loaded_otherwise(self, transcript: str, texts: Sequence[str]) -> bool:
        """Whether the transcript shows that the project's files were not these texts when the client read them."""
        return False

    @abstractmethod
    def hook_file(self, environment: Environment) -> Path:
        """The settings file that holds the client's hooks, or its plugin."""

    @abstractmethod
    def mcp_place(self, environment: Environment, program: str) -> McpPlace: ...

    def hook_entries(self, command: str) -> Mapping[str, Json]:
        """The entry to add for each event."""
        return {}

    def plugin(self, command: str) -> str:
        """The whole of the hook file, for a client that takes no entries."""
        return ""

    def disabling_setting(self, settings: Json) -> str | None:
        """The setting in its hook file that turns every hook off, if one does."""
        return "disableAllHooks" if settings.get("disableAllHooks") is True else None

    def awaits_user(self, environment: Environment, positions: Mapping[str, tuple[int, int]]) -> bool:
        """Whether it skips the entries at those positions until the user has followed the `advice`."""
        return False


def folders_below(top: str, folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if folder != top and is_within(folder, top)]


def user_home(environment: Environment) -> str:
    return environment.get("HOME") or os.path.expanduser("~")


def text_at(payload: Mapping[str, Any], key: str) -> str:
    value = payload.get(key)
    return value.encode(errors="replace").decode().replace("\0", "") if isinstance(value, str) else ""


def folders_down_to(folder: str, top: str = "/") -> list[str]:
    """`top`, each folder between, and `folder`."""
    chain = [folder]
    while chain[-1] not in (top, "/"):
        chain.append(os.path.dirname(chain[-1]))
    return chain[::-1]
