"""The part of `livectx check` that is about files which would be rules, but for their letter case or their ending."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from livectx.core.clients import INNER_FILES, NATIVE_NAMES
from livectx.core.rules import mirrors
from livectx.core.sources import tree
from livectx.core.sources.folders import MANAGED_FOLDER, is_managed_name
from livectx.plumbing.grouping import grouped

_ORDINARY_NAME = "CONTEXT.md"
_ENDINGS = {MANAGED_FOLDER: ".md", ".claude/rules": ".md", **dict(mirrors.FOLDERS.values())}


class Misnamed(NamedTuple):
    path: str
    message: str
    is_certain: bool
    """Whether its name alone shows that it is meant as a rule. `docs/agents.md` may well be a page of a manual."""


def misnamed_files(root: str, folders: Iterable[str], shared: Iterable[str]) -> Iterator[Misnamed]:
    """Judge by names alone, so a file that is loaded in another way, as by an import, is among them."""
    names, listing = {*INNER_FILES, *shared, *(name for name in NATIVE_NAMES if name.endswith(".md"))}, cache(_listing)
    for folder in folders:
        for name in names:
            for path in _in_any_case(folder, name, listing):
                if path != os.path.join(folder, name):
                    is_certain = name in INNER_FILES or (folder == root and name != _ORDINARY_NAME)
                    yield Misnamed(path, _wrong_case(name), is_certain)
        for name, ending in _ENDINGS.items():
            for found in _in_any_case(folder, name, listing):
                yield from _in_rule_folder(found, name, ending)


def _in_rule_folder(folder: str, name: str, ending: str) -> Iterator[Misnamed]:
    for path in tree.all_files(folder):
        file_name = os.path.basename(path).lower()
        if folder.endswith(MANAGED_FOLDER) and is_managed_name(file_name):
            continue
        # Such as `a.md.bak` and `a.md~`, which are set aside on purpose.
        is_copy = file_name.startswith(".") or file_name.endswith("~") or ending + "." in file_name
        if file_name.endswith(ending):
            if not (folder.endswith(name) and path.endswith(ending)):
                yield Misnamed(path, _wrong_case(f"{name}/*{ending}"), is_certain=True)
        elif not is_copy:
            yield Misnamed(path, f"is ignored, since rules in {name} must end in {ending}", is_certain=False)


def _wrong_case(name: str) -> str:
    return f"is ignored where letter case matters, as on Linux; the name must be written as {name}"


def _in_any_case(folder: str, name: str, listing: Callable[[str], dict[str, list[str]]]) -> list[str]:
    paths = [folder]
    for part in name.lower().split("/"):
        paths = [os.path.join(path, one) for path in paths for one in listing(path).get(part, ())]
    return paths


def _listing(folder: str) -> dict[str, list[str]]:
    """The names in a folder, by their lower case."""
    with suppress(OSError):
        return grouped(os.listdir(folder), str.lower)
    return {}
