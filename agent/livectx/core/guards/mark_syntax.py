"""The words of a mark, such as `deny run "npm install"`. `docs/guards.md` describes them."""

import difflib
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from livectx.core.rules.marks import MOST_CHARACTERS
from livectx.text.measure import one_line

Word = TypeVar("Word", bound=str)
Strength = Literal["repeat", "remind", "interrupt", "ask", "require", "deny"]

STRENGTHS: tuple[Strength, ...] = ("repeat", "remind", "interrupt", "ask", "require", "deny")
"""From the weakest to the strongest."""

_CONDITIONS = {"except": "exceptions", "in": "places", "on": "branches"}
# Some editors turn straight quotes into curly ones as they are typed.
_TOKEN = re.compile(
    r""""((?:\\.|[^"\\])*)"|'([^']*)'|\u201c([^\u201d]*)\u201d|\u2018([^\u2019]*)\u2019|([^\s,]+)""", re.DOTALL
)
_QUOTES = "\"'\u201c\u201d\u2018\u2019"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# Text that is copied from a web page may have no-break spaces, and a long dash in place of a flag's hyphens.
_SPACE = re.compile(r"\s")
_TYPOGRAPHIC_DASHES = ("\u2013", "\u2014")
_NO_PROGRAM = re.compile(r"[-`]|\$\Z")
_OPERATOR = re.compile(r"[|&;<>]")
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""")


class MarkError(ValueError):
    """A mark cannot be understood. The message completes "the mark ..."."""


class Mark(NamedTuple):
    """A mark says which tool calls a block concerns, and what becomes of them."""

    strength: Strength
    trigger: str | None = None
    """For `require`, it is `run` or `stop`. `repeat` has none."""
    patterns: tuple[str, ...] = ()
    """The commands, globs, expressions or tools of the trigger."""
    places: tuple[str, ...] = ()
    """The globs after `in`."""
    required: tuple[str, ...] = ()
    """Any one of these commands will do."""
    exceptions: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.strength == "require":
            words = ["require", _listed(self.required), "before", _listed(self.patterns) or "stop"]
        else:
            words = [self.strength, self.trigger or "", _listed(self.patterns)]
        conditions = (
            f"{word} {_listed(texts)}" for word, name in _CONDITIONS.items() if (texts := getattr(self, name))
        )
        return " ".join(filter(None, (*words, *conditions)))


class _Clause(NamedTuple):
    """A clause is a bare word, with the quoted texts that follow it."""

    word: str
    texts: list[str]


def parse_mark(content: str, examples: Mapping[str, str]) -> Mark:
    """`content` is what follows `livectx:`, and `examples` has a pattern for each trigger. Raises `MarkError`."""
    if len(content) > MOST_CHARACTERS:
        raise MarkError(f"is past the limit of {MOST_CHARACTERS:,} characters")
    first, *rest = _clauses(content)
    strength = _one_of(first.word, STRENGTHS, "begin with")
    if strength == "require":
        return _requirement(first, rest)
    if strength == "repeat":
        if first.texts or rest:
            raise MarkError("must have nothing after `repeat`")
        return Mark(strength)
    if first.texts or not rest:
        raise MarkError(f"must have {_choices(list(examples))} after `{strength}`")
    clause, *rest = rest
    trigger = _one_of(clause.word, list(examples), f"follow `{strength}` with")
    if not clause.texts:
        raise MarkError(f"must have text in quotes after `{trigger}`, such as {_listed([examples[trigger]])}")
    return _with_conditions(Mark(strength, trigger, tuple(clause.texts)), rest)


def command_words(command: str) -> tuple[str, ...]:
    """Return the program and the arguments of a command in a mark. Raises `MarkError`."""
    shown = one_line(command, 60)
    if _OPERATOR.search(_QUOTED.sub("", command)):
        raise MarkError(f"has `{shown}`, which must be one command, without `&&`, `|`, `;` or a redirection")
    try:
        words = shlex.split(_SPACE.sub(" ", command))
    except ValueError:
        raise MarkError(f"has `{shown}`, whose own quotes are not closed") from None
    program = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), None)
    if program is None or not words[program] or _NO_PROGRAM.match(words[program]):
        raise MarkError(f"has `{shown}`, which must begin with a program")
    if any(word.startswith(_TYPOGRAPHIC_DASHES) for word in words):
        raise MarkError(f"has `{shown}`, whose long dash must be typed as `-` or `--`")
    return tuple(words[program:])


def _requirement(first: _Clause, rest: list[_Clause]) -> Mark:
    if not first.texts:
        raise MarkError('must have a command in quotes after `require`, such as "make test"')
    if not rest:
        raise MarkError("must have `before` after the command that it requires")
    before, *rest = rest
    _one_of(before.word, ("before",), "follow the command that it requires with")
    if not before.texts and not (rest and rest.pop(0) == _Clause("stop", [])):
        raise MarkError('must have `stop`, or a command in quotes such as "git commit", after `before`')
    for command in first.texts:
        command_words(command)
    mark = Mark("require", "run" if before.texts else "stop", tuple(before.texts), required=tuple(first.texts))
    return _with_conditions(mark, rest)


def _with_conditions(mark: Mark, clauses: Sequence[_Clause]) -> Mark:
    for word, texts in clauses:
        if word not in _CONDITIONS and not difflib.get_close_matches(word, _CONDITIONS, cutoff=0.75):
            raise MarkError(f"should end before `{one_line(word, 40)}`; another trigger needs a mark of its own")
        name = _CONDITIONS[_one_of(word, list(_CONDITIONS), "go on with")]
        if not texts:
            raise MarkError(f"must have text in quotes after `{word}`")
        mark = mark._replace(**{name: (*getattr(mark, name), *texts)})  # type: ignore[arg-type]
    if mark.places and not (mark.required or mark.trigger == "write"):
        raise MarkError("has `in`, which goes only with `write` and `require`")
    if mark.exceptions and mark.trigger == "stop":
        raise MarkError("has `except`, which does not go with `before stop`")
    return mark


def _clauses(content: str) -> list[_Clause]:
    clauses = [_Clause("", [])]
    for token in _TOKEN.finditer(content):
        if (bare := token[5]) is None:
            if not (text := token[token.lastindex or 0].replace('\\"', '"')).strip():
                raise MarkError("has quotes with nothing in them")
            clauses[-1].texts.append(text)
        elif bare[0] in _QUOTES:
            raise MarkError("has a quote that is not closed")
        else:
            clauses.append(_Clause(bare.lower(), []))
    return clauses if clauses[0].texts or len(clauses) == 1 else clauses[1:]


def _one_of(word: str, choices: Sequence[Word], duty: str) -> Word:
    if chosen := next((choice for choice in choices if choice == word), None):
        return chosen
    if near := difflib.get_close_matches(word, choices, n=1):
        raise MarkError(f"has `{one_line(word, 40)}`, which may be meant as `{near[0]}`")
    raise MarkError(f"must {duty} {_choices(choices)}" + (f", not `{one_line(word, 40)}`" if word else ""))


def _choices(words: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(f"`{one}`" for one in words[:-1]), f"`{words[-1]}`")))


def _listed(texts: Sequence[str]) -> str:
    return " ".join('"{}"'.format(text.replace('"', '\\"')) for text in texts)
