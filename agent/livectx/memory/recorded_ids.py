"""The ids that each repository on this machine has had, one file for each in `data/project-ids/`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from livectx.plumbing.errors import NewerFormatError
from livectx.plumbing.home import read_versioned, write_versioned

_FORMAT = 1
_FOLDER = "project-ids"


def add(data: Path, repository: str, identity: str, repo_ids: set[str]) -> set[str]:
    """Add some ids to the record of a repository, and return all that it has."""
    known: set[str] = set()
    # The memory must work on a full disk, and a newer livectx's record must not be written over.
    with suppress(OSError, NewerFormatError):
        path = data / _FOLDER / f"{identity}.json"
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            known = set(map(str, read_versioned(path, _FORMAT)["ids"]))
        if not repo_ids <= known:
            write_versioned(path, _FORMAT, {"repository": repository, "ids": sorted(known | repo_ids)})
    return known


def by_repository(data: Path) -> Iterator[tuple[str, list[str]]]:
    """Where each repository was when it was last recorded, and its ids."""
    for path in (data / _FOLDER).glob("*.json"):
        with suppress(OSError, NewerFormatError, ValueError, KeyError, TypeError):
            record = read_versioned(path, _FORMAT)
            yield str(record["repository"]), list(map(str, record["ids"]))
