"""One backup, and making sure that only one home writes it.

Litestream lets a second database silently take the first one's place. So the database carries its owner's id, and
whenever the replica is not at the position where this home left it, that id is fetched before anything is written.
"""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import IO

from livectx.core.settings.config import BackupConfig
from livectx.memory.database import Memory
from livectx.plumbing.errors import ConfigError, LivectxError
from livectx.plumbing.home import Home, read_versioned, write_versioned
from livectx.plumbing.locks import locked_async, try_lock
from livectx.team.backup import public
from livectx.team.backup.litestream import Litestream, forget_replica
from livectx.text.measure import digest

_FORMAT = 1
_POLL_SECONDS = 1


async def erase_from_backups(home: Home, memory: Memory) -> None:
    """Erase deleted rows from what the home folder keeps of each backup, also of one that is no longer written."""
    for database in sorted(home.backup.glob("*/public.db")):
        async with locked_async(database.with_name("wanted")), locked_async(database.with_name("running")):
            await asyncio.to_thread(public.erase, memory, database)
            # Litestream keeps copies of the pages that it has sent.
            forget_replica(database)


class Backup:
    def __init__(self, home: Home, settings: BackupConfig, memory: Memory) -> None:
        if settings.url is None:
            raise ConfigError(f"There is no backup yet; set `backup.url` in {home.config}.")
        self._home, self._memory, self._folder = home, memory, home.backup / digest(settings.url)
        self._database, self._position_file = self._folder / "public.db", self._folder / "position.json"
        self._litestream = Litestream(settings.litestream, self._database, settings.url)
        self.shown = self._litestream.shown

    async def sync(self) -> None:
        """Returns when every public row is in the backup, and that has been read back."""
        async with self._locked("wanted"), self._locked("running"):
            await self._send()
            await self._refuse_other_homes_backup()

    async def restore(self) -> int:
        """Merge the backup into the memory, and take it over. Returns how many rows were news."""
        async with self._locked("wanted"), self._locked("running"):
            position = await self._litestream.position()
            async with self._downloaded() as restored:
                added = public.merge_into(self._memory, restored)
                public.take_over(restored)
                forget_replica(self._database)
                for part in self._folder.glob(f"{self._database.name}-*"):
                    part.unlink()
                restored.replace(self._database)
            self._save_position(position)
        return added

    async def supervise(self, tell: Callable[[str | None], None]) -> None:
        """Keep the backup current, and `tell` of trouble and its end. Returns when it should be called again."""
        async with self._locked("wanted"):
            pass
        async with self._locked("running") as lock:
            await self._send()
            tell(None)
            async with self._litestream.replicating(lock.fileno()) as news, asyncio.TaskGroup() as group:
                listening = group.create_task(self._listen(news, tell))
                await self._copy_until_interrupted()
                listening.cancel()

    async def _listen(self, news: AsyncIterator[int | LivectxError], tell: Callable[[str | None], None]) -> None:
        async for one in news:
            if isinstance(one, int):
                self._save_position(one)
            tell(None if isinstance(one, int) else str(one))

    async def _copy_until_interrupted(self) -> None:
        with closing(self._memory.changes()) as changes:
            for changed in changes:
                with (self._folder / "wanted").open("a") as wanted:
                    if not try_lock(wanted):
                        return
                if changed and await asyncio.to_thread(public.is_behind, self._memory):
                    if await self._litestream.position() != self._saved_position():
                        return
                    await asyncio.to_thread(public.update, self._memory, self._database)
                await asyncio.sleep(_POLL_SECONDS)

    async def _send(self) -> None:
        position = await self._litestream.position()
        if position == 0:
            forget_replica(self._database)
        elif position != self._saved_position() or not self._database.exists():
            await self._refuse_other_homes_backup()
        await asyncio.to_thread(public.update, self._memory, self._database)
        await self._litestream.replicate_once()
        sent = await self._litestream.position()
        if position == 0:
            # Another home may have found it empty too.
            await self._refuse_other_homes_backup()
        self._save_position(sent)

    async def _refuse_other_homes_backup(self) -> None:
        if self._database.exists():
            async with self._downloaded() as restored:
                if public.owner(restored) == public.owner(self._database):
                    return
        self._position_file.unlink(missing_ok=True)
        raise LivectxError(
            f"{self.shown} holds a backup that this home neither made nor restored, or that another has taken over; "
            "take it over with `livectx memory restore`, or name another `backup.url`."
        )

    @asynccontextmanager
    async def _downloaded(self) -> AsyncIterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            await self._litestream.restore(restored := Path(folder, "restored.db"))
            yield restored

    def _save_position(self, position: int) -> None:
        write_versioned(self._position_file, _FORMAT, {"position": position})

    def _saved_position(self) -> int | None:
        with suppress(FileNotFoundError, ValueError, KeyError):
            return int(read_versioned(self._position_file, _FORMAT)["position"])
        return None

    @asynccontextmanager
    async def _locked(self, name: str) -> AsyncIterator[IO[str]]:
        """`running` is the right to run Litestream. The daemon gives that up when a command holds `wanted`."""
        self._home.create()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with locked_async(self._folder / name) as lock:
            yield lock
