"""Keeping of a word that may be a path only what globs need.

A word with a slash or a dot may be a file that is yet to be written, or a password. Its masked form, such as
`src/*.py`, matches the same globs and tells nothing else.
"""

import re
from collections.abc import Callable, Iterable

from livectx.core.rules.globs import Scope


def masked(path: str, known: str, is_enough: Callable[[str], bool]) -> str:
    """Return the path with `*` for as much as `is_enough` lets go. Its slashes stay, and so does its start, `known`."""
    if path == known:
        return path

    def hide(before: str, text: str, after: str) -> str:
        if text and "/" not in text and is_enough(f"{before}*{after}"):
            return "*"
        if len(text) <= 1:
            return text
        first, second = text[: len(text) // 2], text[len(text) // 2 :]
        first = hide(before, first, second + after)
        return first + hide(before + first, second, after)

    rest = hide(known, path[len(known) :], "")
    shorter = known + re.sub(r"\*+", "*", rest)
    return shorter if is_enough(shorter) else known + rest


def masked_for_scopes(path: str, known: str, scopes: Iterable[Scope]) -> str:
    """Return a masked path that is in the same ones of the scopes."""
    # A mask can bring a path into a scope by hiding what a `!` glob would have taken it out for.
    verdicts = {
        scope: is_in
        for scope in scopes
        if (is_in := scope.matches(path)) or any(glob.startswith("!") for glob in scope.globs)
    }
    return masked(path, known, lambda other: all(scope.matches(other) == is_in for scope, is_in in verdicts.items()))
