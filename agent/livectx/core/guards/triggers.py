"""The triggers: what each one's patterns must be like, and which tool calls they match.

A new trigger is a row of `TRIGGERS`, with its two functions.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from livectx.core.clients.actions import Action, FileChange, Run
from livectx.core.guards.expressions import expression_fault, is_added, searchable
from livectx.core.guards.guard import Guard, Surroundings
from livectx.core.guards.mark_syntax import Mark, MarkError, command_words, parse_mark
from livectx.core.guards.scope import is_in_scope, matches_globs
from livectx.core.rules.globs import count_patterns, glob_fault
from livectx.core.rules.marks import MOST_MARKS
from livectx.core.rules.masking import masked
from livectx.text.controls import escaped_line
from livectx.text.measure import one_line
from livectx.text.paths import is_within
from livectx.text.shell.invocations import is_run

MOST_PATTERNS = 50
"""In one mark, once the braces of its globs are expanded."""
_MOST_ARGUMENTS = 100


class Match(NamedTuple):
    """A guard, with the part of a call that it concerns."""

    guard: Guard
    subject: str
    """That part, for a receipt. It has only a path or the mark's own words, so nothing of a command is repeated."""
    position: int = 0
    """That of the command in the call's script."""


class Trigger(NamedTuple):
    example: str
    check: Callable[[str], int]
    """Raises `MarkError` for a pattern that cannot be used, and otherwise says how many patterns it counts as."""
    match: Callable[[Guard, Action, Surroundings], Iterator[Match]]


@lru_cache(maxsize=2 * MOST_MARKS)
def read_mark(words: str) -> Mark | str:
    """Return the mark, or its fault, which completes "the mark ..."."""
    try:
        mark = parse_mark(words, {name: trigger.example for name, trigger in TRIGGERS.items()})
        trigger = TRIGGERS.get(mark.trigger or "")
        count = sum((*map(trigger.check, mark.patterns), *map(_check_glob, mark.places))) if trigger else 0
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


def _match_commands(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    for run in action.runs:
        for actual in run.invocations:
            if actual.program not in guard.programs:
                continue
            if around.is_late():
                return
            named = (words for words, wanted in guard.commands.items() if is_run(wanted, actual))
            if (words := next(named, None)) and _runs_in_scope(guard, run, around):
                yield Match(guard, as_code(words), run.position)


def _runs_in_scope(guard: Guard, run: Run, around: Surroundings) -> bool:
    if guard.rule.scope is None:
        return True
    arguments = (word.partition("=")[2] if word.startswith("-") else word for word in run.command.words[1:])
    paths = (around.path_in(run, word) for word in list(filter(None, arguments))[:_MOST_ARGUMENTS])
    # A folder is in scope if any file in it would be, as `web` is for `web/**`.
    return any(is_in_scope(guard, path) or is_in_scope(guard, f"{path}/_") for path in (run.folder, *paths) if path)


def _match_edits(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    return _first_change(guard, guard.mark.patterns, action, around, lambda change: True)


def _match_writes(guard: Guard, action: Action, around: Surroundings) -> Iterator[Match]:
    def adds_a_match(change: FileChange) -> bool:
        new, old = _new_text(change), cache(partial(_old_text, change, around))
        return bool(new) and any(is_added(one, new or b"", old, around.is_late) for one in guard.mark.patterns)

    return _first_change(guard, guard.mark.places, action, around, adds_a_match)


def _first_change(
    guard: Guard, globs: tuple[str, ...], action: Action, around: Surroundings, counts: Callable[[FileChange], bool]
) -> Iterator[Match]:
    """Without globs, any file in the guard's scope will do."""

    def is_concerned(path: str) -> bool:
        return is_in_scope(guard, path) and (
            not globs or matches_globs(guard, globs, path, around.root, around.user_home)
        )

    for change in action.changes:
        if around.is_late():
            return
        if any(map(is_concerned, {change.path, change.real_path})) and counts(change):
            path = masked(change.path, change.known_part, is_concerned)
            shown = path[len(around.root) :].lstrip("/") if is_within(path, around.root) else path
            yield Match(guard, f"an edit of {as_code(shown)}", change.position or 0)
            return


def _new_text(change: FileChange) -> bytes | None:
    return searchable("\n".join(edit.new for edit in change.edits))


def _old_text(change: FileChange, around: Surroundings) -> bytes | None:
    if all(edit.old is not None for edit in change.edits):
        return searchable("\n".join(edit.old or "" for edit in change.edits))
    whole = around.text_of(change.path)
    return None if whole is None else searchable(whole)


TRIGGERS: Mapping[str, Trigger] = {
    "run": Trigger("npm install", _check_command, _match_commands),
    "edit": Trigger("src/generated/**", _check_glob, _match_edits),
    "write": Trigger(r"console\.log", _check_expression, _match_writes),
}
