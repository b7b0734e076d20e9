"""Paths that a prompt or a shell command names."""

import os
import re
from itertools import islice

from livectx.clients.base import text_at

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "dir_path", "path")
_PATCHED = re.compile(r"^\*\*\* (?:\w+ File|Move to): (.+)$", re.MULTILINE)
_WORD = re.compile(r"""[^\s"'`<>|;&=,:*?(){}]+""")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,9}$")
MOST_CHARACTERS = 100_000
_MOST_PATHS = 200
_LONGEST_PATH = 1024


def mentioned_paths(text: str, cwd: str) -> tuple[str, ...]:
    """The words that look like paths, made absolute. The files need not exist yet."""
    words = (word.strip("[]").lstrip("@").rstrip(".!") for word in _WORD.findall(text[:MOST_CHARACTERS]))
    paths = (word for word in dict.fromkeys(words) if _looks_like_path(word, cwd))
    return tuple(filter(None, (absolute(path, cwd) for path in islice(paths, _MOST_PATHS))))


def file_paths(given: object, cwd: str) -> tuple[str, ...]:
    """The paths that a tool's input has under the usual keys."""
    if not isinstance(given, dict):
        return ()
    return tuple(filter(None, (absolute(text_at(given, key), cwd) for key in _PATH_KEYS)))


def tool_paths(given: object, cwd: str) -> tuple[str, ...]:
    """Those, and the ones in its command. Of a patch, only the files that it changes count."""
    command = text_at(given, "command") if isinstance(given, dict) else ""
    return tuple(patched_files(given, cwd)) or (*file_paths(given, cwd), *mentioned_paths(command, cwd))


def patched_files(given: object, cwd: str) -> dict[str, str]:
    """Each file that a patch changes, with its part of the patch."""
    patch = text_at(given, "command") or text_at(given, "patchText") if isinstance(given, dict) else ""
    parts = _PATCHED.split(patch, maxsplit=_MOST_PATHS)
    named = zip(parts[1::2], parts[2::2], strict=True)
    return {path: part for name, part in named if (path := absolute(name.strip(), cwd))}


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
