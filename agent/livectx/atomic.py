"""Writing a file so that a reader sees all of the old content or all of the new."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path`. An existing file keeps its permissions; a new one gets `mode`, less the umask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".livectx-{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
