"""The indexes that the user has made, as a dump carries them."""

import sqlite3
from collections.abc import Iterator, Mapping

from livectx.memory import sql
from livectx.memory.rows import Writer
from livectx.memory.schema import PRIVATE
from livectx.plumbing.errors import LivectxError


def own_indexes(connection: sqlite3.Connection) -> dict[str, str]:
    """The statement that makes each, by its name."""
    rows = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL ORDER BY name")
    return {name: statement for name, statement in rows if not name.startswith(PRIVATE)}


def add_indexes(writer: Writer, indexes: Mapping[str, str]) -> Iterator[str]:
    """Make those that are not here. Yields a sentence for each that cannot be made, which costs no row."""
    present = own_indexes(writer.connection)
    for name, statement in indexes.items():
        if name not in present:
            try:
                sql.create_index(writer, statement)
            except LivectxError as error:
                yield f"The index {name} was not made. {error}"
