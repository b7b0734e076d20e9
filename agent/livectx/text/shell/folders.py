"""Where `cd`, `pushd` and `popd` leave a shell. Pure."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_FOLDER = 512


class ShellFolders(NamedTuple):
    folder: str | None = "."
    previous: str | None = None
    pushed: tuple[str | None, ...] = ()


def moved(place: ShellFolders, words: Sequence[str]) -> ShellFolders:
    program = words[0] if words else ""
    if program == "popd" and place.pushed:
        return ShellFolders(place.pushed[-1], place.folder, place.pushed[:-1])
    if program not in ("cd", "pushd", "popd"):
        return place
    targets = [word for word in words[1:] if word == "-" or not word.startswith("-")]
    target = targets[0] if targets else "~" if program == "cd" else None
    folder = place.previous if target == "-" else _joined(place.folder, target)
    return ShellFolders(folder, place.folder, (*place.pushed, place.folder) if program == "pushd" else place.pushed)


def _joined(folder: str | None, target: str | None) -> str | None:
    if target is None or "$" in target or "`" in target:
        return None
    start = "" if target.startswith(("/", "~")) else folder
    if start is None or len(start) + len(target) > _LONGEST_FOLDER:
        return None
    top, _, rest = (path := posixpath.join(start, target)).partition("/")
    # `normpath` would take `~` for a folder's name, and turn `~/..` into `.`.
    return posixpath.join(top, posixpath.normpath(rest)).removesuffix("/.") if top == "~" else posixpath.normpath(path)
