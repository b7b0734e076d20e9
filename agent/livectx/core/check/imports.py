"""The part of `livectx check` that is about the `@path` imports of one file."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from livectx.core.clients import CLIENTS
from livectx.core.rules.lint import Remark, line_of, looks_like_file
from livectx.text import limits
from livectx.text.imports import find_import_lines

_ENDS_OF_PATH = re.compile(r"\.[A-Za-z0-9]+")
_MOST_ENDS = 5


def import_remarks(path: str, text: str, client: str) -> Iterator[Remark]:
    imports = CLIENTS[client].loader.imports
    bases = {os.path.dirname(path), os.path.dirname(os.path.realpath(path))}
    is_file, explained = partial(_names, os.path.isfile, bases), set()
    for line in islice(find_import_lines(text), limits.IMPORTS.rule):
        word = next(iter(imports("@" + line)), None) if imports("@" + line.split()[0]) else None
        if word and not is_file(word) and (meant := next(filter(is_file, _possible_paths(line)), None)):
            explained.add(word)
            yield Remark(_line_of_import(text, meant), "import", _explanation(client, word, meant))
    for word in imports(text):
        # What is in the user's own folder differs from one machine to the next.
        if word in explained or word.startswith("~") or _names(os.path.exists, bases, word):
            continue
        if looks_like_file(word) or any(map(looks_like_file, _possible_paths(word))):
            yield Remark(_line_of_import(text, word.replace(" ", "\\ ")), "import", f"`@{word}` imports no file")


def _line_of_import(text: str, word: str) -> int:
    """The same words may be quoted as code further up."""
    return line_of(text.replace("`@", "``"), "@" + word)


def _names(test: Callable[[str], bool], bases: set[str], word: str) -> bool:
    target = os.path.expanduser("~") + word[1:] if word.startswith("~/") else word
    return any(test(os.path.join(base, target)) for base in bases)


def _possible_paths(line: str) -> list[str]:
    """Each beginning of the line that ends with a file's extension."""
    return [line[: found.end()] for found in islice(_ENDS_OF_PATH.finditer(line), _MOST_ENDS)]


def _explanation(client: str, word: str, meant: str) -> str:
    """Several clients may read one file, so none is named, and the same remark is made once."""
    if " " not in meant:
        return f"`@{word}` imports no file, since the path runs on to the next space; put a space after `@{meant}`"
    escaped = "@" + meant.replace(" ", "\\ ")
    advice = f"write `{escaped}`" if meant in CLIENTS[client].loader.imports(escaped) else "give it a path with none"
    return f"`@{meant}` imports no file, since the path ends at the first space; {advice}"
