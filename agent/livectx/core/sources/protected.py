"""Folders that macOS keeps from a login service while a terminal can read them, such as `~/Documents`."""

import errno
import os

from livectx.core.sources.disk import printable
from livectx.core.sources.scan import Scan
from livectx.plumbing import system
from livectx.plumbing.errors import Problem
from livectx.text.paths import is_within


def explained_problems(scan: Scan) -> list[Problem]:
    """Return the scan's problems, where those that come from a protected folder give the cause and the cure."""
    if not system.protects_folders():
        return scan.problems
    refusal = f"cannot be read ({os.strerror(errno.EPERM)})"
    refused = {path for path, fault in scan.disk.faults.items() if fault.startswith(refusal)}
    # A file that was never read and cannot even be looked at has no fault of its own.
    refused.update(path for path, found in scan.disk.probes.items() if found == errno.EPERM)
    if _is_refused(scan.root):
        # One problem stands for the project's files, and for those in the protected folders above it.
        outside = (path for path in refused if not is_within(path, scan.root))
        sources = [printable(scan.root), *sorted(scan.shown(path) for path in outside if os.path.islink(path))]
    else:
        sources = sorted(map(scan.shown, refused))
    others = (problem for problem in scan.problems if not problem.message.startswith(refusal))
    return [*(Problem(source, system.protected_folder_message()) for source in sources), *others]


def folder_exists(folder: str) -> bool:
    """A protected folder may not even be looked at, and must not be taken for one that has been removed."""
    return os.path.isdir(folder) or (system.protects_folders() and _is_refused(folder))


def _is_refused(folder: str) -> bool:
    try:
        with os.scandir(folder):
            return False
    except OSError as error:
        return error.errno == errno.EPERM
