"""Paths that a prompt or a shell command names."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from livectx.clients.base import text_at
from livectx.text.path_words import has_extension, is_spelt_like_a_file, path_words, possible_starts, quoted_spans
from livectx.text.shell import Script, parse_script

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "dir_path", "path")
# Where OpenCode and Gemini CLI say that a command runs.
_FOLDER_KEYS = ("workdir", "dir_path")
_PATCHED = re.compile(r"^\*\*\* (?:\w+ File|Move to): (.+)$", re.MULTILINE)
MOST_CHARACTERS = 100_000
_MOST_PATHS = 200
_LONGEST_PATH = 1024
_MOST_SPACES = 2


def mentioned_paths(text: str, cwd: str) -> tuple[str, ...]:
    """The words that look like paths, made absolute. The files need not exist yet."""
    return _resolved((word, cwd) for word in _words_in_prose(text[:MOST_CHARACTERS], cwd))


def command_paths(command: str, cwd: str) -> tuple[str, ...]:
    """The same for a shell command, with its quotes and its `cd`. One that cannot be parsed is read as prose."""
    # The thread's own time, so that a busy machine does not change how a command is read.
    script = parse_script(command, time.thread_time) if command else None
    return _resolved(_words_in_script(script, cwd)) if script else mentioned_paths(command, cwd)


def file_paths(given: object, cwd: str) -> tuple[str, ...]:
    """The paths that a tool's input has under the usual keys."""
    if not isinstance(given, dict):
        return ()
    return tuple(filter(None, (absolute(text_at(given, key), cwd) for key in _PATH_KEYS)))


def tool_paths(given: object, cwd: str) -> tuple[str, ...]:
    """Those, and the ones in its command. Of a patch, only the files that it changes count."""
    if not isinstance(given, dict):
        return ()
    folder = next(filter(None, (absolute(text_at(given, key), cwd) for key in _FOLDER_KEYS)), cwd)
    command = text_at(given, "command")
    return tuple(patched_files(given, cwd)) or (*file_paths(given, cwd), *command_paths(command, folder))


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
    folder, name = os.path.split(_joined(cwd, path))
    return os.path.join(os.path.realpath(folder), name)


def _resolved(words: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """Each word comes with the folder that it counts from."""
    paths = (absolute(word, folder) for word, folder in islice(words, _MOST_PATHS))
    return tuple(dict.fromkeys(filter(None, paths)))


def _words_in_prose(text: str, folder: str) -> Iterator[str]:
    spans = islice(dict.fromkeys(span for span in quoted_spans(text) if " " in span), _MOST_PATHS)
    for span in [span for span in spans if _exists(folder, span)]:
        yield span
        text = text.replace(span, " ")
    for word in dict.fromkeys(path_words(text)):
        if _looks_like_path(word, folder):
            # Only the disk can tell where a sentence without spaces ends and a folder's name begins.
            starts = (start for start in possible_starts(word) if _exists(folder, _first_name(start)))
            yield next(starts, word)


def _words_in_script(script: Script, cwd: str) -> Iterator[tuple[str, str]]:
    given = (
        (text, command.folder)
        for command in script.commands
        for text in (*command.words, *command.reads, *command.writes, *command.data)
        if text != command.script
    )
    room = MOST_CHARACTERS
    for text, place in dict.fromkeys(given):
        folders = _possible_folders(place, script.last_folder, cwd)
        for word in _words_in_argument(text[:room], folders):
            yield word, next((folder for folder in folders if _exists(folder, word)), folders[0])
        if (room := room - len(text)) <= 0:
            return


def _words_in_argument(text: str, folders: list[str]) -> list[str]:
    """An argument may be one path, whatever is in it, or hold several, as `--file=a.py` or a message does."""

    def is_there(word: str) -> bool:
        return any(_exists(folder, word) for folder in folders)

    if _looks_like_path(text, folders[0]) and is_there(text):
        return [text]
    inside = list(islice(_words_in_prose(text, folders[0]), _MOST_PATHS))
    if text in inside or text.startswith("-") or not is_spelt_like_a_file(text) or any(map(is_there, inside)):
        return inside
    if is_there(os.path.dirname(text)):
        return [text]
    # The disk cannot tell which reading is right. With many spaces it is a message, which must not be stored.
    return [*inside, text] if text.count(" ") <= _MOST_SPACES else inside


def _possible_folders(place: str | None, last: str | None, cwd: str) -> list[str]:
    """Where a command ran, the likeliest first. `place` and `last` are as a `Script` gives them.

    Claude Code's shell keeps its folder, so `cwd` may be where the script ended and not where it began.
    """
    if place is None:
        return [cwd]
    if last and cwd.endswith(f"/{last}") and not os.path.isdir(_joined(cwd, last)):
        return [_joined(cwd.removesuffix(last), place)]
    return [_joined(cwd, place), cwd] if place == last != "." else [_joined(cwd, place)]


def _joined(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path) if path[:2] in ("~", "~/") else path))


def _exists(folder: str, path: str) -> bool:
    return 0 < len(path) <= _LONGEST_PATH and os.path.lexists(_joined(folder, path))


def _first_name(path: str) -> str:
    """`a` of `a/b`, and `/a` of `/a/b`."""
    return path[:1] + path[1:].partition("/")[0]


def _looks_like_path(word: str, cwd: str) -> bool:
    if not word or word.startswith(("-", "//")):
        return False
    if "/" in word or has_extension(word):
        return True
    # `Makefile` is a path, but a word that happens to be a folder's name, such as `tests`, may not be.
    return word[0].isupper() and word.endswith("file") and os.path.isfile(os.path.join(cwd, word))
