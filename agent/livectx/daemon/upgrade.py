"""Noticing that livectx has been upgraded under a running daemon."""

import asyncio
import importlib.metadata
import sys
from pathlib import Path

import livectx
from livectx.core.sources.disk import look

_CHECK_SECONDS = 3


class InstalledPackage:
    """The installed package, as it was when this process began."""

    def __init__(self) -> None:
        # An installer writes each of these anew, and the second's folder has the version in its name.
        record = [file for file in importlib.metadata.files("livectx") or () if file.name == "METADATA"]
        self._paths = [livectx.__file__, *(str(Path(file.locate())) for file in record)]
        self._known = self._signatures()

    async def replaced(self) -> None:
        """Returns once another version is in place, whole, and can be started."""
        seen = self._known
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            before, seen = seen, self._signatures()
            if seen != self._known and seen == before:
                if await _can_start():
                    return
                await asyncio.sleep(10 * _CHECK_SECONDS)

    def _signatures(self) -> list[object]:
        return [look(path) for path in self._paths]


async def _can_start() -> bool:
    code, nowhere = "import livectx.cli, livectx.daemon.server", asyncio.subprocess.DEVNULL
    try:
        trial = await asyncio.create_subprocess_exec(sys.executable, "-P", "-c", code, stdout=nowhere, stderr=nowhere)
    except OSError:
        return False
    return await trial.wait() == 0
