"""The oldest SQLite that livectx can keep its files with."""

import sqlite3

from livectx.plumbing.errors import LivectxError

# `pragma_table_list` came with 3.37. `RETURNING`, and `ON CONFLICT` without columns, came with 3.35.
_OLDEST = (3, 37)


def refuse_old_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        found, oldest = (".".join(map(str, version)) for version in (sqlite3.sqlite_version_info, _OLDEST))
        raise LivectxError(
            f"This Python has SQLite {found}, and livectx needs {oldest} or later; install it with a newer Python."
        )
