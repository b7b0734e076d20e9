"""Telling what a source is and importing it, and writing exports."""

import json
import os
import sqlite3
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from livectx.memory.database import Memory
from livectx.memory.projects import ProjectRef
from livectx.memory.rows import Writer
from livectx.memory.transfer import databases, dump, json_files
from livectx.memory.transfer.rows import Tally
from livectx.memory.versions import decode, encode
from livectx.plumbing.atomic import write_atomically
from livectx.plumbing.errors import LivectxError

Advance = Callable[[int], None]
"""Called for each row, with the number of them all."""


def export(memory: Memory, target: Path, *, as_files: bool) -> list[Path]:
    """They hold local rows too, so only the user may read them."""
    if target.resolve().parent == memory.path.resolve().parent and target.name.startswith(memory.path.stem):
        raise LivectxError(f"{target} would be taken for a part of the memory itself; name another file.")
    if as_files:
        contents = {target / f"{name}.json": content for name, content in json_files.make_files(memory).items()}
        texts = {
            path: json.dumps(json.loads(encode(own)), indent=2, ensure_ascii=False) for path, own in contents.items()
        }
    else:
        texts = {target: encode(dump.make_dump(memory))}
    _write_together(texts)
    return list(texts)


def _write_together(texts: Mapping[Path, str]) -> None:
    """None is replaced until all are on the disk, so that a full disk leaves no mix of two exports."""
    if other := next((path for path in texts if path.exists() and not _may_be_replaced(path)), None):
        what = "a folder" if other.is_dir() else "not an earlier export"
        raise LivectxError(f"{other} is {what}, so nothing was exported; move it away, or export elsewhere.")
    drafts = {path: path.with_name(f".livectx-{os.urandom(6).hex()}.tmp") for path in texts}
    try:
        for path, draft in drafts.items():
            write_atomically(draft, f"{texts[path]}\n".encode(), mode=0o600)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _may_be_replaced(path: Path) -> bool:
    """Only an empty file or an earlier export may."""
    if not path.is_file():
        return False
    with suppress(LivectxError):
        content = _json(path)
        return isinstance(content, dict) and (content.get("kind") == dump.KIND or content.get("exact") is True)
    return path.stat().st_size == 0


def import_source(
    memory: Memory, source: str, mapping: Mapping[str, str], here: ProjectRef, advance: Advance, *, commit: bool
) -> Tally:
    """All or nothing."""
    with memory.writing(commit=commit) as writer:
        try:
            tally = _merge(writer, source, mapping, here, advance)
        except (sqlite3.Error, OverflowError, UnicodeEncodeError, RecursionError) as error:
            raise LivectxError(f"A row could not be taken ({error}), so nothing was imported.") from None
        if flagged := sum("looks like" in warning for warning in writer.warnings):
            tally.notes.append(f"{flagged} rows hold what looks like a credential, and are local.")
    return tally


def _merge(writer: Writer, source: str, mapping: Mapping[str, str], here: ProjectRef, advance: Advance) -> Tally:
    if source.startswith(("postgres://", "postgresql://")):
        with databases.postgres_tables(source) as found:
            return databases.merge_tables(writer, found, mapping, advance)
    if "://" in source:
        raise LivectxError("The only URLs that can be imported begin with postgresql://.")
    path = Path(source)
    if path.is_dir():
        paths = {one.stem.lower(): one for one in path.iterdir() if one.suffix.lower() == ".json"}
        given = {
            name: json_files.validated(name, _json(paths[name]), paths[name])
            for name in json_files.NAMES
            if name in paths
        }
        if not given:
            raise LivectxError(f"{path} has no sessions.json, decisions.json or context.json; name another source.")
        return json_files.merge_files(writer, given, here, advance)
    with path.open("rb") as file:
        is_sqlite = file.read(16) == b"SQLite format 3\0"
    if is_sqlite:
        with databases.sqlite_tables(path) as found:
            if all(table.name != "_lx_versions" for table in found):
                return databases.merge_tables(writer, found, mapping, advance)
        return dump.merge_dump(writer, _dump_of(path), path, advance)
    content = _json(path)
    if isinstance(content, dict) and content.get("kind") == dump.KIND:
        return dump.merge_dump(writer, content, path, advance)
    keys = content if isinstance(content, dict) else ()
    names = [name for name in json_files.NAMES if name in keys]
    names = names or [name for name in json_files.NAMES if name == path.stem.lower()]
    if not names:
        raise LivectxError(f"{path} is no dump, and not sessions.json, decisions.json or context.json either.")
    given = {name: json_files.validated(name, content, path) for name in names}
    return json_files.merge_files(writer, given, here, advance)


def _dump_of(path: Path) -> dict[str, Any]:
    """Another livectx's database, read through a copy so that it is not changed."""
    with tempfile.TemporaryDirectory() as folder, closing(Memory(Path(folder, "copy.db"))) as copy:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as original:
            original.execute("VACUUM INTO ?", (str(copy.path),))
        return dump.make_dump(copy)


def _json(path: Path) -> Any:
    try:
        return decode(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise LivectxError(f"{path} is neither a SQLite database nor UTF-8 text; convert it and try again.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise LivectxError(f"{path} is not valid JSON ({error}); mend it and try again.") from None
