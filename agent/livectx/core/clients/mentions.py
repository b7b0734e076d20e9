"""Paths that a prompt, a shell command or a tool call names."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from typing import TypeVar

from livectx.core.clients.values import Json, text_at
from livectx.core.clients.wildcards import matching_paths
from livectx.plumbing.lookups import look_up
from livectx.plumbing.workers import StuckError
from livectx.text.path_words import (
    has_extension,
    is_spelt_like_a_file,
    path_patterns,
    path_words,
    possible_starts,
    quoted_spans,
)
from livectx.text.paths import is_within
from livectx.text.shell.script import Command, Script, parse_script

T = TypeVar("T")

PATH_KEYS = ("file_path", "filePath", "notebook_path", "dir_path", "path")
# Where OpenCode, Gemini CLI and Qwen Code say that a command runs.
FOLDER_KEYS = ("workdir", "dir_path", "directory")
# With these, programs such as git, make, npm and uv take the other arguments to count from a folder.
_FOLDER_OPTION = re.compile(r"(?:-C|--(?:cwd|chdir|dir|directory|prefix))=?(.*)", re.DOTALL)
_PATCHED = re.compile(r"^\*\*\* (?:\w+ File|Move to): (.+)$", re.MULTILINE)
# Most prompts have no slash, extension, `Makefile` or quotation, and are spared the search.
_MAY_HOLD_PATH = re.compile(r"""[/`"']|\.[\w{]|file""")
MOST_CHARACTERS = 100_000
_MOST_PATHS = 200
_LONGEST_PATH = 1024
_MOST_SPACES = 2
_LOOKUP_SECONDS = 0.25


class PathFinder:
    """Finds paths for a session that works in `cwd`, and makes them absolute. The files need not exist yet.

    A path outside the project may be on a file system that has stopped answering, and is then taken as it is written.
    """

    def __init__(self, cwd: str, root: str, real_cwd: str | None = None) -> None:
        self.cwd, self.real_cwd, self._met_stuck_path = cwd, real_cwd or cwd, False
        self.root = root
        self._scripts: dict[str, Script | None] = {"": None}
        inner = self.real_cwd.removeprefix(root) if is_within(self.real_cwd, root) else None
        # A client may report the project under the name of a link to it.
        self._project_names = (root,) if inner is None else (root, cwd.removesuffix(inner) or cwd)
        # A finder serves one event, whose paths mostly share their folders.
        self._real_paths: dict[str, str] = {}

    def script(self, command: str) -> Script | None:
        """Parse a command, once for all who ask during one hook."""
        if command not in self._scripts:
            # The thread's own time, so that a busy machine does not change how a command is read.
            self._scripts[command] = parse_script(command, time.thread_time)
        return self._scripts[command]

    def in_prose(self, text: str, folder: str | None = None) -> tuple[str, ...]:
        """Return the words that look like paths."""
        if not _MAY_HOLD_PATH.search(text, 0, MOST_CHARACTERS):
            return ()
        folder = folder or self.cwd
        return self._resolved((word, folder) for word in self._words_in_prose(text[:MOST_CHARACTERS], folder))

    def in_command(self, command: str, folder: str | None = None) -> tuple[str, ...]:
        """Return those of a shell command, with its quotes and its `cd`. One that does not parse is prose."""
        if (script := self.script(command)) is None:
            return self.in_prose(command, folder)
        return self._resolved(self._words_in_script(script, folder or self.cwd))

    def in_path_arguments(self, given: Json) -> tuple[str, ...]:
        """Return the paths that a tool's input has under the usual keys."""
        return tuple(filter(None, (self.absolute(text_at(given, key)) for key in PATH_KEYS)))

    def in_tool_input(self, given: Json) -> tuple[str, ...]:
        """Return those, and the ones in its command. Of a patch, only the files that it changes count."""
        folder = next(filter(None, (self.absolute(text_at(given, key)) for key in FOLDER_KEYS)), self.cwd)
        if patched := self.patched_files(given):
            return tuple(patched)
        return (*self.in_path_arguments(given), *self.in_command(text_at(given, "command"), folder))

    def patched_files(self, given: Json) -> dict[str, str]:
        """Return each file that a patch changes, with its part of the patch."""
        parts = _PATCHED.split(text_at(given, "command") or text_at(given, "patchText"), maxsplit=_MOST_PATHS)
        named = zip(parts[1::2], parts[2::2], strict=True)
        return {path: part for name, part in named if (path := self.absolute(name.strip()))}

    def folder_of(self, given: Json) -> str:
        """Return the real path of the folder in which a tool's input says that its command runs."""
        named = next(filter(None, (self.absolute(text_at(given, key)) for key in FOLDER_KEYS)), None)
        return self.real_path(named) if named else self.real_cwd

    def folder_before(self, command: str) -> str:
        """Return the real path of the folder in which a command began, where `cwd` may have followed its `cd`."""
        if (script := self.script(command)) is None:
            return self.real_cwd
        return self.real_path(self._possible_folders(".", script.last_folder, self.cwd)[0])

    def absolute(self, word: str, folder: str | None = None) -> str:
        """Return a path with its folder resolved, so that it compares with a project's; empty if it cannot be one."""
        if not word or len(word) > _LONGEST_PATH:
            return ""
        above, name = os.path.split(_joined(folder or self.cwd, word))
        return os.path.join(self.real_path(above), name)

    def real_path(self, path: str) -> str:
        if path not in self._real_paths:
            self._real_paths[path] = self.look_up(os.path.realpath, path) or path
        return self._real_paths[path]

    def expanded(self, path: str) -> list[str]:
        """Return the paths that a shell makes of one with braces or wildcards. Some of many stand for all."""
        choices = next((found for word, found in path_patterns(path) if word == path), [path])
        matches = (self.look_up(matching_paths, choice) if "*" in choice else None for choice in choices)
        return [one for choice, found in zip(choices, matches, strict=True) for one in found or [choice]]

    def is_file(self, path: str) -> bool:
        return bool(self.look_up(os.path.isfile, path))

    def look_up(self, lookup: Callable[[str], T], path: str) -> T | None:
        if any(is_within(path, name) for name in self._project_names):
            return lookup(path)
        try:
            return None if self._met_stuck_path else look_up(lookup, path, _LOOKUP_SECONDS)
        except StuckError:
            self._met_stuck_path = True
            return None

    def _resolved(self, words: Iterable[tuple[str, str]]) -> tuple[str, ...]:
        """Each word comes with the folder that it counts from."""
        paths = (self.absolute(word, folder) for word, folder in islice(words, _MOST_PATHS))
        return tuple(dict.fromkeys(filter(None, paths)))

    def _words_in_prose(self, text: str, folder: str) -> Iterator[str]:
        spans = islice(dict.fromkeys(span for span in quoted_spans(text) if " " in span), _MOST_PATHS)
        for span in [span for span in spans if self._exists(folder, span)]:
            yield span
            text = text.replace(span, " ")
        expanded = list[str]()
        for pattern, choices in path_patterns(text):
            choices = [choice for choice in choices if self._looks_like_path(choice, folder)]
            matches = [path for one in choices for path in self.look_up(matching_paths, _joined(folder, one)) or ()]
            # A pattern that matches nothing yet still says what kind of file is meant.
            expanded += (*matches, *choices)
            if matches or len(choices) > 1:
                text = text.replace(pattern, " ")
        for word in dict.fromkeys(path_words(text)):
            if self._looks_like_path(word, folder):
                # Only the disk can tell where a sentence without spaces ends and a folder's name begins.
                starts = (start for start in possible_starts(word) if self._exists(folder, _first_name(start)))
                yield next(starts, word)
        yield from expanded

    def _words_in_script(self, script: Script, cwd: str) -> Iterator[tuple[str, str]]:
        given = (
            (text, command.folder, option if at < len(command.words) else None)
            for command in script.commands
            for option in [_folder_option(command)]
            for at, text in enumerate((*command.words, *command.reads, *command.writes, *command.data))
            if text != command.script
        )
        room = MOST_CHARACTERS
        for text, place, option in dict.fromkeys(given):
            folders = self._possible_folders(place, script.last_folder, cwd)
            if option and not text.endswith(option) and self._exists(folders[0], option):
                folders = [_joined(folders[0], option), *folders]
            for word in self._words_in_argument(text[:room], folders):
                yield word, next((folder for folder in folders if self._exists(folder, word)), folders[0])
            if (room := room - len(text)) <= 0:
                return

    def _words_in_argument(self, text: str, folders: list[str]) -> list[str]:
        """An argument may be one path, whatever is in it, or hold several, as `--file=a.py` or a message does."""

        def is_there(word: str) -> bool:
            return any(self._exists(folder, word) for folder in folders)

        if self._looks_like_path(text, folders[0]) and is_there(text):
            return [text]
        inside = list(islice(self._words_in_prose(text, folders[0]), _MOST_PATHS))
        if text in inside or text.startswith("-") or not is_spelt_like_a_file(text) or any(map(is_there, inside)):
            return inside
        if is_there(os.path.dirname(text)):
            return [text]
        # The disk cannot tell which reading is right. With many spaces it is a message, which must not be stored.
        return [*inside, text] if text.count(" ") <= _MOST_SPACES else inside

    def _possible_folders(self, place: str | None, last: str | None, cwd: str) -> list[str]:
        """Return where a command ran, the likeliest first. `place` and `last` are as a `Script` gives them.

        Claude Code's shell keeps its folder, so `cwd` may be where the script ended and not where it began.
        """
        if place is None:
            return [cwd]
        if last and cwd.endswith(f"/{last}") and not self._exists(cwd, last):
            return [_joined(cwd.removesuffix(last), place)]
        return [_joined(cwd, place), cwd] if place == last != "." else [_joined(cwd, place)]

    def _exists(self, folder: str, word: str) -> bool:
        return 0 < len(word) <= _LONGEST_PATH and bool(self.look_up(os.path.lexists, _joined(folder, word)))

    def _looks_like_path(self, word: str, folder: str) -> bool:
        if not word or word.startswith(("-", "//")):
            return False
        if "/" in word or has_extension(word):
            return True
        # `Makefile` is a path, but a word that happens to be a folder's name, such as `tests`, may not be.
        return word[0].isupper() and word.endswith("file") and self.is_file(os.path.join(folder, word))


def _folder_option(command: Command) -> str | None:
    for word, following in zip_longest(command.words[1:], command.words[2:]):
        if found := _FOLDER_OPTION.fullmatch(word):
            return found[1] or following
    return None


def _joined(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path) if path[:2] in ("~", "~/") else path))


def _first_name(path: str) -> str:
    """Return `a` of `a/b`, and `/a` of `/a/b`."""
    return path[:1] + path[1:].partition("/")[0]
