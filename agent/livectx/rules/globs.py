"""Where a rule applies."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import bracex
from wcmatch import glob

from livectx.text.paths import is_within

_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX
_LONGEST_GLOB = 1000
_MOST_EXPANSIONS = 1000
# Matching backtracks, so its time is a power of the number of wildcards.
_MOST_WILDCARDS = 4


class Scope(NamedTuple):
    """The paths under `folder` that match `globs`, or all of them if there are no globs."""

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
        depth = max(0, depth + (character == "{") - (character == "}"))
        if character == "," and depth == 0:
            globs.append(text[start:at])
            start = at + 1
    return [clean for found in (*globs, text[start:]) if (clean := found.strip().strip("\"'"))]


def match_everything(globs: Iterable[str]) -> bool:
    listed = set(globs)
    return bool(listed & {"**", "**/*", "*"}) and not any(pattern.startswith("!") for pattern in listed)


def glob_fault(pattern: str) -> str | None:
    """Why a glob cannot be used, if it cannot."""
    if len(pattern) > _LONGEST_GLOB:
        return f"is longer than the limit of {_LONGEST_GLOB:,} characters"
    names = re.split("[/,]", pattern)
    if any(len(re.findall(r"\*+", name)) > _MOST_WILDCARDS for name in names) or any(
        choice.count("**") > _MOST_WILDCARDS for choice in pattern.split(",")
    ):
        return f"has more than the limit of {_MOST_WILDCARDS} `*` in one name or `**` in one path"
    try:
        if "{" in pattern:
            bracex.expand(pattern, limit=_MOST_EXPANSIONS)
    except bracex.ExpansionLimitException:
        return f"has braces that expand past the limit of {_MOST_EXPANSIONS:,} patterns"
    except RecursionError:
        return "has braces that are nested too deeply"
    return None


def matches_path(path: str, patterns: list[str]) -> bool:
    """Whether an absolute path matches one of the globs, which are absolute or begin with `**`."""
    return any(_whole_matcher(pattern)(path.lstrip("/")) for pattern in patterns)


def matches_folder(path: str, patterns: Iterable[str]) -> bool:
    """Whether an absolute path, or a folder above it, matches one of the globs."""
    anchored = (pattern if pattern.startswith("/") else f"**/{pattern}" for pattern in patterns)
    folders = [pattern.rstrip("/").removesuffix("/**") for pattern in anchored]
    return matches_path(path, [*folders, *(f"{folder}/**" for folder in folders)])


@lru_cache(maxsize=1024)
def _whole_matcher(pattern: str) -> Callable[[str], bool]:
    if glob_fault(pattern) or not pattern.startswith(("/", "**")):
        return lambda path: False
    return glob.compile(pattern.lstrip("/"), flags=_FLAGS).match


@lru_cache(maxsize=16384)
def _matcher(pattern: str, any_depth: bool) -> Callable[[str], bool]:
    if any_depth:
        pattern = pattern.removesuffix("/**")
    anchored = "/" in pattern.rstrip("/")
    pattern = pattern.removeprefix("./").strip("/") or "**"
    if not anchored:
        pattern = f"**/{pattern}"
    return glob.compile([pattern, f"{pattern}/**"], flags=_FLAGS | glob.IGNORECASE, limit=2 * _MOST_EXPANSIONS).match
