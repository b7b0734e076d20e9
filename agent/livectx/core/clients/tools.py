"""Reading a tool call as an action. Each client says in a table what kind of tool each of its names stands for."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import NamedTuple

from livectx.core.clients.actions import Action, Edit, FileUse, Result, Run, ToolCall
from livectx.core.clients.mentions import PathFinder
from livectx.core.clients.patches import patch_edits
from livectx.core.clients.values import text_at
from livectx.plumbing.grouping import grouped
from livectx.plumbing.lookups import existing_part
from livectx.text.shell.files import (
    SOME_FILE,
    Written,
    files_read,
    files_written,
    named_in_inline_script,
    output_of,
    with_text,
)
from livectx.text.shell.invocations import folder_option, invocations
from livectx.text.shell.script import Command

MOST_FILES = 1000
# Each client has its own names for the same arguments.
_WHOLE_TEXT_KEYS = ("content", "file_text")
_OLD_AND_NEW_KEYS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("oldText", "newText"),
)


_MCP_PATH_KEYS = ("path", "file_path", "filePath", "relative_path", "source", "destination")
_MCP_WRITING = re.compile(
    r"(?i)(?:write|edit|create|move|rename|delete|remove|replace|append|insert)\w*?(?:file|content|text|symbol|lines)"
)
_MCP_READING = re.compile(r"(?i)(?:read|get|view)\w*?file")
_POWERSHELL_CALL = re.compile(r"(?m)(^|;|\|\||&&)\s*& ")


class ToolKind(Enum):
    SHELL = auto()
    POWERSHELL = auto()
    """Its plain commands read like those of a shell."""
    READ = auto()
    EDIT = auto()
    """It takes a whole text, old and new strings, or a cell of a notebook."""
    PATCH = auto()
    DELETE = auto()


class Tool(NamedTuple):
    kind: ToolKind
    loads_rules: bool = False
    """Whether the client then loads the scoped native files for the tool's paths."""


SHELL, POWERSHELL, READ, EDIT, PATCH, DELETE = map(Tool, ToolKind)


def loading(tool: Tool) -> Tool:
    return tool._replace(loads_rules=True)


def matcher(tools: Mapping[str, Tool], mcp_tools: str, *, with_reads: bool = True) -> str:
    """A hook's matcher for those tools. Without the anchors, a part of another tool's name would match."""
    names = (name for name, tool in tools.items() if with_reads or tool.kind is not ToolKind.READ)
    return f"^({'|'.join((*names, mcp_tools))})$"


def with_file_tool(action: Action, call: ToolCall, tool: Tool, paths: Sequence[str], finder: PathFinder) -> Action:
    """`paths` is what the client may take the call's path for."""
    if action.result is Result.FAILED:
        return action
    match tool.kind:
        case ToolKind.READ:
            return action._replace(reads=tuple(FileUse(path, finder.real_path(path), path) for path in paths))
        case ToolKind.PATCH:
            edits = patch_edits(text_at(call.given, "command") or text_at(call.given, "patchText"), finder.absolute)
        case ToolKind.DELETE:
            edits = (Edit(path, None, "") for path in paths)
        case _:
            edits = (edit for path in paths for edit in _edits_of_file(call, path))
    return action._replace(changes=changes_by(edits, finder))


def with_mcp_tool(action: Action, call: ToolCall, finder: PathFinder) -> Action:
    """One counts as a file tool if its name plainly says so, unless it is about a repository on some server."""
    name = action.mcp_names[0].partition("/")[2]
    if action.result is Result.FAILED or not call.given.keys().isdisjoint(("owner", "repo", "project_id")):
        return action
    paths = list(filter(None, (finder.absolute(text_at(call.given, key)) for key in _MCP_PATH_KEYS)))
    if _MCP_WRITING.search(name):
        uses = (FileUse(path, finder.real_path(path), existing_part(path, finder.root)) for path in paths)
        return action._replace(changes=tuple(use._replace(edits=tuple(_edits_of_file(call, use.path))) for use in uses))
    return with_file_tool(action, call, READ, paths, finder) if _MCP_READING.search(name) else action


def with_script(action: Action, text: str, finder: PathFinder, folder: str) -> Action:
    """`folder` is the real path of the one in which it starts. Its changes stand whatever its result."""
    script = finder.script(text)
    runs = tuple(_run(at, command, finder, folder) for at, command in enumerate(script.commands if script else ()))
    reads, changes, may_change, printed = list[FileUse](), list(_patches(runs, finder)), list[FileUse](), None
    for run in runs:
        command = run.command
        given = printed if command.given is None else command.given
        output = output_of(command, given)
        written = [with_text(word, output, appends=command.appends) for word in command.writes]
        read, named = list(command.reads), list[str]()
        for actual in run.invocations:
            written += files_written(actual, given)
            read += files_read(actual)
            named += named_in_inline_script(actual, given)
        if written or read or named:
            changes += _uses(run, finder, written)
            reads += _uses(run, finder, map(Written, read))
            may_change += _uses(run, finder, map(Written, named))
        printed = output if "|" in text and not command.writes else None
        if len(reads) + len(changes) + len(may_change) > MOST_FILES:
            break
    return action._replace(
        script=text, runs=runs, reads=tuple(reads), changes=tuple(changes), may_change=tuple(may_change)
    )


def as_shell_script(powershell: str) -> str:
    return _POWERSHELL_CALL.sub(r"\1", powershell).replace("\\", "/")


def changes_by(edits: Iterable[Edit], finder: PathFinder, position: int | None = None) -> tuple[FileUse, ...]:
    files = islice(grouped(edits, lambda edit: edit.path).items(), MOST_FILES)
    return tuple(FileUse(path, finder.real_path(path), path, tuple(own), position) for path, own in files)


def path_in(folder: str | None, word: str, finder: PathFinder) -> str:
    """Return the path that a word of a command names. It is empty if only running the command could tell."""
    # A variable at the start may stand for any folder, but `out/$name` is known to be in `out`.
    if word.startswith(("$", "`", "/dev/", ">(", "<(")) or word == "-":
        return ""
    folder = "/" if word.startswith(("/", "~/")) else folder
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


def _run(position: int, command: Command, finder: PathFinder, start: str) -> Run:
    def entered(word: str | None, folder: str | None) -> str | None:
        path = folder if word == "." else word and path_in(folder, word, finder)
        return finder.real_path(path) if path else None

    started, folder = invocations(command.words), entered(command.folder, start)
    named = next(filter(None, map(folder_option, started)), ".")
    return Run(position, command, started, folder, entered(named, folder))


def _uses(run: Run, finder: PathFinder, named: Iterable[Written]) -> Iterator[FileUse]:
    folder = run.works_in if run.command.words[:1] == ("git",) and not run.command.writes else run.folder
    for word, texts, sources in islice(named, MOST_FILES):
        if not (path := path_in(folder, word, finder)):
            continue
        if sources and (word.endswith("/") or len(sources) > 1 or finder.look_up(os.path.isdir, path)):
            paths = [os.path.join(path, os.path.basename(source.rstrip("/"))) for source in sources]
        else:
            paths = [path] if word == SOME_FILE else finder.expanded(path)
        for path in paths:
            edits = tuple(Edit(path, old, new) for old, new in texts)
            yield FileUse(path, finder.real_path(path), existing_part(path, finder.root), edits, run.position)


def _patches(runs: Sequence[Run], finder: PathFinder) -> Iterator[FileUse]:
    """Those of Codex's `apply_patch` program. A script that runs nothing else is reported again, as its own tool."""
    programs = [run.command.words[0] for run in runs if run.command.words]
    if programs in (["apply_patch"], ["cd", "apply_patch"]) and runs[-1].command.data:
        return
    for run in (run for run in runs if run.command.words[:1] == ("apply_patch",)):
        for patch in (*run.command.words[1:], *run.command.data):
            yield from changes_by(patch_edits(patch, partial(path_in, run.folder, finder=finder)), finder, run.position)
