"""Running Litestream on one database and one replica URL."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from livectx.core.settings.config import without_secrets
from livectx.plumbing.atomic import write_atomically
from livectx.plumbing.errors import LivectxError
from livectx.text.measure import one_line

_OLDEST_VERSION = "0.5.10"
"""The first whose `restore` takes `-integrity-check`."""
_HOW_TO_INSTALL = f"install version {_OLDEST_VERSION} or later, or set `backup.litestream` to its path"
_VERSION_SECONDS = 5
_LIST_SECONDS = 30
_MOVE_SECONDS = 900
# Litestream ends when the daemon's end of this pipe closes, so it outlives no `kill -9`.
_END_WITH_PARENT_SCRIPT = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@"'


def forget_replica(database: Path) -> None:
    """Remove what Litestream remembers of the replica, so that it sends the whole database next."""
    shutil.rmtree(database.with_name(f".{database.name}-litestream"), ignore_errors=True)


class Litestream:
    def __init__(self, program: str, database: Path, url: str) -> None:
        self.shown = without_secrets(url)
        self._program, self._database, self._url = program, database, url

    async def position(self) -> int:
        """The last transaction in the replica, or 0 if it is empty."""
        listing = await self._run(_LIST_SECONDS, "ltx", "-level", "all", self._url)
        return max((int(last, 16) for last in re.findall(r"(?m)^\d+ +\w{16} +(\w{16})", listing)), default=0)

    async def restore(self, target: Path) -> None:
        await self._run(_MOVE_SECONDS, "restore", "-integrity-check", "quick", "-o", str(target), self._url)

    async def replicate_once(self) -> None:
        await self._run(_MOVE_SECONDS, *self._replicate(), "-once")

    @asynccontextmanager
    async def replicating(self, lock: int) -> AsyncIterator[AsyncIterator[int | LivectxError]]:
        """Gives each position that it uploads, and each trouble. It holds the lock for as long as it lives."""
        async with self._started(self._replicate(), lock) as output:
            yield self._positions_and_errors(output)

    async def _positions_and_errors(self, output: asyncio.StreamReader) -> AsyncIterator[int | LivectxError]:
        line = ""
        async for data in output:
            if "level=ERROR" in (line := data.decode(errors="replace")):
                yield await self._failure(line)
            elif uploaded := re.search(r'msg="ltx file uploaded".* maxTXID=(\w{16})', line):
                yield int(uploaded[1], 16)
        raise await self._failure(line if "level=ERROR" in line else "it ended")

    def _replicate(self) -> tuple[str, ...]:
        """In a file, the URL is not for every user of the machine to see."""
        path, settings = self._database.with_name("litestream.json"), {"url": self._url}
        content = {"dbs": [{"path": str(self._database), "replica": settings}]}
        write_atomically(path, json.dumps(content, ensure_ascii=False).encode(), mode=0o600)
        return "replicate", "-no-expand-env", "-config", str(path)

    async def _run(self, seconds: float, *arguments: str) -> str:
        try:
            async with self._started(arguments) as output, asyncio.timeout(seconds):
                printed = (await output.read()).decode(errors="replace")
        except TimeoutError:
            raise await self._failure(f"no answer in {seconds} s") from None
        except subprocess.CalledProcessError:
            raise await self._failure(printed.strip().rpartition("\n")[2]) from None
        return printed

    @asynccontextmanager
    async def _started(self, arguments: tuple[str, ...], *keep: int) -> AsyncIterator[asyncio.StreamReader]:
        if (program := shutil.which(self._program)) is None:
            raise LivectxError(f"Litestream was not found; {_HOW_TO_INSTALL}.")
        command, (read_end, write_end) = ("sh", "-c", _END_WITH_PARENT_SCRIPT, "sh", program, *arguments), os.pipe()
        with open(read_end, "rb") as child_end, open(write_end, "wb") as parent_end:  # noqa: ASYNC230
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=child_end,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=keep,
            )
            assert process.stdout
            try:
                yield process.stdout
                if process.stdout.at_eof() and await process.wait():
                    raise subprocess.CalledProcessError(process.returncode or 1, program)
            finally:
                parent_end.close()
                await asyncio.wait([asyncio.ensure_future(process.wait())], timeout=5)

    async def _failure(self, line: str) -> LivectxError:
        cause = found[1] if (found := re.search(r'error="((?:[^"\\]|\\.)*)"', line)) else line
        cause = one_line(cause.replace(self._url, self.shown), 300)
        if (version := await self._version()) and _numbers(version) < _numbers(_OLDEST_VERSION):
            return LivectxError(f"Litestream {version} is too old, and failed ({cause}); {_HOW_TO_INSTALL}.")
        return LivectxError(f"Litestream cannot use {self.shown} ({cause}); check `backup.url` and its credentials.")

    async def _version(self) -> str | None:
        """A build from source may have none."""
        with suppress(TimeoutError, subprocess.CalledProcessError, LivectxError):
            async with self._started(("version",)) as output, asyncio.timeout(_VERSION_SECONDS):
                found = re.match(rb"v?(\d+\.\d+\.\d+)", await output.read())
            return found[1].decode() if found else None
        return None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
