"""Which guards a tool call matches."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from livectx.guards.calls import Call, Change, Run, Surroundings
from livectx.guards.commands import Invocation, is_run
from livectx.guards.expressions import is_added
from livectx.guards.guard import Guard
from livectx.guards.in_force import GuardSet
from livectx.rules.globs import Scope
from livectx.rules.marks import MOST_MARKS
from livectx.rules.masking import masked
from livectx.text.paths import is_within

_MOST_ARGUMENTS = 100


class Match(NamedTuple):
    """A match is a guard with the part of a call that it concerns."""

    guard: Guard
    command: str = ""
    """In the mark's own words, so that nothing of the call is repeated."""
    position: int = 0
    """That of the command in the call's script."""
    path: str = ""


def find_matches(guards: GuardSet, call: Call) -> list[Match]:
    """A guard matches each command that it concerns, and the first such file. When time runs out, no more match."""
    found = list(_on_commands(guards, call)) if guards.by_program else []
    for guard in guards.on_files if guards.on_files and call.changes else ():
        for change in call.changes:
            if call.around.is_late():
                return found
            if _concerns_change(guard, change, call.around):
                found.append(Match(guard, path=_masked_path(guard, change, call.around)))
                break
    return found


def is_in_scope(guard: Guard, path: str) -> bool:
    return guard.rule.scope is None or guard.rule.scope.matches(path)


def matches_globs(guard: Guard, globs: tuple[str, ...], path: str, root: str, user_home: str) -> bool:
    """As in a rule's own globs, the last one that matches decides, and one that begins with `!` excludes."""
    return _matches_globs(globs, guard.folder, path, root, user_home)


# Guards often share their globs, and a session edits the same files again.
@lru_cache(maxsize=MOST_MARKS)
def _matches_globs(globs: tuple[str, ...], own_folder: str | None, path: str, root: str, user_home: str) -> bool:
    is_inside = is_within(path, root)
    for glob in reversed(globs):
        readings = _readings(glob.removeprefix("!"), own_folder, root, user_home, is_inside=is_inside)
        if any(scope.matches(path) for scope in readings):
            return not glob.startswith("!")
    return False


@lru_cache(maxsize=2 * MOST_MARKS)
def _readings(glob: str, own_folder: str | None, root: str, user_home: str, *, is_inside: bool) -> Sequence[Scope]:
    """A glob counts from the project, and from the folder that the guard's file is for. It may also be absolute."""
    for name, folder in (("~", user_home), (root, root), (user_home, user_home)):
        if glob.startswith(f"{name}/"):
            return [Scope(folder, (glob.removeprefix(name),))]
    if not is_inside:
        return [Scope("/", (glob,))] if glob.startswith("/") else []
    is_related = own_folder and (is_within(own_folder, root) or is_within(root, own_folder))
    folders = {root, own_folder if own_folder and is_related else root}
    return [Scope(folder, (glob,)) for folder in folders]


def _on_commands(guards: GuardSet, call: Call) -> Iterator[Match]:
    for run in call.runs:
        for actual in run.invocations:
            for guard in guards.by_program.get(actual.program, ()):
                if call.around.is_late():
                    return
                if (words := _words_for(guard, actual)) and _runs_in_scope(guard, run, call):
                    yield Match(guard, words, run.position)


def _words_for(guard: Guard, actual: Invocation) -> str | None:
    """Return the first of the mark's commands that an invocation runs."""
    for at, wanted in enumerate(guard.commands):
        if is_run(wanted, actual):
            return guard.mark.patterns[at]
    return None


def _runs_in_scope(guard: Guard, run: Run, call: Call) -> bool:
    if guard.rule.scope is None:
        return True
    arguments = (word.partition("=")[2] if word.startswith("-") else word for word in run.command.words[1:])
    paths = (call.path_in(run, word) for word in list(filter(None, arguments))[:_MOST_ARGUMENTS])
    folder = call.folder_of(run)
    # A folder is in scope if any file in it would be, as `web` is for `web/**`.
    return any(is_in_scope(guard, path) or is_in_scope(guard, f"{path}/_") for path in (folder, *paths) if path)


def _masked_path(guard: Guard, change: Change, around: Surroundings) -> str:
    return masked(change.path, change.known_part, partial(_concerns_path, guard, around))


def _concerns_path(guard: Guard, around: Surroundings, path: str) -> bool:
    globs = guard.mark.patterns if guard.mark.trigger == "edit" else guard.mark.places
    return (not globs or matches_globs(guard, globs, path, around.root, around.user_home)) and is_in_scope(guard, path)


def _concerns_change(guard: Guard, change: Change, around: Surroundings) -> bool:
    is_edit = guard.mark.trigger == "edit"
    if not (is_edit or change.parts) or not any(_concerns_path(guard, around, path) for path in change.paths):
        return False
    if is_edit:
        return True
    new = change.new_text
    return new is not None and any(
        is_added(expression, new, lambda: change.old_text, around.is_late) for expression in guard.mark.patterns
    )
