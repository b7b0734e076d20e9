"""Reading a tool call as an action. Each client says in a table what kind of tool each of its names stands for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import NamedTuple

from livectx.core.clients.actions import Action, Edit, FileChange, Result, Run, ToolCall
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.patches import patch_edits
from livectx.core.clients.values import text_at
from livectx.plumbing.lookups import existing_part
from livectx.text.shell.invocations import invocations

MOST_FILES = 1000
# Each client has its own names for the same arguments.
_WHOLE_TEXT_KEYS = ("content", "file_text")
_OLD_AND_NEW_KEYS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("oldText", "newText"),
)


class ToolKind(Enum):
    SHELL = auto()
    READ = auto()
    EDIT = auto()
    """It takes a whole text, old and new strings, or a cell of a notebook."""
    PATCH = auto()
    DELETE = auto()


class Tool(NamedTuple):
    """A row of a client's table of tools."""

    kind: ToolKind
    loads_rules: bool = False
    """Whether the client then loads the scoped native files for the tool's paths."""


SHELL, READ, EDIT, PATCH, DELETE = map(Tool, ToolKind)


def loading(tool: Tool) -> Tool:
    return tool._replace(loads_rules=True)


def acting(tools: Mapping[str, Tool]) -> list[str]:
    """The names of the tools that run or change something."""
    return [name for name, tool in tools.items() if tool.kind is not ToolKind.READ]


def read_call(call: ToolCall, tool: Tool | None, result: Result, finder: PathFinder, folder: str) -> Action:
    """`folder` is the real path of the one in which the call starts."""
    action, given = Action(call.name, result), call.given
    if tool is SHELL:
        return with_script(action, text_at(given, "command"), finder, folder)
    if tool is None or result is Result.FAILED:
        return action
    paths = finder.in_path_arguments(given)[:1]
    match tool.kind:
        case ToolKind.READ:
            return action._replace(reads=paths)
        case ToolKind.PATCH:
            edits = patch_edits(text_at(given, "command") or text_at(given, "patchText"), finder.absolute)
        case ToolKind.DELETE:
            edits = (Edit(path, None, "") for path in paths)
        case _:
            edits = (edit for path in paths for edit in _edits_of_file(call, path))
    return action._replace(changes=changes_by(edits, finder))


def with_script(action: Action, text: str, finder: PathFinder, folder: str) -> Action:
    """A script that failed may have changed files first, so its changes stand whatever its result."""
    script = finder.script(text)
    runs = tuple(
        Run(position, command, invocations(command.words), _folder_of(command.folder, finder, folder))
        for position, command in enumerate(script.commands if script else ())
    )
    changes = (*_redirections(runs, finder), *_patches(runs, finder))
    return action._replace(script=text, runs=runs, changes=changes[:MOST_FILES])


def changes_by(edits: Iterable[Edit], finder: PathFinder, position: int | None = None) -> tuple[FileChange, ...]:
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.path, []).append(edit)
    files = islice(by_path.items(), MOST_FILES)
    return tuple(FileChange(path, finder.real_path(path), path, tuple(own), position) for path, own in files)


def path_in(run: Run, word: str, finder: PathFinder) -> str:
    """Return the path that a word of a command names. It is empty if only running the command could tell."""
    folder = "/" if word.startswith(("/", "~/")) else run.folder
    return finder.absolute(word, folder) if folder else ""


def _edits_of_file(call: ToolCall, path: str) -> Iterator[Edit]:
    given = call.given
    yield from (Edit(path, None, text_at(given, key)) for key in _WHOLE_TEXT_KEYS if key in given)
    if "notebook_path" in given:
        # The call does not say what the cell held before.
        yield Edit(path, "", "" if given.get("edit_mode") == "delete" else text_at(given, "new_source"))
    listed = given.get("edits")
    for change in listed if isinstance(listed, list) else [given]:
        for old, new in _OLD_AND_NEW_KEYS:
            if isinstance(change, dict) and old in change:
                yield Edit(path, text_at(change, old) or None, text_at(change, new))


def _folder_of(place: str | None, finder: PathFinder, start: str) -> str | None:
    if place in (None, "."):
        return place and start
    path = finder.absolute(place or "", start)
    return finder.real_path(path) if path else None


def _redirections(runs: Sequence[Run], finder: PathFinder) -> Iterator[FileChange]:
    for run in runs:
        # A variable at the start may stand for any folder, but `out/$name` is known to be in `out`.
        words = (word for word in run.command.writes if not word.startswith(("$", "`", "/dev/", ">(")))
        for path in filter(None, (path_in(run, word, finder) for word in words)):
            yield FileChange(path, finder.real_path(path), existing_part(path, finder.root), (), run.position)


def _patches(runs: Sequence[Run], finder: PathFinder) -> Iterator[FileChange]:
    """Those of Codex's `apply_patch` program. A script that runs nothing else is reported again, as its own tool."""
    programs = [run.command.words[0] for run in runs if run.command.words]
    if programs in (["apply_patch"], ["cd", "apply_patch"]) and runs[-1].command.data:
        return
    for run in (run for run in runs if run.command.words[:1] == ("apply_patch",)):
        for patch in (*run.command.words[1:], *run.command.data):
            yield from changes_by(patch_edits(patch, partial(path_in, run, finder=finder)), finder, run.position)
