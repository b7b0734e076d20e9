"""What a client's past sessions look like to the audit. Each client's reader is a module in `histories`."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from pydantic_core import from_json

from livectx.core.clients.actions import Result, ToolCall
from livectx.core.clients.events import Moment
from livectx.text.json_text import Json

MOST_LINE_BYTES = 16 * 1024 * 1024
_BUFFER_BYTES = 128 * 1024
_PARSERS: tuple[Callable[[bytes], object], ...] = (from_json, json.loads)


class PastSession(NamedTuple):
    """A conversation with its subagents."""

    client: str
    id: str
    folder: str
    """Where it began."""
    paths: tuple[str, ...]
    """Its own transcript, and then those of its subagents."""


class PastEvent(NamedTuple):
    """A prompt, a tool call with its result (`STEP`), the end of a turn, or a compaction."""

    moment: Moment
    time: float
    cwd: str
    """For a call, the folder in which it began."""
    key: str = ""
    """It is the same in the copy that a resume or a fork makes, and in no other event of the client's."""
    branch: str = ""
    """It is empty if the transcript does not say."""
    prompt: str = ""
    call: ToolCall | None = None
    """Its name and arguments are those that the client's hook would have been given."""
    result: Result = Result.UNKNOWN
    """`NOT_RUN_YET` for a call that was refused or declined."""
    output: str = ""
    """The end of what a command has printed."""
    job: str = ""
    creates: bool = False
    """Whether the file that it writes is known to be new."""
    read_result: "Callable[[PastEvent], PastEvent] | None" = None
    """Results are most of a transcript and few matter, so a reader may leave the four fields above for this to fill."""

    def with_result(self) -> "PastEvent":
        return self.read_result(self) if self.read_result else self


Skip = Callable[[str, str], None]
"""Is told a transcript's path, and why it or one of its lines could not be read. The reason quotes nothing of it."""


class History(Protocol):
    """A module that reads one client's transcripts."""

    def sessions(self, settings_folder: str, since: float, skip: Skip) -> Iterator[PastSession]:
        """Yield those that were written to since that time. It reads of each only enough to tell its folder."""

    def events(self, session: PastSession, skip: Skip) -> Iterator[PastEvent]:
        """Yield them in order, those of subagents among them, without holding a whole transcript in memory."""


def entries(path: str, skip: Skip, is_wanted: Callable[[bytes], object] = bool) -> Iterator[Json]:
    """Yield the objects of a file of JSON lines."""
    found = (entry_in(line, path, skip) for line in lines(path, skip, is_wanted))
    return (entry for entry in found if entry is not None)


def lines(path: str, skip: Skip, is_wanted: Callable[[bytes], object]) -> Iterator[bytes]:
    """`is_wanted` spares the lines of no interest from being parsed. One that is cut off goes on, to be counted."""
    try:
        with open(path, "rb", buffering=_BUFFER_BYTES) as file:
            while line := file.readline(MOST_LINE_BYTES):
                if len(line) == MOST_LINE_BYTES:
                    while line and not line.endswith(b"\n"):
                        line = file.readline(_BUFFER_BYTES)
                    skip(path, "has a line past the limit of 16 MB")
                elif is_wanted(line) or not line.endswith(b"}\n"):
                    yield line
    except OSError as error:
        skip(path, f"cannot be read ({error.strerror})")


def entry_in(line: bytes, path: str, skip: Skip) -> Json | None:
    # The faster parser refuses half of a surrogate pair, which clients leave where they cut a text.
    for parse in _PARSERS:
        try:
            if isinstance(entry := parse(line), dict):
                return entry
        except (ValueError, RecursionError):
            pass
    if line.strip():
        skip(path, "has a line that is cut off or is not JSON")
    return None
