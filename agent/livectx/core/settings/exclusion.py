"""Which folders livectx keeps out of."""

from livectx.core.rules.globs import matches_folder
from livectx.plumbing import system
from livectx.text.paths import is_within


def is_excluded(folder: str, exclude: tuple[str, ...], off: frozenset[str]) -> bool:
    """Whether livectx keeps out of a folder, by a glob in `exclude` or because it was turned `off`."""
    if folder_off_around(folder, off) or matches_folder(folder, exclude):
        return True
    spelling, patterns = system.comparable(folder, folder), tuple(system.comparable(one, folder) for one in exclude)
    return (spelling, patterns) != (folder, exclude) and matches_folder(spelling, patterns)


def folder_off_around(folder: str, off: frozenset[str]) -> str | None:
    """Return a folder that was turned `off`, and is this one or holds it."""
    spelling = system.comparable(folder, folder)
    return next((other for other in off if is_within(spelling, system.comparable(other, folder))), None)
