"""Where a rule applies."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import bracex
from wcmatch import glob

from livectx.text.limits import PATTERNS
from livectx.text.paths import is_within

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
_LONGEST_GLOB = 1000
_MOST_EXPANSIONS = 1000
# Matching backtracks, so its time is a power of the number of wildcards.
_MOST_WILDCARDS = 4
# The time to compile a pattern grows with its length, so a long one counts as several.
_CHARACTERS_IN_A_PATTERN = 100
_PLAIN_OPENING = re.compile(r"[^\[\\{]*")


class Scope(NamedTuple):
    """A scope is the paths under `folder` that match `globs`, or all of them if there are no globs."""

    folder: str
    globs: tuple[str, ...] = ()
    any_depth: bool = False
    """Whether `src/**` also matches a `src` further down, as it does in Claude Code's own rules."""

    def matches(self, path: str) -> bool:
        if not is_within(path, self.folder):
            return False
        if not self.globs:
            return True
        relative = path[len(self.folder) :].lstrip("/")
        # As in .gitignore, the last glob that matches decides.
        for pattern in reversed(self.globs):
            if _matcher(pattern.removeprefix("!"), self.any_depth)(relative):
                return not pattern.startswith("!")
        return False


def split_globs(text: str) -> list[str]:
    """The globs in a comma string. A comma inside braces does not separate."""
    globs, depth, start = [], 0, 0
    for at, character in enumerate(text):
        if character == "{":
            depth += 1
        elif character == "}":
            depth = max(0, depth - 1)
        elif character == "," and depth == 0:
            globs.append(text[start:at])
            start = at + 1
    return [clean for found in (*globs, text[start:]) if (clean := found.strip().strip("\"'"))]


def match_everything(globs: Iterable[str]) -> bool:
    listed = set(globs)
    return bool(listed & {"**", "**/*", "*"}) and not any(pattern.startswith("!") for pattern in listed)


def glob_fault(pattern: str) -> str | None:
    """Why a glob cannot be used, if it cannot."""
    return _examined(pattern)[0]


def count_patterns(globs: Iterable[str]) -> int:
    """Count the patterns that the globs' braces expand to, and stop once that is past the limit for a rule."""
    count = 0
    for pattern in globs:
        count += _examined(pattern)[1]
        if count > PATTERNS.rule:
            break
    return count


@lru_cache(maxsize=16384)
def _examined(pattern: str) -> tuple[str | None, int]:
    """Return a glob's fault, if it has one, and how many patterns it counts as."""
    if len(pattern) > _LONGEST_GLOB:
        return f"is longer than the limit of {_LONGEST_GLOB:,} characters", 1
    # Finding that a glob cannot be used may take as long as expanding the largest one that can, so it counts as that.
    try:
        expanded = _expanded(pattern)
    except bracex.ExpansionLimitException:
        return f"has braces that expand past the limit of {_MOST_EXPANSIONS:,} patterns", _MOST_EXPANSIONS
    except RecursionError:
        return "has braces that are nested too deeply", _MOST_EXPANSIONS
    count = sum(1 + len(one) // _CHARACTERS_IN_A_PATTERN for one in expanded)
    if any(map(_has_too_many_wildcards, expanded)):
        return f"has more than the limit of {_MOST_WILDCARDS} `*` in one name or `**` in one path", count
    return None, count


def _expanded(pattern: str) -> list[str]:
    if "{" not in pattern:
        return [pattern]
    return bracex.expand(pattern, keep_escapes=True, limit=_MOST_EXPANSIONS)


def _has_too_many_wildcards(pattern: str) -> bool:
    if pattern.count("*") <= _MOST_WILDCARDS:
        return False
    in_one_name = max(len(re.findall(r"\*+", name)) for name in pattern.split("/"))
    return max(in_one_name, pattern.count("**")) > _MOST_WILDCARDS


def matches_path(path: str, patterns: list[str]) -> bool:
    """Whether an absolute path matches one of the globs, which are absolute or begin with `**`."""
    return any(_whole_matcher(pattern)(path.lstrip("/")) for pattern in patterns)


def matches_folder(path: str, patterns: Iterable[str]) -> bool:
    """Whether an absolute path, or a folder above it, matches one of the globs."""
    anchored = (pattern if pattern.startswith("/") else f"**/{pattern}" for pattern in patterns)
    folders = [pattern.rstrip("/").removesuffix("/**") for pattern in anchored]
    return matches_path(path, [*folders, *(f"{folder}/**" for folder in folders)])


@lru_cache(maxsize=16384)
def _whole_matcher(pattern: str) -> Callable[[str], bool]:
    if glob_fault(pattern) or not pattern.startswith(("/", "**")):
        return lambda path: False
    return _lazy_matcher(pattern.lstrip("/"), ("",), _FLAGS)


@lru_cache(maxsize=16384)
def _matcher(pattern: str, any_depth: bool) -> Callable[[str], bool]:
    if any_depth:
        pattern = pattern.removesuffix("/**")
    anchored = "/" in pattern.rstrip("/")
    pattern = pattern.removeprefix("./").strip("/") or "**"
    if not anchored:
        pattern = f"**/{pattern}"
    return _lazy_matcher(pattern, ("", "/**"), _FLAGS | glob.IGNORECASE)


def _lazy_matcher(pattern: str, endings: tuple[str, ...], flags: int) -> Callable[[str], bool]:
    """Return a test of whether a path matches the glob with one of the endings.

    Compiling takes far longer than matching, and braces can stand for a thousand patterns. So a pattern is compiled
    only when a path comes that has its plain text.
    """
    needed_by_all = _needed_text(pattern)
    choices = [(_needed_text(one), one) for one in _expanded(pattern)]

    def matches(path: str) -> bool:
        # Beyond ASCII, `lower` and the regular expressions differ on which letters are the same.
        is_plain, lowered = path.isascii(), path.lower()
        if is_plain and needed_by_all not in lowered:
            return False
        return any(_compiled(one, endings, flags)(path) for needed, one in choices if needed in lowered or not is_plain)

    return matches


def _needed_text(pattern: str) -> str:
    """Return some text, in lower case, that is in every ASCII path that the glob matches. It may be empty."""
    opening = _PLAIN_OPENING.match(pattern)
    if not opening or not pattern.isascii():
        return ""
    return max(reversed(re.split(r"[*?/]", opening[0])), key=len).lower()


@lru_cache(maxsize=2 * PATTERNS.project)
def _compiled(pattern: str, endings: tuple[str, ...], flags: int) -> Callable[[str], bool]:
    return glob.compile([pattern + ending for ending in endings], flags=flags).match
