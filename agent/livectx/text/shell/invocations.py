"""Whether a command runs what a guard names. Pure.

Only a program knows which of its flags take a value. So a word after a flag is tried both as that flag's value and
as an operand, which is an argument that is neither a flag nor a value. Tables settle it for some common programs.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from livectx.text.shell.wrappers import runs


def _table(**flags: str) -> dict[str, frozenset[str]]:
    return {program: frozenset(names.split()) for program, names in flags.items()}


_TAKE_A_VALUE = _table(
    git="--message --grep --author --git-dir --work-tree",
    gradle="-D -P -x --exclude-task",
    gradlew="-D -P -x --exclude-task",
    kubectl="-n --namespace --context -l --selector -o --output",
    make="-C --directory -f --file",
    npm="--prefix -w --workspace",
    pnpm="-C --dir -F --filter",
    pytest="-k -m -p -c -o -W",
) | {f"git {subcommand}": frozenset({"-m", "-F"}) for subcommand in ("commit", "merge", "stash", "tag")}
_TAKE_NO_VALUE = _table(
    git="--no-pager -P -p --paginate --bare --no-optional-locks --force --hard",
    make="-s --silent -k --keep-going -B --always-make",
    npm="-g --global -s --silent",
    pnpm="-r --recursive -w --workspace-root -s --silent",
)
# Their flags are words after one dash, so `-name` is not `-n -a -m -e`.
_ONE_DASH_PROGRAMS = frozenset(
    {"clang", "ffmpeg", "find", "gcc", "go", "java", "openssl", "terraform", "tofu", "xcodebuild"}
)
# Each operand is a target that is run, so `make lint test` runs `make test`.
_RUN_EVERY_OPERAND = frozenset({"gradle", "gradlew", "make", "mvn", "mvnw"})
# To other programs `-h` may name a host, or ask for sizes that people can read.
_HELP_WITH_H = frozenset({"cargo", "gh", "git", "kubectl", "make", "npm", "pip", "pnpm", "pytest", "uv", "yarn"})
_LETTERS = re.compile(r"-[A-Za-z][A-Za-z0-9]*")
_FLAG = re.compile(r"--?[^\s=-][^\s=]*(?==|\Z)")

_DESCRIBING = frozenset(
    {"--help", "-help", "--dry-run", "--dryrun", "--collect-only", "--list", "--listTests", "--list-tests"}
)
_DESCRIBING_BY_PROGRAM = _table(
    cargo="--no-run -V",
    go="-n -list -c",
    gradle="-m",
    gradlew="-m",
    jest="--showConfig",
    just="-n -l -s --show --summary",
    make="-n --just-print --recon -q --question -t --touch -v",
    nox="-l",
    pytest="--co --fixtures --markers --setup-plan --setup-only -V",
    tox="-l -a --listenvs --notest",
    tsc="--showConfig -v",
)


class Invocation(NamedTuple):
    """An invocation is one program that is run, with its arguments."""

    program: str
    """Its base name."""
    arguments: tuple[str, ...]


class _Argument(NamedTuple):
    """An argument is one flag, or a word that is none."""

    flag: str | None
    text: str | None
    """A flag's value, if it certainly has one, or the word."""
    after: str | None = None
    """The flag before a word, if the word may be its value."""


def invocations(words: Sequence[str]) -> tuple[Invocation, ...]:
    """Return what a command's words would run, outermost first: the program, and what it runs as a wrapper."""
    return tuple(Invocation(run.program, run.arguments) for run in runs(words))


def is_run(wanted: Invocation, actual: Invocation) -> bool:
    """Whether `actual` runs the wanted program with the wanted leading operands, and the wanted flags anywhere.

    Asking for `--help` is not running it. A dry run is, because only the program knows how much that leaves out.
    """
    if wanted.program != actual.program:
        return False
    # Many guards can name one program, and the subcommand rules most of them out without reading the arguments.
    if wanted.arguments and not wanted.arguments[0].startswith("-") and wanted.arguments[0] not in actual.arguments:
        return False
    given, flags, values = _given(actual)
    ends_in_h = actual.program in _HELP_WITH_H and actual.arguments[-1:] == ("-h",) and "-h" in flags
    if ("--help" in flags or ends_in_h) and not {"--help", "-h"}.intersection(wanted.arguments):
        return False
    operands, used_as_values = [], set()
    for flag, text, after in _arguments(wanted):
        if flag:
            if flag not in flags or (text is not None and (flag, text) not in values):
                return False
        elif after and (after, text) in values:
            used_as_values.add((after, text))
        else:
            operands.append(text)
    words = (word for word in given if not word.flag and (word.after, word.text) not in used_as_values)
    if actual.program in _RUN_EVERY_OPERAND:
        return set(operands) <= {word.text for word in words}
    return _starts_with(words, operands)


def only_describes(actual: Invocation) -> bool:
    """Whether it only says what it is or would do, so that its success does not show that the work was done."""
    return any(map(_has_describing_flag, invocations((actual.program, *actual.arguments))))


def _has_describing_flag(actual: Invocation) -> bool:
    # A runner such as `npm test -- --help` hands on the flags after `--`.
    given = _arguments(Invocation(actual.program, tuple(word for word in actual.arguments if word != "--")))
    flags = {argument.flag for argument in given}
    # `--version 2` chooses a version, and `-h db` a host.
    alone = flags - {argument.flag or argument.after for argument in given if argument.text}
    own = _DESCRIBING_BY_PROGRAM.get(actual.program, frozenset())
    return bool(flags & (_DESCRIBING | own) or alone & {"--version", "-h"})


# One command is compared with many guards in turn, and it may have thousands of arguments.
@lru_cache(maxsize=1)
def _given(actual: Invocation) -> tuple[list[_Argument], set[str | None], set[tuple[str | None, str | None]]]:
    """Return its arguments, its flags, and each flag with what may be its value."""
    given = _arguments(actual)
    return given, {one.flag for one in given}, {(one.flag or one.after, one.text) for one in given}


def _starts_with(words: Iterable[_Argument], operands: Sequence[str | None]) -> bool:
    """Whether those operands come first, once any of the words that may be values are left out."""
    counts = {0}
    for word in words:
        if not counts or len(operands) in counts:
            break
        matched = {count + 1 for count in counts if operands[count] == word.text}
        counts = matched | counts if word.after else matched
    return len(operands) in counts


def _arguments(invocation: Invocation) -> list[_Argument]:
    program, found = invocation.program, []
    valued, plain = _TAKE_A_VALUE.get(program, frozenset()), _TAKE_NO_VALUE.get(program, frozenset())
    after, words = None, iter(invocation.arguments)
    for word in words:
        if word == "--":
            found += [_Argument(word, None), *(_Argument(None, rest) for rest in words)]
        elif flags := _flags(word, program, valued):
            *others, (flag, value) = flags
            if value is None and flag in valued:
                value = next(words, None)
            found += [*(_Argument(*other) for other in others), _Argument(flag, value)]
            after = flag if value is None and flag not in plain else None
        else:
            found.append(_Argument(None, word, after))
            after = None
            valued |= _TAKE_A_VALUE.get(f"{program} {word}", frozenset())
    return found


def _flags(word: str, program: str, valued: frozenset[str]) -> list[tuple[str, str | None]]:
    """Return the flags in a word, each with the value that the word itself gives it."""
    if program not in _ONE_DASH_PROGRAMS and _LETTERS.fullmatch(word):
        flags: list[tuple[str, str | None]] = []
        for at, letter in enumerate(word[1:], 2):
            if f"-{letter}" in valued or word[at : at + 1].isdigit():
                return [*flags, (f"-{letter}", word[at:] or None)]
            flags.append((f"-{letter}", None))
        return flags
    found = _FLAG.match(word)
    return [(found[0], word[found.end() + 1 :] if found[0] != word else None)] if found else []
