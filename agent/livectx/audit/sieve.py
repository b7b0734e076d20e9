"""Telling from a command's text alone that it cannot concern the guards, so that the replay need not parse it. Pure.

The sieve decides nothing: whatever it lets through is put to the guards' own step. It may let too much through, and
never too little.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from livectx.core.guards.guard import invocation_of
from livectx.core.guards.in_force import GuardSet
from livectx.text.shell.files import IN_PLACE_EDITORS, WRITERS
from livectx.text.shell.spellings import has_spellings

_Pattern = tuple[str, re.Pattern[str]]
"""It comes with a part of every match, which is quicker to look for."""
_Words = tuple[_Pattern, ...]
"""Patterns that must all be found in a command."""

_REDIRECTION = ">", re.compile(r">(?!&\d|\s*/dev/)")
_IN_PLACE = "-", re.compile(r"-(?<=\s-)(?:\w*i|-in-place)")


class Concern(NamedTuple):
    """What an event may be to the guards."""

    may_match: bool
    may_change_work: bool
    """Whether it may edit a file or run a required command."""
    may_need_work: bool
    """Whether it may be what a `require` comes before."""


EVERY_CONCERN = Concern(may_match=True, may_change_work=True, may_need_work=True)


class Sieve:
    def __init__(self, guards: GuardSet) -> None:
        marks = [guard.mark for guard in guards.guards]
        triggers = {mark.trigger for mark in marks}
        self._judges_reads, self._judges_changes = "read" in triggers, not triggers.isdisjoint(("edit", "write"))
        self._judged = _words_of(one for guard in guards.guards if not guard.mark.required for one in guard.commands)
        self._gated = _words_of(one for guard in guards.guards if guard.mark.required for one in guard.commands)
        self._required = _words_of(command for mark in marks for command in mark.required)
        self._writing: list[_Words] = [
            (_REDIRECTION,),
            *((_word(program),) for program in WRITERS),
            *((_word(program), _IN_PLACE) for program in IN_PLACE_EDITORS),
        ]

    def concern(self, command: str) -> Concern:
        # In `$'...'`, an escape stands for another character.
        if "$'" in command:
            return EVERY_CONCERN
        text = without_quoting(command)
        may_write, is_gated = _has_any(text, self._writing), _has_any(text, self._gated)
        may_match = self._judges_reads or (may_write and self._judges_changes) or _has_any(text, self._judged)
        return Concern(may_match or is_gated, may_write or _has_any(text, self._required), is_gated)


def without_quoting(command: str) -> str:
    """Each word that the shell makes of the command then stands in the text, in small letters."""
    return command.lower().replace("\\\n", "").replace("\\", "").replace('"', "").replace("'", "")


def _words_of(commands: Iterable[str]) -> list[_Words]:
    """Any run of a command has its program, and also its subcommand unless that has other spellings."""
    found = list[_Words]()
    for program, arguments in map(invocation_of, commands):
        is_spelt_one_way = "*" not in program and not has_spellings(program)
        found.append(tuple(map(_word, (*arguments[:is_spelt_one_way], program))))
    return list(dict.fromkeys(found))


def _word(word: str) -> _Pattern:
    """Only its leading letters count, since the rest may be a wildcard or a version."""
    letters = re.split("[^a-z]", word.lower())[0]
    # With the letters first, the search can skip to them.
    pattern = f"{letters}(?<![a-z_-]{letters})" + ("(?![a-z_])" if letters == word.lower() else "")
    return letters, re.compile(pattern if letters else "")


def _has_any(text: str, choices: Iterable[_Words]) -> bool:
    for patterns in choices:
        for part, pattern in patterns:
            if part not in text or not pattern.search(text):
                break
        else:
            return True
    return False
