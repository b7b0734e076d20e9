"""Paths that a prompt or a shell command names."""

import os
import re
from itertools import islice

_WORD = re.compile(r"""[^\s"'`<>|;&=,:*?(){}]+""")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,9}$")
_MOST_CHARACTERS = 100_000
_MOST_PATHS = 200
_LONGEST_PATH = 1024


def mentioned_paths(text: str, cwd: str) -> tuple[str, ...]:
    """The words that look like paths, made absolute. The files need not exist yet."""
    words = (word.strip("[]").lstrip("@").rstrip(".!") for word in _WORD.findall(text[:_MOST_CHARACTERS]))
    paths = (word for word in dict.fromkeys(words) if _looks_like_path(word, cwd))
    return tuple(filter(None, (absolute(path, cwd) for path in islice(paths, _MOST_PATHS))))


def absolute(path: str, cwd: str) -> str:
    """The path with its folder resolved, so that it compares with a project's; empty if it cannot be one."""
    if not path or len(path) > _LONGEST_PATH:
        return ""
    folder, name = os.path.split(
        os.path.normpath(os.path.join(cwd, os.path.expanduser(path) if path[:2] == "~/" else path))
    )
    return os.path.join(os.path.realpath(folder), name)


def _looks_like_path(word: str, cwd: str) -> bool:
    if not word or word.startswith(("-", "//")):
        return False
    if "/" in word or _EXTENSION.search(word):
        return True
    # `Makefile` is a path, but a word that happens to be a folder's name, such as `tests`, may not be.
    return word[0].isupper() and word.endswith("file") and os.path.isfile(os.path.join(cwd, word))
