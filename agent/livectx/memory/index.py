"""The index of notes, which are the thoughts and the context entries."""

import sqlite3

from livectx.memory.schema import AS_STAMP, CONTEXT, NOW, THOUGHTS, THREADS
from livectx.memory.versions import Row, parsed
from livectx.memory.words import indexed
from livectx.text.measure import digest

_TIME = AS_STAMP.format("?")


def note_name(table: str, key: object) -> str:
    """What sessions know a note as. An entry's key is among its words, so only a hash of that is used."""
    return f"note {key}" if table == THOUGHTS else f"pinned note {digest(str(key))[:8]}"


def reindex(connection: sqlite3.Connection, table: str, key: object, row: Row | None) -> None:
    if table == THREADS:
        statement = "UPDATE _lx_notes SET project_id = ?1 WHERE thread_id = ?2 AND tbl = ?3 AND project_id IS NOT ?1"
        connection.execute(statement, (row and row["project_id"], key, THOUGHTS))
    if table not in (THOUGHTS, CONTEXT):
        return
    statement, name = "SELECT seq, project_id FROM _lx_notes WHERE tbl = ? AND key = ?", note_name(table, key)
    for old, project in connection.execute(statement, (table, key)).fetchall():
        if row is None:
            connection.execute(f"REPLACE INTO _lx_forgotten VALUES (?, ?, {NOW}, 0)", (name, project))
        for holder, column in (("notes", "seq"), ("text", "rowid"), ("tags", "seq"), ("vectors", "seq")):
            connection.execute(f"DELETE FROM _lx_{holder} WHERE {column} = ?", (old,))
    if row is None:
        return
    connection.execute("DELETE FROM _lx_forgotten WHERE name = ?", (name,))
    if table == THOUGHTS:
        thread = connection.execute(f"SELECT project_id FROM {THREADS} WHERE id = ?", (row["thread_id"],)).fetchone()
        details = (row["thought_type"], row["thread_id"], thread and thread[0], row["created_at"])
    else:
        details = ("pinned" if row["pinned"] else "context", row["thread_id"], row["project_id"], row["updated_at"])
    statement = f"INSERT INTO _lx_notes VALUES (NULL, ?, ?, ?, ?, ?, {_TIME}, 0)"
    seq = connection.execute(statement, (table, key, *details)).lastrowid
    connection.execute("INSERT INTO _lx_text (rowid, words) VALUES (?, ?)", (seq, searchable(table, row)))
    connection.executemany("INSERT INTO _lx_tags VALUES (?, ?)", ((tag, seq) for tag in _tags(table, row)))


def searchable(table: str, row: Row) -> str:
    if table == THOUGHTS:
        return indexed(str(row["content"]))
    return indexed(" ".join((str(row["key"]), str(row["label"] or ""), _flattened(parsed(row["value"])))))


def _flattened(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name} {_flattened(inner)}" for name, inner in value.items())
    return " ".join(map(_flattened, value)) if isinstance(value, list) else str(value).encode(errors="replace").decode()


def _tags(table: str, row: Row) -> set[str]:
    holder = parsed(row["metadata" if table == THOUGHTS else "value"])
    tags = holder.get("tags") if isinstance(holder, dict) else None
    listed = tags.split(",") if isinstance(tags, str) else tags if isinstance(tags, list) else []
    return {_flattened(tag).strip().casefold() for tag in listed}
