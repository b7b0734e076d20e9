"""Noting that a session has no guard to enforce without the daemon, so that its tool calls start no process.

A note is the length and the fingerprint of the session's folder, and then each path that could bring a guard with the
time of its last change. `hook_fallback.py` trusts it for as long as those times hold. It is a cache, with no version.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from livectx.core.guards.in_force import guard_set
from livectx.core.project.branch_guards import guards_in_force, is_asking_git, ref_paths
from livectx.core.project.project import Project
from livectx.core.sources.tree import Walk
from livectx.hook_fallback import changed_at, fingerprint
from livectx.plumbing.atomic import write_atomically
from livectx.plumbing.home import Home

_KEPT_SECONDS = 2 * 24 * 3600
_MOST_SURVEY_SECONDS = 0.5


def paths_if_unguarded(project: Project) -> list[str] | None:
    """Return the paths that the project's rules depend on, or None if it has or may have such a guard."""
    if guards_in_force(project).without_daemon.guards or is_asking_git(project):
        return None
    walk, until = (
        Walk(project.root, project.settings.markers, project.settings.excludes),
        time.monotonic() + _MOST_SURVEY_SECONDS,
    )
    while (survey := walk.advance()) is None:
        if time.monotonic() > until:
            return None
    project.take_survey(survey)
    # A guard that is held for review, or paused, can come into force without a change to any file.
    on_disk = guard_set(project.read().disk).without_daemon.guards
    return (
        None if on_disk or project.snapshot.unsettled else [*project.snapshot.interest.paths, *ref_paths(project.root)]
    )


def note_unguarded(home: Home, note: Path, folder: str, paths: Iterable[str], read_at: float) -> None:
    """`read_at` is a time before any of the paths was read."""
    times = {path: changed_at(path) for path in map(os.fsencode, (*paths, str(home.config), str(home.off)))}
    if any(int(at or 0) / 1e9 > read_at for at in times.values()):
        return
    with suppress(OSError):
        home.unguarded.mkdir(mode=0o700, exist_ok=True)
        name = os.fsencode(folder)
        fields = (b"%d" % len(name), fingerprint(name), *(one for pair in times.items() for one in pair))
        write_atomically(note, b"\0".join(fields), mode=0o600)
        for old in home.unguarded.iterdir():
            if old.stat().st_mtime < read_at - _KEPT_SECONDS:
                old.unlink()
