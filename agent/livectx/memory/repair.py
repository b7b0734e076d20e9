"""Replacing a damaged memory with a new one that holds all that can be read of it.

What is salvaged depends on what is damaged:

- An index or a table's rows: every row that has a version. Local rows have none, and are lost with their page.
- The versions: those on sound pages, and the other rows from their tables, which become `internal`.
- The list of local rows: every row. One that no version accounts for becomes `local`.
- The header or the schema: the versions, read straight from the file's pages. Local rows are lost.

Damage inside a text can go unnoticed, and a format number that was damaged upwards is refused like a newer one.
"""

import shutil
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from livectx.memory import inspection
from livectx.memory.database import Memory
from livectx.memory.log_files import LogFiles
from livectx.memory.rows import Writer
from livectx.memory.salvage import Key, Salvage, salvage
from livectx.memory.schema import DEFINITIONS, Class
from livectx.memory.version_checks import defined_by
from livectx.memory.versions import Row, Version, encode, ranked
from livectx.plumbing.atomic import free_name
from livectx.plumbing.errors import LivectxError


class Repair(NamedTuple):
    kept_as: Path
    row_counts: dict[str, int]
    local_rows_in_doubt: bool
    """Whether the list of local rows was damaged, so that some may be missing and others may have become local."""


def repair(memory: Memory) -> Repair | None:
    """Returns None, and changes nothing, if the memory has no fault. Other writers wait meanwhile."""
    if not inspection.check(memory)[0]:
        return None
    # Reading the file as bytes would give up the locks that this process's connections hold on it.
    memory.close()
    path = memory.path
    with memory.write_lock(), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        _copy_with_log(path, scratch := Path(folder, "damaged.db"))
        found = salvage(scratch)
        with closing(Memory(Path(folder, "repaired.db"))) as repaired:
            with repaired.writing() as writer:
                _fill(writer, found)
            row_counts = inspection.statistics(repaired)["row_counts"]
        _copy_with_log(path, kept_as := free_name(path, "damaged"))
        shutil.copymode(path, repaired.path)
        # With the record, a process that opens the new file at once knows that the log is not its own.
        (log_files := LogFiles(path)).record()
        repaired.path.replace(path)
        log_files.discard()
    return Repair(kept_as, {name: count for name, count in row_counts.items() if count}, found.local is None)


def _copy_with_log(database: Path, target: Path) -> None:
    shutil.copy(database, target)
    with suppress(FileNotFoundError):
        if (log := Path(f"{database}-wal")).stat().st_size:
            shutil.copy(log, f"{target}-wal")


def _fill(writer: Writer, found: Salvage) -> None:
    """Tables come before their rows. Local rows come before versions, so that they withdraw none."""
    classes = _classes_of_rows_to_write(found)
    for of_definitions in (True, False):
        rows = {key: klass for key, klass in classes.items() if (key[0] == DEFINITIONS) == of_definitions}
        for key in (key for key, klass in rows.items() if klass == "local"):
            _write(writer, key, found.rows[key], "local")
        for version, remote in found.versions:
            if (version.table == DEFINITIONS) == of_definitions:
                writer.merge(version, logged=remote)
        for key in (key for key, klass in rows.items() if klass != "local"):
            _write(writer, key, found.rows[key], rows[key])


def _classes_of_rows_to_write(found: Salvage) -> dict[Key, Class]:
    """The rows that no salvaged version accounts for. Where the class is lost, it is the narrowest possible."""
    versions = defaultdict[Key, list[Version]](list)
    for version, _ in found.versions:
        versions[version.table, version.key].append(version)
    classes: dict[Key, Class] = {}
    for key, row in found.rows.items():
        if found.local is None:
            if all(version.content != encode(row) for version in versions[key]):
                classes[key] = "local"
        elif key in found.local:
            classes[key] = "local"
        elif not versions[key]:
            classes[key] = "public" if key in found.unversioned else "internal"
        elif key in found.unversioned:
            classes[key] = ranked(versions[key])[0].klass
    return classes


def _write(writer: Writer, key: Key, row: Row, klass: Class) -> None:
    """A row that is damaged past being stored is left out."""
    with suppress(sqlite3.IntegrityError, LivectxError, ValueError, TypeError, KeyError):
        if key[0] == DEFINITIONS:
            if row["name"] not in writer.tables:
                table = defined_by(row)
                writer.define(table._replace(klass="local") if klass == "local" else table)
            return
        table = writer.tables[key[0]]
        if row.keys() == set(table.names) and all(isinstance(row[name], int | str) for name in table.key):
            writer.put(table.name, row)
            writer.settle(klass, strict=False)
