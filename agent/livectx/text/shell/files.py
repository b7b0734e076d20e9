"""The files that common commands read and change, as their words name them. Pure."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from livectx.text.shell.invocations import Invocation, flags_of, operands_of
from livectx.text.shell.script import Command

SOME_FILE = "*"
"""Stands for a file whose name only running the command could tell."""

WRITERS = ("apply_patch", "cp", "mv", "rm", "tee", "touch")
"""The programs whose words name files that they change, also as subcommands of git."""
IN_PLACE_EDITORS = ("perl", "sed")

_CHANGERS = frozenset((*WRITERS, *IN_PLACE_EDITORS))
_READERS = frozenset(
    "cat tac head tail less more bat nl od xxd hexdump strings base64 cut sort uniq diff source .".split()  # noqa: SIM905
)
# Their first operand is a pattern or a program, unless a flag has given that.
_SEARCHERS = frozenset({"awk", "egrep", "grep", "jq", "rg", "sed", "yq"})
_PROGRAM_FLAGS = frozenset({"-e", "-E", "--expression", "--regexp", "-f", "--file"})
_INLINE_FLAGS = {"python": ("-c",), "node": ("-e", "--eval", "-p"), "bun": ("-e",), "ruby": ("-e",), "perl": ("-e",)}
_SUBSTITUTION = re.compile(r"(?<![A-Za-z\\])s([/|#,:@!])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1")
_ESCAPE = re.compile(r"\\(.)")
_QUOTED_NAME = re.compile(r"""["']([\w@~./+-]*[./][\w@./+-]*)["']""")
_LONGEST_PROGRAM = 2000


class Written(NamedTuple):
    """A word that names a file which a command changes."""

    word: str
    texts: tuple[tuple[str | None, str], ...] = ()
    """As far as it is known: each text that is replaced, or None for the whole file, and what takes its place."""
    sources: tuple[str, ...] = ()
    """What is copied or moved there. The word may then be the folder that these go into."""


def files_read(actual: Invocation) -> list[str]:
    if actual.program in _READERS:
        return operands_of(actual)
    if actual.program in _SEARCHERS:
        return _program_and_files(actual)[1]
    return operands_of(actual)[:-1] if actual.program == "cp" else []


def files_written(actual: Invocation, given: str | None) -> Iterator[Written]:
    """`given` is the command's standard input, if that is known."""
    if {actual.program, *(actual.arguments if actual.program == "git" else ())}.isdisjoint(_CHANGERS):
        return
    program, operands, flags = actual.program, operands_of(actual), dict(flags_of(actual))
    if (
        program == "git"
        and operands[:1] in (["mv"], ["rm"])
        and flags.keys().isdisjoint(("--cached", "-n", "--dry-run"))
    ):
        program, operands = operands[0], operands[1:]
    if program == "tee":
        yield from (with_text(word, given, appends="-a" in flags or "--append" in flags) for word in operands)
    elif program in ("rm", "touch"):
        yield from map(Written, operands)
    elif program in ("cp", "mv"):
        folder = flags.get("-t") or flags.get("--target-directory")
        *sources, target = [*operands, f"{folder}/"] if folder else operands or [""]
        yield from [Written(target, (), tuple(sources))] if sources else ()
        yield from map(Written, sources if program == "mv" else ())
    elif program in IN_PLACE_EDITORS and ("-i" in flags or "--in-place" in flags):
        text, files = _program_and_files(actual)
        found = _SUBSTITUTION.findall(text[:_LONGEST_PROGRAM])
        texts = tuple((_unescaped(old), _unescaped(new)) for _, old, new in found)
        # With no file of its own, it is given them by `xargs`.
        yield from (Written(SOME_FILE if word == "{}" else word, texts) for word in files or ["{}"])


def with_text(word: str, text: str | None, *, appends: bool) -> Written:
    return Written(word, () if text is None else (("" if appends else None, text),))


def output_of(command: Command, given: str | None) -> str | None:
    """Return what a command prints, where its own words or its input say so."""
    program, *words = command.words or ("",)
    if program in ("echo", "printf"):
        return " ".join(word for word in words if word not in ("-n", "-e")).replace("\\n", "\n") + "\n"
    return given if program == "tee" or (program == "cat" and words in ([], ["-"])) else None


def named_in_inline_script(actual: Invocation, given: str | None) -> list[str]:
    """Return the quoted words of a program such as that of `python -c` which may be paths."""
    if (flags := _INLINE_FLAGS.get(actual.program)) is None:
        return []
    words = actual.arguments
    at = next((at for at, word in enumerate(words[:-1]) if word in flags), None)
    return (
        [*_QUOTED_NAME.findall(given or "")] if at is None else [*_QUOTED_NAME.findall(words[at + 1]), *words[at + 2 :]]
    )


def _program_and_files(actual: Invocation) -> tuple[str, list[str]]:
    # The `sed` of macOS takes an empty word after `-i`.
    operands = list(filter(None, operands_of(actual)))
    given = [text for flag, text in flags_of(actual) if flag in _PROGRAM_FLAGS and text]
    return ("\n".join(given), operands) if given else ("".join(operands[:1]), operands[1:])


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: "\n" if found[1] == "n" else found[1], text)
