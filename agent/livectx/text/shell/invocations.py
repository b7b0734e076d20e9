"""Whether a command runs what a guard names. Pure.

Only a program knows which of its flags take a value. So a word after a flag is tried both as that flag's value and
as an operand, which is an argument that is neither a flag nor a value. Tables settle it for some common programs.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

from livectx.text.shell.spellings import USUAL_FLAGS, has_spellings, respelt
from livectx.text.shell.wrappers import runs, subcommand_starts


def _table(**flags: str) -> dict[str, frozenset[str]]:
    return {program: frozenset(names.split()) for program, names in flags.items()}


_TAKE_A_VALUE = _table(
    awk="-F -v -f",
    bun="--cwd -F --filter",
    cp="-t --target-directory",
    git="--message --grep --author --git-dir --work-tree -C -c",
    go="-C",
    grep="-e --regexp -f -m -A -B -C --include --exclude --exclude-dir",
    mv="-t --target-directory",
    perl="-e -E -I -M",
    rg="-e --regexp -f -m -A -B -C -g --glob -t --type -T",
    sed="-e --expression -f --file",
    touch="-r -d -t",
    uv="--directory --project",
    yarn="--cwd",
    gradle="-D -P -x --exclude-task",
    gradlew="-D -P -x --exclude-task",
    kubectl="-n --namespace --context -l --selector -o --output",
    make="-C --directory -f --file",
    npm="--prefix -w --workspace",
    pnpm="-C --dir -F --filter",
    pytest="-k -m -p -c -o -W",
) | {f"git {subcommand}": frozenset({"-m", "-F"}) for subcommand in ("commit", "merge", "stash", "tag")}
_TAKE_A_VALUE |= {"git clean": frozenset({"-e", "--exclude"}), "git push": frozenset({"-o", "--push-option"})}
# The rest of the word is their value, if there is any, so `-uno` is not `-u -n -o`.
_MAY_END_IN_A_VALUE = {"git commit": frozenset({"-u", "-S"}), "perl": frozenset({"-i"}), "sed": frozenset({"-i"})}
_NAME_A_FOLDER = _table(
    bun="--cwd",
    git="-C",
    go="-C",
    make="-C --directory",
    npm="--prefix",
    pnpm="-C --dir",
    uv="--directory",
    yarn="--cwd",
)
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
_VERSION_WITH_V = frozenset({"bun", "docker", "git", "make", "node", "npm", "npx", "pnpm", "yarn"})
_LETTERS = re.compile(r"-[A-Za-z0][A-Za-z0-9]*(?:(?<=i)\.\w+)?")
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
# The flags, and the words straight after a subcommand, with which it is known to change nothing. Not every dry run is
# one: `npm run deploy --dry-run` deploys, and `make -n` runs some lines.
_READ_ONLY = {
    "git": _table(
        **dict.fromkeys(("add", "clean", "commit", "fetch", "mv", "push", "rm"), "--dry-run"),
        branch="--list --show-current",
        config="--get --get-all --get-regexp --list -l get list",
        remote="get-url show",
        stash="list show",
        submodule="status summary",
        tag="--list -l",
        worktree="list",
    ),
    "kubectl": _table(**dict.fromkeys(("apply", "create", "delete", "patch", "replace"), "--dry-run")),
}


class Invocation(NamedTuple):
    program: str
    """As `program_named` gives it."""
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
    """Whether `actual`, in any spelling, runs the wanted program with the wanted leading operands and flags.

    The flags may stand anywhere, and `*` in a wanted word stands for any characters. Asking for `--help` is not
    running it.
    """
    return fits(wanted.program, actual.program) and any(_is_run(wanted, one) for one in _spellings(actual))


def is_guarded(wanted: Invocation, actual: Invocation) -> bool:
    """Whether a guard on `wanted` concerns `actual`.

    One on a subcommand is about what that changes, so it leaves alone a read-only use that it does not name.
    """
    if not is_run(wanted, actual):
        return False
    subcommand, uses = _read_only_uses(actual)
    return (
        not uses
        or subcommand not in wanted.arguments
        or any(
            one.flag == use.flag and (use.flag or fits(one.text, use.text))
            for one in _arguments(wanted)
            for use in uses
        )
    )


def _read_only_uses(actual: Invocation) -> tuple[str, list[_Argument]]:
    """Return its subcommand, and those of its arguments that make it read-only."""
    first, *rest = list(dropwhile(lambda one: one.flag, _arguments(actual))) or [_Argument(None, "")]
    known = _READ_ONLY.get(actual.program, {}).get(subcommand := first.text or "", frozenset())
    if any(one.flag == "--no-dry-run" or (one.flag, one.text) == ("--dry-run", "none") for one in rest):
        return subcommand, []
    # What follows the name of a setting is its value.
    options = takewhile(lambda one: one.flag, rest) if subcommand == "config" else rest
    flags = [one for one in options if one.flag in known and one.text in (None, "client", "server")]
    return subcommand, [*flags, *(one for one in rest[:1] if not one.flag and one.text in known)]


def fits(pattern: str | None, word: str | None) -> bool:
    """`test:*` also fits `test`, as it does in the permissions of assistants."""
    if pattern is None or word is None or "*" not in pattern:
        return pattern == word
    first, *middle, last = pattern.split("*")
    at, end = len(first), len(word) - len(last)
    if not (word.startswith(first) and word.endswith(last) and at <= end):
        return pattern == f"{word}:*"
    for part in middle:
        if (at := word.find(part, at, end)) < 0:
            return False
        at += len(part)
    return True


def operands_of(invocation: Invocation) -> list[str]:
    """Return the arguments that are neither a flag nor known to be the value of one."""
    return [one.text or "" for one in _arguments(invocation) if not one.flag]


def flags_of(invocation: Invocation) -> list[tuple[str, str | None]]:
    return [(one.flag, one.text) for one in _arguments(invocation) if one.flag]


def folder_option(invocation: Invocation) -> str | None:
    """Return the folder in which a flag such as git's `-C` tells the program to work."""
    names = _NAME_A_FOLDER.get(invocation.program)
    for flag, text, _ in _arguments(invocation) if names else ():
        if flag in (names or ()):
            return text
        if not flag and invocation.program == "git":
            return None
    return None


def branch_after(invocation: Invocation) -> str:
    """Return the branch to which a command switches, if it plainly does."""
    operands = operands_of(invocation) if invocation.program == "git" and "--" not in invocation.arguments else []
    makes_one = not {"-b", "-B"}.isdisjoint(invocation.arguments)
    is_switch = operands[:1] == ["switch"] or (operands[:1] == ["checkout"] and (makes_one or len(operands) == 2))
    # `git checkout .` and `git checkout a.py` restore files.
    return (
        operands[1]
        if is_switch and operands[1:] and (makes_one or operands[0] == "switch" or "." not in operands[1])
        else ""
    )


def _is_run(wanted: Invocation, actual: Invocation) -> bool:
    # Many guards can name one program, and the subcommand rules most of them out without reading the arguments.
    first = wanted.arguments[0] if wanted.arguments else "-"
    if not first.startswith("-") and "*" not in first and first not in actual.arguments:
        return False
    if _only_asks(actual) and not _only_asks(wanted):
        return False
    values, operands, used_as_values = _values(actual), [], set()
    for flag, text, after in _arguments(wanted):
        if flag:
            if not any(fits(flag, one) and (text is None or fits(text, value)) for one, value in values):
                return False
        elif after and (own := {pair for pair in values if pair[0] == after and fits(text, pair[1])}):
            used_as_values |= own
        else:
            operands.append(text)
    words = [word for word in _arguments(actual) if not word.flag and (word.after, word.text) not in used_as_values]
    if actual.program in _RUN_EVERY_OPERAND:
        return all(any(fits(operand, word.text) for word in words) for operand in operands)
    return _starts_with(words, operands)


@lru_cache(maxsize=4)
def _spellings(actual: Invocation) -> list[Invocation]:
    program, words = actual
    found = [actual]
    if has_spellings(program) and not _only_asks(actual):
        valued, plain = _TAKE_A_VALUE.get(program, frozenset()), _TAKE_NO_VALUE.get(program, frozenset())
        for at in subcommand_starts(words, valued, plain):
            found += (Invocation(program, (*words[:at], *other)) for other in respelt(program, words[at:]))
    return found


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
@lru_cache(maxsize=16)
def _values(actual: Invocation) -> set[tuple[str | None, str | None]]:
    """Return each flag with what may be its value, and with None if it may have none."""
    return {(one.flag or one.after, one.text) for one in _arguments(actual)}


@lru_cache(maxsize=16)
def _only_asks(actual: Invocation) -> bool:
    """Whether it only asks about the program."""
    flags = {one.flag for one in _arguments(actual)}
    # `--version 2` chooses a version, and `-h db` a host.
    return (
        "--help" in flags
        or ("--version" in flags and all(text is None for flag, text in _values(actual) if flag == "--version"))
        or (actual.arguments[-1:] == ("-h",) and "-h" in flags and actual.program in _HELP_WITH_H)
        or actual.arguments in (("-V",), ("help",))
        or (actual.arguments == ("-v",) and actual.program in _VERSION_WITH_V)
    )


def _starts_with(words: Iterable[_Argument], operands: Sequence[str | None]) -> bool:
    """Whether those operands come first, once any of the words that may be values are left out."""
    counts = {0}
    for word in words:
        if not counts or len(operands) in counts:
            break
        matched = {count + 1 for count in counts if fits(operands[count], word.text)}
        counts = matched | counts if word.after else matched
    return len(operands) in counts


@lru_cache(maxsize=16)
def _arguments(invocation: Invocation) -> Sequence[_Argument]:
    program, found = invocation.program, []
    valued, plain = _TAKE_A_VALUE.get(program, frozenset()), _TAKE_NO_VALUE.get(program, frozenset())
    usual, ending = USUAL_FLAGS.get(program, {}), _MAY_END_IN_A_VALUE.get(program, frozenset())
    after, words = None, iter(invocation.arguments)
    for word in words:
        if word == "--":
            found += [_Argument(word, None), *(_Argument(None, rest) for rest in words)]
        elif word.startswith("-") and (flags := _flags(word, program, valued | ending)):
            *others, (flag, value) = flags
            if value is None and flag in valued:
                value = next(words, None)
            found += (_Argument(usual.get(name, name), text) for name, text in (*others, (flag, value)))
            after = usual.get(flag, flag) if value is None and flag not in plain else None
        else:
            found.append(_Argument(None, word, after))
            after = None
            valued |= _TAKE_A_VALUE.get(command := f"{program} {word}", frozenset())
            usual, ending = USUAL_FLAGS.get(command, usual), _MAY_END_IN_A_VALUE.get(command, ending)
            # After its subcommand, these are no longer git's own.
            valued -= {"-C", "-c"} if program == "git" else set()
    return found


def _flags(word: str, program: str, valued: frozenset[str]) -> list[tuple[str, str | None]]:
    """Return the flags in a word, each with the value that the word itself gives it."""
    if program not in _ONE_DASH_PROGRAMS and _LETTERS.fullmatch(word):
        flags: list[tuple[str, str | None]] = []
        for at, letter in enumerate(word[1:], 2):
            if (
                f"-{letter}" in valued
                or (word[at : at + 1].isdigit() and program != "perl")
                or word[at : at + 1] == "."
            ):
                return [*flags, (f"-{letter}", word[at:] or None)]
            flags.append((f"-{letter}", None))
        return flags
    found = _FLAG.match(word)
    return [(found[0], word[found.end() + 1 :] if found[0] != word else None)] if found else []
