"""What is certain at a point of a shell script, whichever way the shell came there. Pure.

A fact is that an option of the shell is on, or that a command has succeeded. A set of facts is an integer with one
bit for each, so `a & b` is what is still certain where two ways meet, and costs little however long the script is.
"""

from collections.abc import Sequence
from typing import NamedTuple

ShellFacts = int

# Every bit is set at a point that the shell cannot reach, so it takes nothing away where ways meet.
NEVER: ShellFacts = -1
STOPS_AT_FAILURE: ShellFacts = 1
PIPEFAIL: ShellFacts = 2
OPTIONS = STOPS_AT_FAILURE | PIPEFAIL
_OPTION_NAMES = {"errexit": STOPS_AT_FAILURE, "pipefail": PIPEFAIL}


class Outcome(NamedTuple):
    """An outcome is what is certain after a part of a script if it succeeded, and what is if it failed."""

    success: ShellFacts
    failure: ShellFacts

    @classmethod
    def unknown(cls, known: ShellFacts) -> "Outcome":
        """Return that of a part whose status proves nothing."""
        return cls(known, known)

    @property
    def either(self) -> ShellFacts:
        return self.success & self.failure

    def or_else(self, other: "Outcome") -> "Outcome":
        """Return the outcome where the shell has gone this way or the other."""
        return Outcome(self.success & other.success, self.failure & other.failure)


def success_of(position: int) -> ShellFacts:
    """Return the fact that the command at that position has succeeded."""
    return (OPTIONS + 1) << position


def positions(known: ShellFacts, among: range) -> frozenset[int]:
    """Return those of the positions whose commands have succeeded; none at a point that cannot be reached."""
    return frozenset(at for at in among if known & success_of(at)) if known > OPTIONS else frozenset()


def with_options(known: ShellFacts, arguments: Sequence[str]) -> ShellFacts:
    """Return the facts after `set` with those arguments, such as `-euo pipefail` or `+e`."""
    words = iter(arguments)
    for word in words:
        if word == "--" or not word.startswith(("-", "+")):
            break
        if word.startswith("--"):
            continue
        named = _OPTION_NAMES.get(next(words, ""), 0) if "o" in word else 0
        options = named | (STOPS_AT_FAILURE if "e" in word else 0)
        known = known | options if word[0] == "-" else known & ~options
    return known
