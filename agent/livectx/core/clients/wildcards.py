"""The files that a word such as `src/*.py` stands for."""

import fnmatch
import os
from contextlib import suppress
from itertools import islice

# This runs inside the hook, so it looks at only so much.
_MOST_MATCHES = 25
_MOST_ENTRIES = 5000


def matching_paths(pattern: str) -> list[str]:
    """Return some of the paths that an absolute pattern matches. As in bash, `**` counts as `*`."""
    found, room = ["/"], _MOST_ENTRIES
    for part in pattern.split("/")[1:]:
        if "*" not in part and "?" not in part:
            found = [os.path.join(folder, part) for folder in found]
            continue
        folders, found = found, []
        for folder in folders:
            with suppress(OSError, ValueError), os.scandir(folder) as entries:
                names = sorted(entry.name for entry in islice(entries, room))
                room -= len(names)
                shown = (name for name in names if part.startswith(".") or not name.startswith("."))
                found += (os.path.join(folder, name) for name in fnmatch.filter(shown, part))
        del found[_MOST_MATCHES:]
    return list(filter(os.path.lexists, found))
