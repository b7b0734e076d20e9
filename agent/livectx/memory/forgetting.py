"""Forgetting a note: removing it from the memory, and erasing its text from livectx's files."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from livectx.core.store import erasure
from livectx.memory import notes
from livectx.memory.database import Memory
from livectx.memory.index import note_name
from livectx.memory.project_notes import replacements
from livectx.memory.schema import CONTEXT, THOUGHTS, THREADS
from livectx.memory.versions import encode
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.home import Home

_SET_ASIDE = ("memory.db.damaged-*", "memory.db-wal.left-over-*")
_LINKS = ((THOUGHTS, "parent"), (THREADS, "parent"), ("timeline_thread_position", "current"))


class Removed(NamedTuple):
    table: str
    key: object
    brought_back: list[int]
    """The notes that it had replaced, and that now stand again."""


def remove(memory: Memory, name: str, only_from: str | None = None) -> Removed | None:
    """Remove a context entry by its key, or else a thought by its id. `only_from` names one of the two tables."""
    with memory.writing() as writer:
        connection = writer.connection
        if only_from != THOUGHTS and connection.execute(f"DELETE FROM {CONTEXT} WHERE key = ?", (name,)).rowcount:
            return Removed(CONTEXT, name, [])
        if only_from == CONTEXT:
            return None
        replaced = replacements(connection)
        statement = f"DELETE FROM {THOUGHTS} WHERE id = ? RETURNING id, parent_thought_id"
        for thought, parent in connection.execute(statement, (name,)).fetchall():
            for table, column in _LINKS:
                link = f"{column}_thought_id"
                connection.execute(f"UPDATE {table} SET {link} = ? WHERE {link} = ?", (parent, thought))
            freed = replaced.keys() - replacements(connection).keys()
            return Removed(THOUGHTS, thought, sorted(number for number in freed if _exists(connection, number)))
    return None


def erase_from_memory(memory: Memory) -> None:
    """Deleted words stay in the search index, in free space and in the log, until those are built anew."""
    with memory.writing() as writer:
        due = writer.connection.execute("SELECT name, time FROM _lx_forgotten WHERE NOT erased").fetchall()
        writer.connection.execute("INSERT INTO _lx_text (_lx_text) VALUES ('optimize')")
    if not memory.rewrite():
        raise LivectxError(f"{memory.path} could not be cleared (another program is reading it)")
    with memory.writing() as writer:
        writer.connection.executemany("UPDATE _lx_forgotten SET erased = 1 WHERE name = ? AND time = ?", due)


def erase_from_sessions(state: Path, memory: Memory) -> None:
    """Erase what sessions were sent of every note that the memory no longer has."""
    with memory.reading() as connection:
        present = {note_name(*row) for row in connection.execute("SELECT tbl, key FROM _lx_notes")}

    def must_go(key: str, text: str) -> bool:
        if key == notes.OPENING:
            # Earlier releases gave a thread's handoff here, without its id.
            return text.startswith(f"{notes.PREFACE} The latest handoff")
        return notes.is_note(key) and key not in present and text.startswith(notes.PREFACE)

    erasure.erase(state, must_go, notes.PREFACE)


def clear_files_set_aside(home: Home, memory: Memory, removed: Removed) -> list[Path]:
    """Nothing can be erased from a damaged file, so one that has the note is deleted. Returns those."""
    damaged = [path for pattern in _SET_ASIDE for path in home.data.glob(pattern)]
    # Earlier releases could set a sound `state.db` aside, with all its history.
    for state in list(home.data.glob("state.db.damaged-*[0-9]")):
        try:
            erase_from_sessions(state, memory)
        except LivectxError:
            damaged += home.data.glob(f"{state.name}*")
    signs = encode([removed.key]).encode(), note_name(removed.table, removed.key).encode()
    found = sorted(path for path in set(damaged) if _has_any(path, signs))
    for path in found:
        path.unlink()
    return found


def _has_any(path: Path, signs: tuple[bytes, ...]) -> bool:
    content = path.read_bytes()
    return any(sign in content for sign in signs)


def _exists(connection: sqlite3.Connection, thought: int) -> bool:
    return connection.execute(f"SELECT 1 FROM {THOUGHTS} WHERE id = ?", (thought,)).fetchone() is not None
