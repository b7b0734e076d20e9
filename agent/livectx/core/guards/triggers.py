"""The triggers: what each one's patterns must be like, and which tool calls they match.

A new trigger is a row of `TRIGGERS`, with its two functions.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from typing import NamedTuple

from livectx.core.clients.actions import Action, FileUse, Run
from livectx.core.guards.expressions import MOST_TEXT_BYTES, expression_fault, is_added, searchable
from livectx.core.guards.guard import Guard, Surroundings, invocation_of
from livectx.core.guards.mark_syntax import Mark, MarkError, command_words, parse_mark
from livectx.core.guards.scope import concerns_file, is_on_branch
from livectx.core.rules.globs import count_patterns, glob_fault
from livectx.core.rules.marks import MOST_MARKS
from livectx.core.rules.masking import masked
from livectx.text.controls import escaped_line
from livectx.text.markdown import with_line_feeds
from livectx.text.measure import one_line
from livectx.text.paths import is_within
from livectx.text.shell.invocations import branch_after, fits, is_guarded, is_run

MOST_PATTERNS = 50
"""In one mark, once the braces of its globs are expanded."""
_MOST_ARGUMENTS = 100
_MAKES_A_FOLDER = re.compile(r"mktemp|/tmp\b|TMPDIR|git (?:init|clone)")


class Match(NamedTuple):
    """A guard, with the part of a call that it concerns."""

    guard: Guard
    pattern: str
    """The part of the mark that matched."""
    subject: str
    """That part, for a receipt. It has only a path or the mark's own words, so nothing of a command is repeated."""
    position: int = 0
    """That of the command in the call's script."""


class Trigger(NamedTuple):
    example: str
    check: Callable[[str], int]
    """Raises `MarkError` for a pattern that cannot be used, and otherwise says how many patterns it counts as."""
    match: Callable[[Guard, Action, Surroundings], Iterator[Match]]
    check_exception: Callable[[str], int] | None = None
    """The same as `check`, where what follows `except` is written otherwise than a pattern."""


@lru_cache(maxsize=2 * MOST_MARKS)
def read_mark(words: str) -> Mark | str:
    """Return the mark, or its fault, which completes "the mark ..."."""
    try:
        mark = parse_mark(words, {name: trigger.example for name, trigger in TRIGGERS.items()})
        count = sum(map(_check_glob, mark.places))
        if trigger := TRIGGERS.get(mark.trigger or ""):
            count += sum(map(trigger.check, mark.patterns))
            count += sum(map(trigger.check_exception or trigger.check, mark.exceptions))
    except MarkError as error:
        return str(error)
    return f"is past the limit of {MOST_PATTERNS} commands, globs and expressions" if count > MOST_PATTERNS else mark


def find_matches(guards: Sequence[Guard], action: Action, around: Surroundings) -> list[Match]:
    """When time runs out, no more guards match."""
    found: list[Match] = []
    for guard in guards:
        if trigger := TRIGGERS.get(guard.mark.trigger or ""):
            found += trigger.match(guard, action, around)
    return sorted(found, key=lambda match: match.position)


def as_code(text: str) -> str:
    return f"`{escaped_line(one_line(text, 200))}`"


def _check_command(command: str) -> int:
    command_words(command)
    return 1


def _check_glob(glob: str) -> int:
    if fault := glob_fault(glob):
        raise MarkError(f"has the glob `{one_line(glob, 60)}`, which {fault}")
    return count_patterns([glob])


def _check_expression(expression: str) -> int:
    if fault := expression_fault(expression):
        raise MarkError(f"has the expression `{one_line(expression, 60)}`, which {fault}")
    return 1


def _check_tool(name: str) -> int:
    if not re.fullmatch(r"[^/\s]+/[^/\s]+", name):
        raise MarkError(
            f"has `{one_line(name, 60)}`, which must be an MCP server and its tool, such as `jira/create_*`"
        )
    return 1


def _match_commands(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    for run in action.runs:
        for actual in run.invocations:
            if not any(fits(wanted.program, actual.program) for wanted in guard.commands.values()):
                continue
            if around.is_late():
                return
            words = next((words for words, wanted in guard.commands.items() if is_guarded(wanted, actual)), None)
            if not words or any(is_run(invocation_of(exception), actual) for exception in guard.mark.exceptions):
                continue
            if _concerns_run(guard, run, action, around) and is_on_branch(guard, partial(_branch, run, action, around)):
                yield Match(guard, words, as_code(words), run.position)


def _concerns_run(guard: Guard, run: Run, action: Action, around: Surroundings) -> bool:
    # A folder that only the script knows is mostly the project, unless the script has just made one.
    if (folder := run.works_in or (None if _MAKES_A_FOLDER.search(action.script) else around.root)) is None:
        return guard.rule.personal and not (guard.mark.required or guard.rule.scope)
    if guard.mark.required:
        # What is required of a package is due at a commit from anywhere in its work tree.
        own = guard.folder if guard.folder and is_within(guard.folder, around.root) else around.root
        tree = around.work_tree_of(own)
        return around.work_tree_of(folder) == tree if tree else is_within(folder, own)
    arguments = (word.partition("=")[2] if word.startswith("-") else word for word in run.command.words[1:])
    named = (around.path_in(run.works_in, word) for word in islice(filter(None, arguments), _MOST_ARGUMENTS))
    # A folder is in scope if any file in it would be, as `web` is for `web/**`.
    paths = (one for path in chain([folder], named) if path for one in (path, f"{path}/_"))
    return any(concerns_file(guard, (), path, around) for path in paths)


def _branch(run: Run, action: Action, around: Surroundings) -> str:
    """`git switch -c fix && git commit` commits on `fix`."""
    for earlier in reversed(action.runs[: run.position]):
        if earlier.works_in == run.works_in and (
            branch := next(filter(None, map(branch_after, earlier.invocations)), "")
        ):
            return branch
    return around.branch_at(run.works_in or around.root)


def _match_edits(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    def folders_above(use: FileUse) -> Iterator[str]:
        """Removing `src` removes `src/generated` too."""
        name = (around.in_project(use.path) or "").removeprefix(f"{around.root}/")
        inner = (glob for glob in guard.mark.patterns if name and not use.edits and glob.startswith(f"{name}/"))
        return (f"{around.root}/{glob.replace('*', '_')}" for glob in inner)

    for change in action.changes:
        above = (change._replace(path=path, real_path=path, known_part=path) for path in folders_above(change))
        if match := _first_file(guard, guard.mark.patterns, [change], "an edit", around):
            yield match
            return
        if match := _first_file(guard, guard.mark.patterns, above, "an edit", around):
            yield match._replace(subject=f"an edit of {as_code(match.pattern)}")
            return


def _match_reads(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    if match := _first_file(guard, guard.mark.patterns, action.reads, "a read", around):
        yield match


def _match_writes(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    for change in (change for change in action.changes if change.edits):
        if match := _first_file(guard, guard.mark.places, [change], "an edit", around):
            before, after = _texts(change, around)
            added = (one for one in guard.mark.patterns if after and is_added(one, after, before, around.is_late))
            if expression := next(added, None):
                yield match._replace(pattern=expression)
                return


def _match_tools(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    def is_called(pattern: str) -> bool:
        # Clients put an underscore in place of what a tool's name must not have.
        wanted, *names = (re.sub(r"[-. ]", "_", name.lower()) for name in (pattern, *action.mcp_names))
        return any(fits(wanted, name) for name in names)

    pattern = next(filter(is_called, guard.mark.patterns), None) if action.mcp_names else None
    is_excepted = any(map(is_called, guard.mark.exceptions))
    if pattern and not is_excepted and is_on_branch(guard, partial(around.branch_at, around.root)):
        yield Match(guard, pattern, as_code(pattern))


def _first_file(
    guard: Guard, globs: tuple[str, ...], uses: Iterable[FileUse], what: str, around: Surroundings
) -> Match | None:
    def is_concerned(path: str) -> bool:
        is_excepted = guard.mark.exceptions and concerns_file(guard, guard.mark.exceptions, path, around)
        return not is_excepted and concerns_file(guard, globs, path, around)

    for use in uses:
        if around.is_late():
            break
        # What has no new text may be a folder.
        paths = dict.fromkeys((use.path, use.real_path, *(() if use.edits else [f"{use.path}/_"])))
        if (found := next(filter(is_concerned, paths), None)) and is_on_branch(guard, partial(around.branch_at, found)):
            path = masked(use.path, use.known_part, lambda one: is_concerned(one) or is_concerned(f"{one}/_"))
            shown = path[len(around.root) :].lstrip("/") if is_within(path, around.root) else path
            glob = next((glob for glob in globs if concerns_file(guard, (glob,), found, around)), "")
            return Match(guard, glob, f"{what} of {as_code(shown)}", use.position or 0)
    return None


# Every `write` guard asks about the same change in turn.
@lru_cache(maxsize=1)
def _texts(change: FileUse, around: Surroundings) -> tuple[bytes | None, bytes | None]:
    """Return the file's text before and after, or where that cannot be told, the texts that the call gives."""
    before = after = around.text_of(change.path)
    for edit in change.edits:
        old, new = with_line_feeds(edit.old or ""), with_line_feeds(edit.new)
        if edit.old is None:
            after = new
        elif after is not None and old in after and after.count(old or "\0") * len(new) <= MOST_TEXT_BYTES:
            after = after.replace(old, new) if old else f"{after}\n{new}"
        else:
            before = "\n".join(one.old or "" for one in change.edits)
            after = "\n".join(one.new for one in change.edits)
            break
    return None if before is None else searchable(before), searchable(after or "")


TRIGGERS: Mapping[str, Trigger] = {
    "run": Trigger("npm install", _check_command, _match_commands),
    "edit": Trigger("src/generated/**", _check_glob, _match_edits),
    "write": Trigger(r"console\.log", _check_expression, _match_writes, check_exception=_check_glob),
    "read": Trigger(".env", _check_glob, _match_reads),
    "tool": Trigger("jira/create_*", _check_tool, _match_tools),
}
