"""A tool call as guards see it: the programs that it runs, and the files that it changes."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

from livectx.clients.actions import Action
from livectx.guards.commands import Invocation, invocations
from livectx.guards.expressions import searchable
from livectx.text.measure import digest
from livectx.text.paths import is_within
from livectx.text.shell import Command, parse_script

MOST_FILES = 1000


class Surroundings(Protocol):
    """What a decision needs to know of the disk and the time."""

    root: str
    user_home: str
    clock: Callable[[], float]

    def absolute(self, word: str, folder: str) -> str:
        """Return the path that a word names, with the links above it resolved. It is empty if there is none."""

    def real_path(self, path: str) -> str: ...

    def is_excluded(self, path: str) -> bool: ...

    def existing_part(self, path: str) -> str:
        """Return the longest start of a path that exists in the project."""

    def text_of(self, path: str) -> str | None:
        """Return what a file holds: an empty text if there is no file, and None if it cannot be told."""

    def is_late(self) -> bool:
        """Whether the time for this decision has run out."""


class Run(NamedTuple):
    """A run is one command of a call's script."""

    position: int
    command: Command
    invocations: tuple[Invocation, ...]


class Change:
    """A change is all that a call does to one file."""

    def __init__(self, path: str, around: Surroundings, position: int | None = None) -> None:
        self.path, self._around = path, around
        self.position = position
        """That of the command which is redirected into the file. A file tool or a patch has none."""
        self.parts: list[tuple[str | None, str]] = []
        """Each text that is replaced, or None for the whole file, and the text that takes its place."""

    @cached_property
    def paths(self) -> frozenset[str]:
        """A change to a link is a change to its target."""
        return frozenset((self.path, self._around.real_path(self.path)))

    @cached_property
    def known_part(self) -> str:
        """The start of its path that may be stored and repeated. The target of a redirection may be any word."""
        root = self._around.root
        if self._around.is_excluded(self.path):
            return root if is_within(self.path, root) else ""
        return self.path if self.position is None else self._around.existing_part(self.path)

    @cached_property
    def new_text(self) -> bytes | None:
        return searchable("\n".join(new for _, new in self.parts))

    @cached_property
    def old_text(self) -> bytes | None:
        if all(old is not None for old, _ in self.parts):
            return searchable("\n".join(old or "" for old, _ in self.parts))
        whole = self._around.text_of(self.path)
        return None if whole is None else searchable(whole)


class Call:
    """Reads an action as far as the guards ask. A script that does not parse runs nothing."""

    def __init__(self, action: Action, around: Surroundings) -> None:
        self.action, self.around = action, around

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        script = parse_script(self.action.script, self.around.clock) if self.action.script else None
        commands = script.commands if script else ()
        return tuple(Run(position, one, invocations(one.words)) for position, one in enumerate(commands))

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        by_path: dict[str, Change] = {}
        for edit in self.action.edits:
            if edit.path not in by_path and len(by_path) < MOST_FILES:
                by_path[edit.path] = Change(edit.path, self.around)
            if edit.path in by_path:
                by_path[edit.path].parts.append((edit.old, edit.new))
        return (*by_path.values(), *self._redirections())

    @cached_property
    def fingerprint(self) -> str:
        """It is equal for the same call made again."""
        texts = (text or "" for edit in self.action.edits for text in edit)
        return digest(self.action.script.strip(), *texts)

    def folder_of(self, run: Run) -> str | None:
        """Return where a command runs, if that can be told."""
        if (folder := run.command.folder) in (None, "."):
            return folder and self.action.folder
        path = self.around.absolute(folder or "", self.action.folder)
        return self.around.real_path(path) if path else None

    def path_in(self, run: Run, word: str) -> str:
        """Return the path that a word of a command names. It is empty if only running the command could tell."""
        folder = "/" if word.startswith(("/", "~/")) else self.folder_of(run)
        return self.around.absolute(word, folder) if folder else ""

    def _redirections(self) -> Iterator[Change]:
        for run in self.runs if ">" in self.action.script else ():
            # A variable at the start may stand for any folder, but `out/$name` is known to be in `out`.
            words = (word for word in run.command.writes if not word.startswith(("$", "`", "/dev/", ">(")))
            paths = (self.path_in(run, word) for word in words)
            yield from (Change(path, self.around, run.position) for path in paths if path)
