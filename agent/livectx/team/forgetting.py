"""All the steps of forgetting a note, for the command and the dashboard. It is here since backups are among them."""

import asyncio
from collections.abc import Iterator

from livectx.core.settings.config import BackupConfig
from livectx.memory import forgetting
from livectx.memory.database import Memory
from livectx.memory.schema import CONTEXT
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home
from livectx.team.backup.keeper import Backup, erase_from_backups


def forget(home: Home, backup: BackupConfig, memory: Memory, name: str, only_from: str | None = None) -> Iterator[str]:
    """Yield what to tell the user, step by step. It blocks, and runs an event loop of its own."""
    if removed := forgetting.remove(memory, name, only_from):
        yield f"Forgot the entry {name!r}." if removed.table == CONTEXT else f"Forgot thought {name}."
        for number in removed.brought_back:
            yield f"It had replaced note {number}, which now stands again; you may want to forget that too."
        for path in forgetting.clear_files_set_aside(home, memory, removed):
            yield f"Deleted {path}, a damaged file that had the note too."
    # Also when there is no such note, so that a second try finishes what the first could not.
    try:
        forgetting.erase_from_memory(memory)
        if backup.url and home.backup.exists():
            # Litestream starts again from a copy of the backup's last change, which must not have the note.
            try:
                asyncio.run(Backup(home, backup, memory).sync())
            except LivectxError as error:
                yield f"The backup at `backup.url` is not up to date: {error}"
        asyncio.run(erase_from_backups(home, memory))
        forgetting.erase_from_sessions(home.state, memory)
    except LivectxError as error:
        advice = "so forgotten text may still be there; run `livectx memory forget` for it again"
        raise LivectxError(f"{str(error).rstrip('.')}, {advice}.") from None
    if removed is None:
        raise LivectxError(f"No context entry or thought is called {name!r}; `livectx recall` shows keys and ids.")
