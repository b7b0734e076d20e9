"""One backup: who may write it, and the Litestream that does."""

import asyncio
import fcntl
import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import IO

from livectx.atomic import write_atomically
from livectx.config import BackupConfig, without_secrets
from livectx.errors import ConfigError, LivectxError
from livectx.home import Home
from livectx.memory.backup import public
from livectx.memory.database import Memory
from livectx.text.measure import digest, one_line

_SYNC_SECONDS = 300
_LIST_SECONDS = 30
_COPY_SECONDS = 1
# Relative, since a socket's path must be short.
_SOCKET = "control.sock"
_SETTINGS = ("-no-expand-env", "-config", "litestream.json")
# Litestream ends when the daemon's end of this pipe closes, so it outlives no `kill -9`.
_LEASH = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@"'


class Backup:
    def __init__(self, home: Home, settings: BackupConfig) -> None:
        if settings.url is None:
            raise ConfigError(f"There is no backup yet; set `backup.url` in {home.config}.")
        self.url, self.shown, self._program = settings.url, without_secrets(settings.url), settings.litestream
        self._home, self._folder = home, home.backup / digest(settings.url)
        self._database = self._folder / "public.db"
        """It exists only in a home that has made or restored this backup."""

    def sync(self, memory: Memory) -> None:
        """Returns when every public row is in the backup."""
        self._prepare(memory)
        deadline = time.monotonic() + _LIST_SECONDS
        while True:
            with self._lock() as lock:
                if _taken(lock):
                    self._run("replicate", *_SETTINGS, "-once")
                    return
            try:
                self._run("sync", "-wait", f"-timeout={_SYNC_SECONDS}", "-socket", _SOCKET, str(self._database))
                return
            except LivectxError as error:
                # The daemon's Litestream may be just starting, or ending.
                if "control socket" not in str(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)

    def restore(self, memory: Memory) -> int:
        """Merge the backup into the memory, and take it over. Returns how many rows were news."""
        self._make_folder()
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            restored = Path(folder, "public.db")
            self._run("restore", "-integrity-check", "quick", "-o", str(restored), self.url, seconds=None)
            added = public.merge_into(memory, restored)
            if not self._database.exists():
                restored.rename(self._database)
        return added

    async def supervise(self, memory: Memory, tell: Callable[[str | None], None]) -> None:
        """Keep the backup current until Litestream ends, which is an error. `tell` hears of trouble, and its end."""
        await asyncio.to_thread(self._prepare, memory)
        with self._lock() as lock:
            if not _taken(lock):
                return
            pipe, command = asyncio.subprocess.PIPE, ("sh", "-c", _LEASH, "sh", self._found(), "replicate", *_SETTINGS)
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.STDOUT,
                cwd=self._folder,
                start_new_session=True,
                pass_fds=[lock.fileno()],
            )
        assert process.stdin
        assert process.stdout
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._keep_copying(memory))
                group.create_task(self._listen(process.stdout, tell))
        finally:
            process.stdin.close()
            await asyncio.wait([asyncio.ensure_future(process.communicate())], timeout=5)

    async def _keep_copying(self, memory: Memory) -> None:
        with closing(memory.changes()) as changes:
            for changed in changes:
                if changed:
                    await asyncio.to_thread(public.update, memory, self._database)
                await asyncio.sleep(_COPY_SECONDS)

    async def _listen(self, output: asyncio.StreamReader, tell: Callable[[str | None], None]) -> None:
        last = "it ended"
        async for data in output:
            if "level=ERROR" in (line := data.decode(errors="replace")):
                tell(str(self._failure(last := line)))
            elif re.search('msg="(replicating to|ltx file uploaded|replica sync recovered)', line):
                tell(None)
        raise self._failure(last)

    def _prepare(self, memory: Memory) -> None:
        self._make_folder()
        # A second database would silently take the first one's place.
        if (
            not self._database.exists()
            and self._run("ltx", "-level", "all", self.url, seconds=_LIST_SECONDS).count("\n") > 1
        ):
            raise LivectxError(
                f"{self.shown} holds a backup that this home neither made nor restored; "
                "take it over with `livectx memory restore`, or name another `backup.url`."
            )
        public.update(memory, self._database)
        settings = {
            "socket": {"enabled": True, "path": _SOCKET},
            "dbs": [{"path": str(self._database), "replica": {"url": self.url}}],
        }
        write_atomically(self._folder / _SETTINGS[-1], json.dumps(settings, ensure_ascii=False).encode(), mode=0o600)

    def _make_folder(self) -> None:
        self._home.create()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _lock(self) -> IO[str]:
        """Whoever holds this runs the one Litestream that may work on the database."""
        return (self._folder / "lock").open("a")

    def _found(self) -> str:
        if (program := shutil.which(self._program)) is None:
            raise LivectxError("Litestream was not found; install version 0.5, or set `backup.litestream` to its path.")
        return program

    def _run(self, *arguments: str, seconds: float | None = _SYNC_SECONDS + 10) -> str:
        try:
            done = subprocess.run(
                [self._found(), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self._folder,
                text=True,
                errors="replace",
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"no answer in {seconds} s") from None
        if done.returncode:
            raise self._failure(done.stdout.strip().rpartition("\n")[2])
        return done.stdout

    def _failure(self, line: str) -> LivectxError:
        cause = found[1] if (found := re.search(r'error="((?:[^"\\]|\\.)*)"', line)) else line
        cause = one_line(cause.replace(self.url, self.shown), 300)
        return LivectxError(f"Litestream cannot use {self.shown} ({cause}); check `backup.url` and its credentials.")


def _taken(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
