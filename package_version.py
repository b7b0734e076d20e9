"""Works out the package's version at build time, as `0.2.20270102161005+g5412a41f`.

Any commit can be installed, so each needs its own version. A shallow clone has no tags and cannot count commits,
but it knows when its commit was made. That time orders the versions, and the hash tells apart those of one second.
"""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

_SERIES = "0.2"
_ROOT = Path(__file__).parent
# `git archive` fills this in, as .gitattributes asks. That covers GitHub's downloads, and so the action.
_ARCHIVED_COMMIT = "$Format:%ct g%H$"


def version() -> str:
    seconds, origin = _source().split()
    return f"{_SERIES}.{time.strftime('%Y%m%d%H%M%S', time.gmtime(int(seconds)))}+{origin[:9]}"


def _source() -> str:
    """When the source was last changed, and a word for where it comes from."""
    with suppress(OSError, subprocess.CalledProcessError):
        # The folder is named, since git would otherwise take a repository that this tree was copied into.
        command = ["git", f"--git-dir={_ROOT / '.git'}", "log", "-1", "--no-show-signature", "--format=%ct g%H"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if not _ARCHIVED_COMMIT.startswith("$"):
        return _ARCHIVED_COMMIT
    files = (path for path in (_ROOT / "agent").rglob("*") if path.is_file() and path.suffix != ".pyc")
    return f"{max(int(path.stat().st_mtime) for path in (_ROOT / 'pyproject.toml', *files))} copy"
