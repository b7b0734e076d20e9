"""Where each repository on this machine is, and the ids that it has had in the memory: `data/project-ids/`."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from livectx.core import git
from livectx.plumbing.errors import NewerFormatError
from livectx.plumbing.home import read_versioned, write_versioned

EXCLUDED = ""
"""Stands for the place of one that was moved into an excluded folder, since no such folder may be named."""
_FORMAT = 1
_FOLDER = "project-ids"


def add(data: Path, root: str, repo_ids: Iterable[str], excludes: Callable[[str], bool] | None = None) -> set[str]:
    """Add some ids to the record of a project's repository, note where that is now, and return all its ids."""
    if (identity := git.identity(root)) is None:
        return set()
    path, stored, ids = data / _FOLDER / f"{identity}.json", {}, set(repo_ids)
    # The memory must work on a full disk, and a newer livectx's record must not be written over.
    with suppress(OSError, NewerFormatError):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            stored = read_versioned(path, _FORMAT)
            ids.update(map(str, stored["ids"]))
        place = os.path.dirname(git.config_file(root))
        is_named = place == stored.get("repository") or not (excludes and excludes(place))
        record = {"repository": place if is_named else EXCLUDED, "ids": sorted(ids)}
        if ids and any(stored.get(name) != value for name, value in record.items()):
            write_versioned(path, _FORMAT, record)
    return ids


def note_place(data: Path, root: str, excludes: Callable[[str], bool]) -> None:
    """For an excluded project, whose notes must be hidden also if it was moved there. It never makes a new record."""
    add(data, root, (), excludes)


def by_repository(data: Path) -> Iterator[tuple[str, list[str]]]:
    """Where each repository was when it was last recorded, and its ids."""
    for path in (data / _FOLDER).glob("*.json"):
        with suppress(OSError, NewerFormatError, ValueError, KeyError, TypeError):
            record = read_versioned(path, _FORMAT)
            yield str(record["repository"]), list(map(str, record["ids"]))
