"""Looking up a path that lies outside the project at hand, on a file system that may have stopped answering.

A path that a session or the configuration names is looked up with a time limit, and taken as it is written if the time
runs out. A link inside a project counts as part of that project.
"""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from livectx.plumbing.workers import SerialWorker, StuckError
from livectx.text.paths import is_within

T = TypeVar("T")

# Each lookup that gets stuck keeps its thread until the file system answers.
_MOST_STUCK = 16

_lock = threading.Lock()
_workers = [SerialWorker("lookups")]
"""The last one is in use, and the others were left behind because they are stuck."""


def look_up(lookup: Callable[[str], T], path: str, seconds: float) -> T:
    """Return `lookup(path)`, or raise `StuckError` after that long. It may be called on any thread."""
    with _lock:
        _workers[:-1] = [worker for worker in _workers[:-1] if not worker.is_idle]
        if len(_workers) > _MOST_STUCK:
            raise StuckError
        worker = _workers[-1]
    result = worker.submit(lambda: lookup(path))
    try:
        return result.result(seconds)
    except TimeoutError:
        result.cancel()
        with _lock:
            if worker is _workers[-1]:
                _workers.append(SerialWorker("lookups"))
        raise StuckError from None


def existing_part(path: str, root: str) -> str:
    """Return the longest start of a path that exists in a project. It is empty for a path outside the project."""
    if not is_within(path, root):
        return ""
    while path != root and not os.path.lexists(path):
        path = os.path.dirname(path)
    return path
